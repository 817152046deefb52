"""Unusual arguments that flash-attn accepts."""

import pytest
from paged_checks import PagedCache
from torch_checks import check_dense, check_kvcache, check_varlen
from torch_reference import int32, random_qkv, torch

from flash_kernels import flash_attn_func, flash_attn_varlen_func, flash_attn_with_kvcache


@pytest.mark.parametrize("head_dim", [1, 59, 111])
def test_a_head_dim_that_is_no_multiple_of_8(device, head_dim):
    shape = {"head_dim": head_dim}
    check_dense(*random_qkv(device, 2, 70, 90, **shape), causal=True)
    check_varlen(device, [70, 3], [20, 90], shape)
    check_kvcache(device, 2, [70, 3], new=2, shape=shape)
    PagedCache(device, [70, 3], 2, **shape).check_padded(2, [70, 3], 2)


def test_lengths_and_windows_may_be_tensors(device):
    q, k, v = (x[0] for x in random_qkv(device, 1, 90, 90))
    starts = int32([0, 20, 90], device)
    expected = flash_attn_varlen_func(q, k, v, starts, starts, 70, 70, window_size=(5, 2))
    longest = starts.diff().max()
    for window in torch.tensor([5, 2]), (torch.tensor(5), 2):
        out = flash_attn_varlen_func(q, k, v, starts, starts, longest, longest, window_size=window)
        assert torch.equal(out, expected)


def test_negative_values_turn_an_option_off(device):
    q, k, v = random_qkv(device, 2, 5, 90)
    expected = flash_attn_func(q, k, v)
    assert torch.equal(flash_attn_func(q, k, v, window_size=(-2, -7), softcap=-1.0), expected)
    assert torch.equal(flash_attn_with_kvcache(q, k, v, num_splits=-1), expected)


@pytest.mark.parametrize("queries", [1, 100])
@pytest.mark.hopper_may_decline
def test_entries_and_left_padding_with_pages(device, queries):
    q, k, v = random_qkv(device, 3, queries, 160)
    options = {
        "cache_seqlens": int32([160, 133], device),
        "cache_batch_idx": int32([2, 0], device),
        "cache_leftpad": int32([5, 20], device),
        "causal": True,
    }
    pages = [x.view(30, 16, 2, 64) for x in (k, v)]
    table = int32(range(30), device).view(3, 10)
    out = flash_attn_with_kvcache(q[:2], *pages, block_table=table, **options)
    torch.testing.assert_close(
        out, flash_attn_with_kvcache(q[:2], k, v, **options), atol=2e-3, rtol=0
    )
