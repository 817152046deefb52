"""seqused_q and seqused_k, and the rows that lie outside every sequence."""

import math
from functools import partial

import pytest
from paged_checks import PagedCache
from torch_reference import assert_matches, bounds, int32, random_qkv, torch, varlen_attention

from flash_kernels import flash_attn_func, flash_attn_varlen_func, flash_attn_with_kvcache


@pytest.fixture(autouse=True)
def poisoned_memory():
    """New tensors then hold NaN, so a row that nothing writes shows."""
    torch.use_deterministic_algorithms(True, warn_only=True)
    yield
    torch.use_deterministic_algorithms(False)


def rows_of(starts, lengths, device):
    rows = [
        start + row for start, count in zip(starts, lengths, strict=False) for row in range(count)
    ]
    return int32(rows, device).long()


def check_scattered(attend, device, rows, starts, lengths, shape=None):
    """`attend` takes packed tensors of `rows`, in which all but the sequences is NaN.

    `rows`, `starts` and `lengths` are pairs, for the queries and the keys.
    """
    q_rows, k_rows = map(partial(rows_of, device=device), starts, lengths)
    inputs = [x[0] for x in random_qkv(device, 1, len(q_rows), len(k_rows), **shape or {})]

    def scatter(x, index, count):
        def check_gradient(gradient):
            assert not gradient.index_fill(0, index, 0).any()

        wide = x.new_full((count, *x.shape[1:]), math.nan).index_copy(0, index, x)
        if wide.requires_grad:
            wide.register_hook(check_gradient)
        return wide

    def ours(*qkv):
        wide = map(scatter, qkv, (q_rows, k_rows, k_rows), (rows[0], rows[1], rows[1]))
        out, lse = attend(*wide)
        assert not out.index_fill(0, q_rows, 0).any()
        assert lse.index_fill(1, q_rows, -math.inf).isneginf().all()
        return out[q_rows], lse[:, q_rows]

    reference = partial(varlen_attention, q_lengths=lengths[0], k_lengths=lengths[1], causal=True)
    assert_matches(ours, reference, inputs)


def packed(device, starts, longest, **options):
    packing = *(int32(each, device) for each in starts), longest, longest
    options |= {"causal": True, "return_attn_probs": True}
    return lambda *qkv: flash_attn_varlen_func(*qkv, *packing, **options)[:2]


@pytest.mark.parametrize("lengths", [[100, 0, 233], [1, 2], [0, 0], []], ids=str)
@pytest.mark.hopper_may_decline
def test_rows_before_and_after_the_sequences(device, lengths):
    starts = [[7 + x for x in bounds(lengths)]] * 2
    attend = packed(device, starts, max([0, *lengths]))
    check_scattered(attend, device, (512, 400), starts, [lengths or [0]] * 2)


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("head_dim", [64, pytest.param(256, marks=pytest.mark.slow)])
def test_packed_rows_in_use(device, head_dim, deterministic):
    starts = [0, 200, 200, 210, 400, 470], [0, 100, 130, 400, 600, 700]
    lengths = [129, 0, 3, 0, 70], [100, 7, 257, 64, 0]
    used = {f"seqused_{x}": int32(each, device) for x, each in zip("qk", lengths, strict=True)}
    attend = packed(device, starts, 270, deterministic=deterministic, **used)
    check_scattered(attend, device, (470, 700), starts, lengths, {"head_dim": head_dim})


@pytest.mark.parametrize("q_lengths", [[129, 0, 200, 64], [3, 0, 1, 5]], ids=str)
def test_padded_rows_in_use(device, q_lengths):
    lengths = q_lengths, [100, 7, 1100, 0]
    rows = [4 * max(each) for each in lengths]
    used = {f"seqused_{x}": int32(each, device) for x, each in zip("qk", lengths, strict=True)}

    def attend(*qkv):
        padded = (x.unflatten(0, (4, -1)) for x in qkv)
        out, lse, _ = flash_attn_func(*padded, causal=True, return_attn_probs=True, **used)
        return out.flatten(0, 1), lse.transpose(0, 1).flatten(1)

    check_scattered(attend, device, rows, [range(0, x, x // 4) for x in rows], lengths)


@pytest.mark.parametrize("head_dim", [64, pytest.param(576, marks=pytest.mark.slow)])
@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("q_lengths", [[1, 100, 0, 3], [0] * 4], ids=str)
def test_rows_in_use_with_pages(device, q_lengths, padded, head_dim):
    k_lengths = [300, 100, 40, 17]
    cache = PagedCache(device, k_lengths, head_dim=head_dim)
    q = random_qkv(device, 4, 110, 0, head_dim=head_dim)[0]
    rows = rows_of(range(0, 440, 110), q_lengths, device)
    q.view(440, -1)[torch.ones(440, dtype=torch.bool, device=device).index_fill(0, rows, 0)] = (
        math.nan
    )
    options = {"block_table": cache.table, "seqused_q": int32(q_lengths, device), "causal": True}
    if padded:
        out, lse = flash_attn_with_kvcache(
            q,
            *cache.caches,
            cache_seqlens=int32(k_lengths, device),
            return_softmax_lse=True,
            **options,
        )
        out, lse = out.flatten(0, 1), lse.transpose(0, 1).flatten(1)
    else:
        packing = int32(range(0, 441, 110), device), None, max(q_lengths), 300
        options |= {"seqused_k": int32(k_lengths, device), "return_attn_probs": True}
        out, lse, _ = flash_attn_varlen_func(q.flatten(0, 1), *cache.caches, *packing, **options)
    assert not out.index_fill(0, rows, 0).any()
    assert lse.index_fill(1, rows, -math.inf).isneginf().all()
    results = out[rows], lse[:, rows], q.flatten(0, 1)[rows]
    cache.assert_attended(*results, q_lengths, k_lengths, causal=True)
