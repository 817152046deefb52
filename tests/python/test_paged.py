"""Attention over a paged cache against plain PyTorch."""

from functools import partial

import pytest
from paged_checks import FP8, PagedCache
from torch_checks import OPTIONS
from torch_reference import DTYPES, int32, random_qkv, torch

from flash_kernels import flash_attn_with_kvcache

KV_TYPES = [None, *FP8]

# Decoding, prefill, and empty sequences of both kinds.
MIXED = [1, 300, 0, 3, 70, 1, 32, 33, 140], [700, 300, 40, 0, 411, 1, 100, 17, 0]


@pytest.mark.parametrize("head_dim", [64, 128, 256, 48, 96, 208])
@pytest.mark.parametrize("kv", KV_TYPES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_point_on_a_mixed_batch(device, dtype, kv, head_dim):
    cache = PagedCache(device, MIXED[1], kv=kv, dtype=dtype, head_dim=head_dim)
    cache.check_packed(*MIXED, causal=True)


@pytest.mark.parametrize("kv", [None, "e4m3"])
@pytest.mark.parametrize("option", OPTIONS)
def test_options(device, option, kv):
    PagedCache(device, MIXED[1], kv=kv, head_dim=128).check_packed(*MIXED, **OPTIONS[option])


@pytest.mark.parametrize("head_dim", [64, 256])
@pytest.mark.parametrize("page_size", [*(2**shift for shift in range(10)), 7, 24, 768])
def test_page_sizes(device, page_size, head_dim):
    cache = PagedCache(device, MIXED[1], page_size=page_size, head_dim=head_dim)
    cache.check_packed(*MIXED, window_size=(200, 3))


@pytest.mark.parametrize("num_splits", [0, 1, 5])
@pytest.mark.parametrize(("queries", "new"), [(1, 1), (5, 37), (150, 150)])
@pytest.mark.parametrize("kv", KV_TYPES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_append(device, dtype, kv, queries, new, num_splits):
    lengths = [300, 0, 64, 15]
    cache = PagedCache(device, lengths, new, kv=kv, dtype=dtype)
    cache.check_padded(queries, lengths, new, num_splits, causal=True)


@pytest.mark.parametrize("queries", [1, 100])
def test_lengths_around_tile_edges(cuda, queries):
    lengths = [edge + offset for edge in range(16, 273, 16) for offset in (-1, 0, 1)]
    PagedCache(cuda, lengths, head_dim=128).check_padded(queries, lengths)


@pytest.mark.parametrize("heads", [1, 7, 71])
def test_group_sizes(device, heads):
    lengths = [900, 77]
    PagedCache(device, lengths, heads=heads, kv_heads=1).check_padded(1, lengths, **OPTIONS["all"])


@pytest.mark.parametrize("num_splits", [0, 128])
@pytest.mark.parametrize("kv", [None, "e4m3"])
def test_one_long_sequence_among_short_ones(gpu, kv, num_splits):
    lengths = [3, 0, 30000, 129, 2000]
    cache = PagedCache(gpu, lengths, kv=kv, heads=8, kv_heads=2, head_dim=128)
    cache.check_padded(1, lengths, num_splits=num_splits)


def test_a_few_prefills_among_many_decodes(cuda):
    """Hopper's blocks look for tiles in 32 sequences at a time."""
    q_lengths = [{5: 700, 31: 129, 96: 2000, 139: 70}.get(index, index % 2) for index in range(140)]
    k_lengths = [length + index for index, length in enumerate(q_lengths)]
    PagedCache(cuda, k_lengths, heads=12).check_packed(q_lengths, k_lengths, causal=True)


@pytest.mark.parametrize("head_dim", [48, 128, 256, 512])
@pytest.mark.parametrize("kv", FP8)
@pytest.mark.parametrize("dtype", DTYPES)
def test_many_queries_read_a_wide_copy_of_the_cache(cuda, dtype, kv, head_dim):
    lengths = [700, 411, 0, 300]
    cache = PagedCache(cuda, lengths, 9, kv=kv, dtype=dtype, heads=32, head_dim=head_dim)
    cache.check_packed([1, 400, 70, 300], lengths, causal=True)
    cache.check_padded(130, lengths, 9, attention_chunk=200)


@pytest.mark.parametrize("batch", [33, 65, 129, 300])
def test_a_batch_of_several_sections(gpu, batch):
    """The plan cuts 128 sequences at a time, and each of 32 lanes takes up to four of them."""
    lengths = [index * 37 % 600 for index in range(batch)]
    PagedCache(gpu, lengths, heads=1, kv_heads=1).check_padded(2, lengths, causal=True)


@pytest.mark.parametrize("queries", [1, 100])
def test_sequences_may_share_pages(device, queries):
    lengths = [200, 170, 96]
    cache = PagedCache(device, lengths)
    cache.table[1:, :6] = cache.table[0, :6]
    cache.check_padded(queries, lengths, causal=True)


@pytest.mark.parametrize("kv", FP8)
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_fp8_code_is_read_exactly(device, dtype, kv):
    values = torch.arange(256, dtype=torch.uint8, device=device).view(FP8[kv]).view(4, 1, 1, 64)
    q = torch.zeros(4, 1, 1, 64, dtype=dtype, device=device)
    table = int32([[0], [1], [2], [3]], device)
    out = flash_attn_with_kvcache(q, torch.zeros_like(values), values, block_table=table)
    finite = values.float().isfinite()
    assert torch.equal(out.isfinite(), finite)
    assert torch.equal(out[finite], values.to(dtype)[finite])


@pytest.mark.parametrize("kv", FP8)
def test_appending_divides_by_the_descale_and_saturates(device, kv):
    new = torch.tensor([6e4, -6e4, 0.3, -0.6] * 16, device=device).half().view(1, 1, 1, 64)
    caches = [torch.zeros_like(new, dtype=FP8[kv]) for _ in range(2)]
    descale = torch.tensor(0.3, device=device)
    out = flash_attn_with_kvcache(
        torch.zeros_like(new),
        *caches,
        new,
        new,
        cache_seqlens=0,
        block_table=int32([[0]], device),
        k_descale=descale,
        v_descale=descale,
    )
    top = torch.finfo(FP8[kv]).max
    assert caches[0].float().flatten()[:4].tolist() == [top, -top, 1, -2]
    assert torch.equal(out, (caches[1].float() * descale).half())


@pytest.mark.parametrize("queries", [1, 100])
def test_pages_beyond_32_bit_offsets(cuda, queries):
    if torch.cuda.mem_get_info()[0] < 12 << 30:
        pytest.skip("needs 12 GB of free device memory")
    q, k, v = random_qkv(cuda, 1, queries, 64)
    pool = torch.empty(2**20 + 2, 2, 16, 2, 64, dtype=q.dtype, device=cuda)
    near, far = (
        flash_attn_with_kvcache(
            q, *pool.unbind(1), k, v, cache_seqlens=0, block_table=int32([pages], cuda)
        )
        for pages in ([0, 1, 2, 3], [2**20 + 1, 2**19, 2**20, 2**18])
    )
    assert torch.equal(near, far) and torch.equal(pool[2**20 + 1], pool[0])
    del pool
    torch.cuda.empty_cache()


@pytest.mark.parametrize("queries", [1, 100])
def test_graph_replay_with_changed_lengths(cuda, queries):
    cache = PagedCache(cuda, [3000, 3000])
    q = random_qkv(cuda, 2, queries, 0)[0]
    lengths = int32([10, 10], cuda)
    attend = partial(
        flash_attn_with_kvcache, q, *cache.caches, cache_seqlens=lengths, block_table=cache.table
    )
    attend()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = attend()
    for changed in [5, 2999], [1500, 0]:
        lengths.copy_(int32(changed, cuda))
        graph.replay()
        assert torch.equal(captured, attend())


@pytest.mark.parametrize("new", [0, 1])
def test_compile(device, new):
    torch.compiler.reset()
    cache = PagedCache(device, [40, 7], 1, kv="e4m3")
    q, *appended = random_qkv(device, 2, 1, 1)
    options = {"cache_seqlens": int32([40, 7], device), "block_table": cache.table}
    compiled = torch.compile(flash_attn_with_kvcache, fullgraph=True, backend="aot_eager")
    actual = compiled(q, *cache.caches, *appended[: 2 * new], **options, **cache.descales)
    options["cache_seqlens"] += new
    assert torch.equal(
        actual, flash_attn_with_kvcache(q, *cache.caches, **options, **cache.descales)
    )
