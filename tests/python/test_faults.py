"""Lengths, offsets and indices out of range. The host raises at once, and a GPU in a later call."""

from functools import partial

import pytest
from torch_reference import int32, random_qkv, torch

from flash_kernels import (
    flash_attn_func,
    flash_attn_varlen_func,
    flash_attn_with_kvcache,
    raise_deferred_error,
)

LARGEST = 2**31 - 1
few_and_many_queries = pytest.mark.parametrize("queries", [1, 100])


def faulty(device, message, call):
    """Returns the results that a GPU gives before it raises, and None for the host."""
    if device == "cpu":
        with pytest.raises(ValueError, match=f"^{message}"):
            call()
        return None
    results = call()
    torch.cuda.synchronize()
    with pytest.raises(ValueError, match=f"^in an earlier attention call on the GPU, {message}"):
        raise_deferred_error()
    raise_deferred_error()
    return results


def assert_spoiled(actual, expected, rows):
    expected = expected.clone()
    expected[rows] = torch.nan
    torch.testing.assert_close(actual, expected, atol=2e-3, rtol=0, equal_nan=True)


def packed(device, inputs, **changes):
    options = {"cu_seqlens_q": [0, 70, 500], "cu_seqlens_k": [0, 70, 500]} | changes
    options = {k: int32(x, device) if isinstance(x, list) else x for k, x in options.items()}
    return flash_attn_varlen_func(*inputs, **{"max_seqlen_q": 430, "max_seqlen_k": 430} | options)


PACKED = {
    "max_seqlen_q is 128; expected at least the 430 rows of sequence 1": {"max_seqlen_q": 128},
    "max_seqlen_k is 429; expected at least the 430 rows of sequence 1": {"max_seqlen_k": 429},
    "cu_seqlens_q has 501 for sequence 1; expected 0 to 500": {"cu_seqlens_q": [0, 70, 501]},
    f"cu_seqlens_k has {LARGEST} for sequence 1": {"cu_seqlens_k": [0, 70, LARGEST]},
    "seqused_q is -1 for sequence 1; expected 0 to 430": {"seqused_q": [70, -1]},
    "seqused_k is 431 for sequence 1; expected 0 to 430": {"seqused_k": [70, 431]},
}


@pytest.mark.parametrize("message", PACKED)
def test_packed_sequences(device, message):
    inputs = [x[0] for x in random_qkv(device, 1, 500, 500)]
    out = faulty(device, message, partial(packed, device, inputs, **PACKED[message]))
    if out is not None:
        assert_spoiled(out, packed(device, inputs), slice(70, None))


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("message", PACKED)
def test_gradients_of_packed_sequences(cuda, message, deterministic):
    inputs = [x[0].requires_grad_() for x in random_qkv(cuda, 1, 500, 500)]
    run = partial(packed, cuda, inputs, deterministic=deterministic)
    out = faulty(cuda, message, partial(run, **PACKED[message]))
    dout = torch.randn_like(out)
    actual = faulty(cuda, message, partial(torch.autograd.grad, out, inputs, dout))
    for pair in zip(actual, torch.autograd.grad(run(), inputs, dout), strict=True):
        assert_spoiled(*pair, slice(70, None))


@pytest.mark.parametrize("name", ["cu_seqlens_q", "cu_seqlens_k"])
def test_offsets_out_of_order(device, name):
    inputs = [x[0].requires_grad_() for x in random_qkv(device, 1, 500, 500)]
    offsets = {"cu_seqlens_q": [0, 200, 300, 500], "cu_seqlens_k": [0, 200, 300, 500]}
    offsets[name] = [0, 400, 100, 500]
    message = f"{name} has 100 for sequence 1; expected 0 to 500, the rows of ., in rising order"
    out = faulty(device, message, partial(packed, device, inputs, deterministic=True, **offsets))
    if out is not None:
        assert out[200:300].isnan().all()
        dq, *_ = faulty(device, message, partial(torch.autograd.grad, out, inputs, out))
        assert dq.isnan().all()


CACHED = {
    "cache_seqlens is 254 for sequence 1; expected 0 to 252": ("cache_seqlens", 254),
    "cache_seqlens is -5 for sequence 1": ("cache_seqlens", -5),
    f"cache_seqlens is {LARGEST} for sequence 1": ("cache_seqlens", LARGEST),
    "cache_batch_idx is 3 for sequence 1; expected 0 to 2": ("cache_batch_idx", 3),
    "cache_batch_idx is -1 for sequence 1": ("cache_batch_idx", -1),
    "cache_leftpad is 105 for sequence 1; expected 0 to 104": ("cache_leftpad", 105),
}


@few_and_many_queries
@pytest.mark.parametrize("num_splits", [1, 3])
@pytest.mark.parametrize("message", CACHED)
def test_a_cache(device, message, queries, num_splits):
    """Nothing is written outside the cache, and no part of rows that do not all fit."""
    q, k, v = random_qkv(device, 3, queries, 4)
    _, *surroundings = random_qkv(device, 5, 0, 276)
    expected = [x.clone() for x in surroundings]

    def attend(around, name=None, value=None):
        lists = {"cache_seqlens": [252, 100, 0], "cache_batch_idx": [2, 1, 0]}
        options = {k: int32(x, device) for k, x in (lists | {"cache_leftpad": [0] * 3}).items()}
        if name:
            options[name][1] = value
        caches = (x[1:4, 10:266] for x in around)
        return flash_attn_with_kvcache(q, *caches, k, v, num_splits=num_splits, **options)

    out = faulty(device, message, partial(attend, surroundings, *CACHED[message]))
    if out is not None:
        assert_spoiled(out, attend(expected), 1)
        for actual, each in zip(surroundings, expected, strict=True):
            each[2, 110:114] = actual[2, 110:114]
    assert all(map(torch.equal, surroundings, expected))


@few_and_many_queries
@pytest.mark.parametrize("kv", [torch.float16, torch.float8_e4m3fn])
@pytest.mark.parametrize("page", [-1, 5, LARGEST, -LARGEST - 1])
def test_a_page(device, page, queries, kv):
    q, k, v = random_qkv(device, 2, queries, 8)
    surroundings = [x.to(kv) for x in random_qkv(device, 7, 0, 16)[1:]]
    outside = [x[::6].float().clone() for x in surroundings]

    def attend(page):
        table = int32([[0, 1, -1], [2, 3, page]], device)
        caches = (x[1:6] for x in surroundings)
        lengths = int32([24, 30], device)
        return flash_attn_with_kvcache(q, *caches, k, v, cache_seqlens=lengths, block_table=table)

    message = f"block_table has the page {page} for sequence 1; expected 0 to 4"
    out = faulty(device, message, partial(attend, page))
    assert all(torch.equal(x[::6].float(), y) for x, y in zip(surroundings, outside, strict=True))
    if out is not None:
        assert_spoiled(out, attend(4), 1)


@pytest.mark.parametrize("length", [33, LARGEST, -7])
@pytest.mark.parametrize("queries", [(1, 1), (1, 100), (100, 1)])
def test_a_length_beyond_the_table(device, queries, length):
    q = random_qkv(device, 1, sum(queries), 0)[0][0]
    _, *caches = random_qkv(device, 4, 0, 16)

    def attend(length):
        return flash_attn_varlen_func(
            *(q, *caches, int32([0, queries[0], sum(queries)], device), None, max(queries), 32),
            seqused_k=int32([32, length], device),
            block_table=int32([[0, 1], [2, 3]], device),
        )

    message = f"seqused_k is {length} for sequence 1; expected 0 to 32"
    out = faulty(device, message, partial(attend, length))
    if out is not None:
        assert_spoiled(out, attend(32), slice(queries[0], None))


@few_and_many_queries
def test_what_no_query_reads_may_hold_anything(device, queries):
    """These are pages before a window, pages past the end, and a sequence that is padding."""
    q, k, v = random_qkv(device, 2, queries, 1)
    _, *caches = random_qkv(device, 12, 0, 16)
    table = int32([range(12), [-1] * 12], device)
    attend = partial(flash_attn_with_kvcache, q, *caches, k, v, window_size=(20, 0))
    expected = attend(cache_seqlens=int32([160, 0], device), block_table=table)
    table[0, :2], table[0, 11] = LARGEST, -9
    out = attend(cache_seqlens=int32([160, 0], device), block_table=table)
    assert torch.equal(out, expected) and out.isfinite().all() and not out[1].any()
    raise_deferred_error()


def test_a_later_call_raises_with_no_wait_and_after_a_replay(cuda):
    """The call that raises goes to the other compiled module."""
    q, k, v = random_qkv(cuda, 2, 1, 16)
    table = int32([[0], [1]], cuda)
    attend = partial(flash_attn_with_kvcache, q, k, v, block_table=table)
    expected = attend()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        out = attend()
    table[1] = 2
    flash_attn_func(q, k, v)
    torch.cuda._sleep(10**9)
    graph.replay()
    flash_attn_func(q, k, v)
    assert not torch.cuda.current_stream().query()
    torch.cuda.synchronize()
    with pytest.raises(ValueError, match="earlier attention call on the GPU, block_table has"):
        flash_attn_func(q, k, v)
    assert_spoiled(out, expected, 1)
    table[1] = 1
    graph.replay()
    assert torch.equal(out, expected)
    raise_deferred_error()
