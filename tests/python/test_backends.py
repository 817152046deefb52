"""Which kernels serve a call."""

import re

import pytest
from torch_checks import OPTIONS, check_dense
from torch_reference import random_qkv, torch

from flash_kernels import flash_attn_func


def launched(function, *arguments):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        function(*arguments)
        torch.cuda.synchronize()
    return [event.name for event in profile.events()]


def main_kernels(q, k, v):
    """The libraries whose kernels run in one forward and one backward pass."""
    names = launched(lambda: flash_attn_func(q.requires_grad_(), k, v).sum().backward())
    matches = (re.match(r"kg_flash_([a-z]+_[a-z]+)_", name) for name in names)
    return {match[1] for match in matches if match}


HOPPER = {"hopper_forward", "hopper_backward"}
PORTABLE = {"portable_forward", "portable_backward"}


@pytest.mark.parametrize(
    ("forced", "expected"), [("", HOPPER), ("hopper", HOPPER), ("portable", PORTABLE)]
)
def test_hopper_heads_the_chain(hopper_gpu, monkeypatch, forced, expected):
    monkeypatch.setenv("FLASH_KERNELS_BACKEND", forced)
    assert main_kernels(*random_qkv(hopper_gpu, 8, 900, 900, 8, 8, 128)) == expected


@pytest.mark.parametrize(("length", "rounds"), [(200, False), (8192, True)])
def test_the_tables_route_by_length(hopper_gpu, length, rounds):
    """Only long sequences leave the rounding of dQ to a kernel of its own."""
    q, k, v = random_qkv(hopper_gpu, 1, length, length, 2, 2, 128)
    names = launched(lambda: flash_attn_func(q.requires_grad_(), k, v).sum().backward())
    assert any(name.endswith("_round") for name in names) == rounds


def test_few_queries_take_split_kv(gpu):
    assert "split_kv" in main_kernels(*random_qkv(gpu, 2, 1, 900))


def test_portable_serves_what_hopper_declines(hopper_gpu, monkeypatch):
    q, k, v = random_qkv(hopper_gpu, 8, 900, 900, 8, 8, 128)
    expanded = k[:1].expand_as(k)
    assert main_kernels(q, expanded, v) == PORTABLE
    monkeypatch.setenv("FLASH_KERNELS_BACKEND", "hopper")
    with pytest.raises(RuntimeError, match="declined"):
        flash_attn_func(q, expanded, v)


@pytest.mark.parametrize(
    ("q_dtype", "expected"), [(torch.float8_e4m3fn, "hopper_fp8"), (torch.half, "hopper_prefill")]
)
def test_hopper_serves_8_bit_keys(hopper_gpu, q_dtype, expected):
    q, *cache = random_qkv(hopper_gpu, 8, 900, 900, 8, 8, 128)
    names = launched(flash_attn_func, q.to(q_dtype), *(x.to(torch.float8_e4m3fn) for x in cache))
    assert any(expected in name for name in names)


def test_unknown_backend(gpu, monkeypatch):
    monkeypatch.setenv("FLASH_KERNELS_BACKEND", "ampere")
    with pytest.raises(ValueError, match='is "ampere"; expected hopper or portable'):
        flash_attn_func(*random_qkv(gpu, 1, 5, 5))


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("keys", [40, 300, 700])
@pytest.mark.parametrize("head_dim", [32, 64, 80, 96, 128, 160, 192, 256])
def test_many_more_tiles_than_multiprocessors(cuda, head_dim, keys, causal):
    """A persistent block then passes through many tasks, of one step or of several."""
    check_dense(*random_qkv(cuda, 23, 450, keys, 14, 7, head_dim), causal=causal)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("head_dim", [64, 96, 128])
def test_a_task_never_sees_the_queries_of_the_next(hopper_gpu, head_dim, causal):
    """Short tasks are loaded well ahead. A tile that is freed too early spoils few calls."""
    inputs = random_qkv(hopper_gpu, 9, 700, 700, 8, 2, head_dim, torch.bfloat16)
    first = flash_attn_func(*inputs, causal=causal)
    same = [(flash_attn_func(*inputs, causal=causal) == first).all() for _ in range(300)]
    assert torch.stack(same).all()


@pytest.mark.parametrize("option", ["plain", "causal", "window", "chunks"])
@pytest.mark.parametrize("lengths", [(500, 100), (700, 330), (330, 700)], ids=str)
@pytest.mark.parametrize("head_dim", [64, 72, 96, 128, 160, 256])
def test_short_backward_passes_read_no_stale_sums(hopper_gpu, head_dim, lengths, option):
    """Their main loop starts and ends the sums of dQ, and never visits rows that see no key."""
    inputs = random_qkv(hopper_gpu, 20, *lengths, 4, 2, head_dim)
    torch.cuda.empty_cache()
    torch.full((1 << 26,), torch.nan, device=hopper_gpu)  # Later tensors get its memory.
    check_dense(*inputs, **OPTIONS[option])


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("option", ["plain", "causal", "window", "causal_chunks"])
@pytest.mark.parametrize("lengths", [(50, 2400), (600, 1100), (2500, 2400)], ids=str)
@pytest.mark.parametrize("head_dim", [64, 72, 96, 128])
def test_dq_may_lag_by_a_step(hopper_gpu, head_dim, lengths, option, deterministic):
    """The points for long sequences do that. Here their tasks have no step, one, or many."""
    inputs = random_qkv(hopper_gpu, 3, *lengths, 4, 2, head_dim)
    check_dense(*inputs, deterministic, **OPTIONS[option])


def test_streams_and_graphs_share_no_tickets(hopper_gpu):
    """A ticket that another call takes would leave its tile unwritten."""
    inputs = random_qkv(hopper_gpu, 16, 300, 300, 8, 8, 64)
    expected = flash_attn_func(*inputs, causal=True)
    outs = torch.full((3, 30, *expected.shape), torch.nan, dtype=expected.dtype, device=hopper_gpu)

    def fill(index):
        for out in outs[index]:
            flash_attn_func(*inputs, causal=True, out=out)

    streams, graph = [torch.cuda.Stream() for _ in outs], torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=streams[0]):
        fill(2)
    torch.cuda._sleep(50_000_000)  # All three streams start when this ends.
    start = torch.cuda.current_stream().record_event()
    for index, stream in enumerate(streams):
        stream.wait_event(start)
        with torch.cuda.stream(stream):
            fill(index) if index < 2 else graph.replay()
    torch.cuda.synchronize()
    assert (outs == expected).all()


@pytest.mark.parametrize("queries", [1, 300])
def test_a_kernel_that_starts_early_reads_the_last_ones_result(hopper_gpu, queries):
    q, k, v = random_qkv(hopper_gpu, 4, queries, 3000, 8, 8, 128)

    def chain(between):
        out = q
        for _ in range(20):
            out = flash_attn_func(out, k, v, softmax_scale=2.0)
            between()
        return out

    expected = chain(torch.cuda.synchronize)
    torch.cuda._sleep(10_000_000)  # The host gets ahead, so the kernels follow each other at once.
    assert torch.equal(chain(lambda: None), expected)
