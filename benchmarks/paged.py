"""Measures attention over a paged cache, beside cuDNN and flash_kernels on contiguous keys.

docs/kernel-benchmarks.md gives the method.
"""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from contest import (
    CUDNN,
    DECODE_SHAPES,
    OURS,
    PORTABLE,
    Shape,
    backend,
    forward_call,
    graphed,
    int32,
    print_mean,
    race,
    run_suites,
    table,
)

from flash_kernels import flash_attn_varlen_func, flash_attn_with_kvcache

KV_DTYPES = {"bf16": torch.bfloat16, "e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2}


def paged_call(
    shape: Shape, lengths: Sequence[int] = (), kv: str = "bf16", page_size: int = 16
) -> partial[Any]:
    """Attends to shuffled pages. Without `lengths`, every sequence has `shape.keys`."""
    lengths = lengths or [shape.keys] * shape.batch
    counts = [-(-length // page_size) for length in lengths]
    pages = torch.randperm(sum(counts), dtype=torch.int32, device="cuda")
    block_table = torch.nn.utils.rnn.pad_sequence(pages.split(counts), batch_first=True)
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
        block_table=block_table,
        causal=shape.causal,
    )


def decode_grid() -> None:
    columns = f"{CUDNN}, contiguous", "pages of 16", "pages of 1", "e4m3", "e5m2", "batch_invariant"
    results = table(
        "paged_decode",
        "Paged decoding, GB/s of keys and values as if they had 16 bits",
        "batch",
        "keys",
        *columns,
    )
    cells = []
    for batch, keys in DECODE_SHAPES:
        shape = Shape(batch, 1, keys, 32, 8, 128)
        with backend(CUDNN):
            calls = {CUDNN: graphed(forward_call(CUDNN, shape, shape.random_inputs()))}
        calls |= {str(size): graphed(paged_call(shape, page_size=size)) for size in (16, 1)}
        calls |= {kv: graphed(paged_call(shape, kv=kv)) for kv in ("e4m3", "e5m2")}
        calls["invariant"] = graphed(partial(paged_call(shape), batch_invariant=True))
        rates = [shape.kv_bytes() / each / 1e9 for each in race(calls).values()]
        results.add(batch, keys, *rates)
        cells.append({CUDNN: rates[0], OURS: rates[1]})
    print_mean("Pages of 16", cells, OURS, CUDNN)


def latent_decodes() -> None:
    title = "Latent decoding in pages of 64"
    columns = "GB/s", "share of a copy's bandwidth", "TFLOP/s"
    results = table("latent", title, "batch", "keys", "queries", "heads", *columns)
    source = torch.randn(8192, 64, 576, dtype=torch.bfloat16, device="cuda")
    copying = graphed(partial(torch.empty_like(source).copy_, source))
    for batch, keys, queries in (128, 4096, 1), (128, 4096, 2), (128, 16384, 1), (16, 16384, 1):
        cache = torch.randn(batch * keys // 64, 64, 1, 576, dtype=torch.bfloat16, device="cuda")
        pages = torch.randperm(len(cache), dtype=torch.int32, device="cuda").view(batch, -1)
        options: dict[str, Any] = {"block_table": pages, "cache_seqlens": int32([keys] * batch)}
        shapes = [Shape(batch, queries, keys, heads, 1, 576, False, 512) for heads in (16, 64, 128)]
        calls = {"copy": copying}
        for shape in shapes:
            q = cache.new_empty(batch, queries, shape.heads, 576).normal_()
            attend = partial(flash_attn_with_kvcache, q, cache, cache[..., :512], **options)
            calls[str(shape)] = graphed(attend)
        copy, *seconds = race(calls).values()
        bandwidth = 2 * source.nbytes / copy
        for shape, each in zip(shapes, seconds, strict=True):
            rate, work = cache.nbytes / each, shape.operations() / each / 1e12
            results.add(batch, keys, queries, shape.heads, rate / 1e9, rate / bandwidth, work)


def other_decodes() -> None:
    results = table(
        "paged_lengths", "Other paged decoding, GB/s read", "lengths", "head_dim", "bf16", "e4m3"
    )
    for label, lengths, head_dim in [
        ("one of 131,072 and 63 of 256", [131072] + [256] * 63, 128),
        ("64, from 128 to 8,192", range(128, 8193, 128), 128),
        ("64 of 4,096", [4096] * 64, 64),
        ("64 of 4,096", [4096] * 64, 256),
    ]:
        shape = Shape(len(lengths), 1, 0, 32, 8, head_dim)
        wide, narrow = race(
            {kv: graphed(paged_call(shape, lengths, kv)) for kv in ("bf16", "e4m3")}
        ).values()
        gigabytes = Shape(1, 1, sum(lengths), 32, 8, head_dim).kv_bytes() / 1e9
        results.add(label, head_dim, gigabytes / wide, gigabytes / 2 / narrow)


def prefill() -> None:
    columns = "contiguous", "pages of 16", PORTABLE, "e4m3 pages", "e4m3 pages and queries"
    title = "Causal prefill, 32 heads on 8, TFLOP/s"
    results = table("paged_prefill", title, "head_dim", "batch", "length", *columns)
    cells = []
    for head_dim, (batch, length) in itertools.product((64, 128, 256), [(16, 1024), (2, 8192)]):
        shape = Shape(batch, length, length, 32, 8, head_dim, causal=True)
        paged, narrow = paged_call(shape), paged_call(shape, kv="e4m3")
        q, *caches = narrow.args
        fp8 = partial(narrow.func, q.to(KV_DTYPES["e4m3"]), *caches, **narrow.keywords)
        calls = forward_call(OURS, shape, shape.random_inputs()), paged, paged, narrow, fp8
        seconds = race(dict(zip(columns, calls, strict=True)))
        cells.append({name: shape.operations() / each / 1e12 for name, each in seconds.items()})
        results.add(head_dim, batch, length, *cells[-1].values())
    for ours, peer in (1, 0), (3, 1), (4, 1):
        print_mean("Prefill", cells, columns[ours], columns[peer])


def mixed_batches() -> None:
    results = table(
        "paged_mixed",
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
            pages = whole.keywords["block_table"][part]
            attend: Callable[..., Any] = flash_attn_varlen_func
            calls[name] = graphed(partial(attend, *arguments, causal=True, block_table=pages))
        cells = (1e6 * each for each in race(calls).values())
        results.add(f"{decoding} of 2,048", f"{chunk:,} on 4,096", *cells)


SUITES = {
    "decode": decode_grid,
    "lengths": other_decodes,
    "latent": latent_decodes,
    "prefill": prefill,
    "mixed": mixed_batches,
}

if __name__ == "__main__":
    run_suites(__doc__, SUITES)
