"""Measures attention over a paged cache, beside cuDNN and flash_kernels on contiguous keys.

Prints Markdown tables. docs/kernel-benchmarks.md gives the method.
"""

import argparse
import itertools
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from attention import (
    DECODE_SHAPES,
    OURS,
    PORTABLE,
    Shape,
    backend,
    forward_call,
    graphed,
    print_header,
    print_row,
    race,
)

from flash_kernels import flash_attn_varlen_func, flash_attn_with_kvcache

PEER = "cuDNN"
KV_DTYPES = {"bf16": torch.bfloat16, "e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2}


def int32(values: Sequence[int]) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.int32, device="cuda")


def paged_call(
    shape: Shape, lengths: Sequence[int] = (), kv: str = "bf16", page_size: int = 16
) -> partial[Any]:
    """Attends to shuffled pages. Without `lengths`, every sequence has `shape.keys`."""
    lengths = lengths or [shape.keys] * shape.batch
    counts = [-(-length // page_size) for length in lengths]
    pages = torch.randperm(sum(counts), dtype=torch.int32, device="cuda")
    table = torch.nn.utils.rnn.pad_sequence(pages.split(counts), batch_first=True)
    random = partial(torch.randn, dtype=torch.bfloat16, device="cuda")
    q = random(shape.batch, shape.queries, shape.heads, shape.head_dim)
    k_cache, v_cache = [
        random(len(pages), page_size, shape.kv_heads, shape.head_dim).to(KV_DTYPES[kv])
        for _ in range(2)
    ]
    return partial(
        flash_attn_with_kvcache,
        q,
        k_cache,
        v_cache,
        cache_seqlens=int32(lengths),
        block_table=table,
        causal=shape.causal,
    )


def decode_grid() -> None:
    columns = f"{PEER}, contiguous", "pages of 16", "pages of 1", "e4m3", "e5m2"
    print_header("Paged decode, GB/s of 16-bit KV, or speed-up over it", "batch", "keys", *columns)
    ratios = []
    for batch, keys in DECODE_SHAPES:
        shape = Shape(batch, 1, keys, 32, 8, 128)
        with backend(PEER):
            calls = {PEER: graphed(forward_call(PEER, shape, shape.random_inputs()))}
        calls |= {str(size): graphed(paged_call(shape, page_size=size)) for size in (16, 1)}
        calls |= {kv: graphed(paged_call(shape, kv=kv)) for kv in ("e4m3", "e5m2")}
        peer, paged, single, *fp8 = race(calls)
        rates = (f"{shape.kv_bytes() / each / 1e9:,.0f}" for each in (peer, paged, single))
        print_row(batch, f"{keys:,}", *rates, *(f"{paged / each:.2f}" for each in fp8))
        ratios.append(peer / paged)
    print(f"\nPages of 16 / {PEER}: geometric mean {statistics.geometric_mean(ratios):.2f}")


def other_decodes() -> None:
    print_header("Other paged decodes, GB/s of KV read", "lengths", "head_dim", "bf16", "e4m3")
    for label, lengths, head_dim in [
        ("one of 131,072 and 63 of 256", [131072] + [256] * 63, 128),
        ("64, from 128 to 8,192", range(128, 8193, 128), 128),
        ("64 of 4,096", [4096] * 64, 64),
        ("64 of 4,096", [4096] * 64, 256),
    ]:
        shape = Shape(len(lengths), 1, 0, 32, 8, head_dim)
        wide, narrow = race(
            {kv: graphed(paged_call(shape, lengths, kv)) for kv in ("bf16", "e4m3")}
        )
        gigabytes = Shape(1, 1, sum(lengths), 32, 8, head_dim).kv_bytes() / 1e9
        print_row(label, head_dim, f"{gigabytes / wide:,.0f}", f"{gigabytes / 2 / narrow:,.0f}")


def prefill() -> None:
    columns = "contiguous", "pages of 16", f"pages of 16, {PORTABLE}", "e4m3"
    print_header("Causal prefill, 32 heads on 8, TFLOP/s", "head_dim", "batch", "seq", *columns)
    ratios = []
    for head_dim in 64, 128, 256:
        for batch, length in (16, 1024), (2, 8192):
            shape = Shape(batch, length, length, 32, 8, head_dim, causal=True)
            paged = paged_call(shape)
            contiguous = forward_call(OURS, shape, shape.random_inputs())
            seconds = race(
                {
                    "contiguous": contiguous,
                    OURS: paged,
                    PORTABLE: paged,
                    "e4m3": paged_call(shape, kv="e4m3"),
                }
            )
            rates = (f"{shape.operations(False) / each / 1e12:.0f}" for each in seconds)
            print_row(head_dim, batch, f"{length:,}", *rates)
            ratios.append(seconds[0] / seconds[1])
    mean = statistics.geometric_mean(ratios)
    print(f"\nPages of 16 / contiguous: geometric mean {mean:.2f}, least {min(ratios):.2f}")


def mixed_batches() -> None:
    print_header(
        "Mixed batches, microseconds",
        "decoding",
        "prefill",
        "together",
        "decoding alone",
        "prefill alone",
    )
    for decoding, chunk in (31, 512), (255, 512), (255, 4096):
        q_lengths = [1] * decoding + [chunk]
        k_lengths = [2048] * decoding + [4096]
        whole = paged_call(Shape(len(q_lengths), 0, 0, 32, 8, 128), k_lengths)
        calls = {}
        for name, part in (
            ("both", slice(None)),
            ("decode", slice(-1)),
            ("prefill", slice(-1, None)),
        ):
            lengths = q_lengths[part], k_lengths[part]
            cu_q, cu_k = (int32([0, *itertools.accumulate(each)]) for each in lengths)
            q = torch.randn(sum(lengths[0]), 32, 128, dtype=torch.bfloat16, device="cuda")
            arguments = q, *whole.args[1:], cu_q, cu_k, *map(max, lengths)
            table = whole.keywords["block_table"][part]
            attend: Callable[..., Any] = flash_attn_varlen_func
            calls[name] = graphed(partial(attend, *arguments, causal=True, block_table=table))
        cells = (f"{1e6 * each:,.0f}" for each in race(calls))
        print_row(f"{decoding} of 2,048", f"{chunk:,} on 4,096", *cells)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(torch.cuda.get_device_name())
    torch.manual_seed(0)
    decode_grid()
    other_decodes()
    prefill()
    mixed_batches()


if __name__ == "__main__":
    main()
