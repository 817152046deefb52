"""flash_attn_with_kvcache against plain PyTorch. Unused cache slots always hold NaN."""

from functools import partial

import pytest
from torch_checks import OPTIONS, check_kvcache
from torch_reference import DTYPES, HEAD_DIMS, assert_forward, attention, random_qkv, torch

from flash_kernels import flash_attn_with_kvcache


@pytest.mark.parametrize("num_splits", [1, 3])
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("head_dim", [*HEAD_DIMS, 8, 72, 200])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_point(cuda, dtype, head_dim, causal, num_splits):
    shape = {"head_dim": head_dim, "dtype": dtype, "heads": 6}
    check_kvcache(cuda, 7, [700, 0, 125], 7, num_splits=num_splits, shape=shape, causal=causal)


@pytest.mark.parametrize("num_splits", [0, 1, 5])
@pytest.mark.parametrize(("queries", "new"), [(1, 0), (1, 1), (5, 2), (150, 150), (150, 0)])
@pytest.mark.parametrize("option", OPTIONS)
def test_options(device, option, queries, new, num_splits):
    check_kvcache(device, queries, [300, 0, 64, 1], new, num_splits=num_splits, **OPTIONS[option])


@pytest.mark.parametrize("num_splits", [0, 1, 2, 33, 128])
def test_one_long_sequence_among_short_ones(cuda, num_splits):
    shape = {"heads": 32, "kv_heads": 8, "head_dim": 128, "dtype": torch.bfloat16}
    check_kvcache(cuda, 1, [20000, 3, 0, 129], 1, num_splits=num_splits, shape=shape)


@pytest.mark.parametrize("head_dim", [64, 128, 256])
def test_lengths_around_tile_edges(cuda, head_dim):
    lengths = [edge + offset for edge in range(32, 289, 32) for offset in (-1, 0, 1)]
    check_kvcache(cuda, 2, lengths, shape={"head_dim": head_dim}, num_splits=2, causal=True)


@pytest.mark.parametrize("heads", [1, 7, 71])
def test_group_sizes(device, heads):
    check_kvcache(device, 3, [200, 77], 3, shape={"heads": heads, "kv_heads": 1}, **OPTIONS["all"])


@pytest.mark.parametrize(("queries", "new"), [(2, 2), (140, 0)])
def test_batch_idx_and_leftpad(device, queries, new):
    check_kvcache(device, queries, [200, 70, 9], new, [4, 0, 2], [65, 0, 9], causal=True)


def test_sequences_may_share_an_entry(device):
    check_kvcache(device, 1, [90, 90], entries=[1, 1])


@pytest.mark.parametrize("length", [None, 0, 33])
def test_one_length_for_all(device, length):
    q, k, v = random_qkv(device, 2, 3, 50)
    out, lse = flash_attn_with_kvcache(q, k, v, cache_seqlens=length, return_softmax_lse=True)
    assert_forward(out, lse, attention, [q, k[:, :length], v[:, :length]])


def test_decoding_step_by_step_matches_one_causal_call(device):
    q, k, v = random_qkv(device, 2, 70, 70)
    caches = [torch.full_like(k, torch.nan), torch.full_like(v, torch.nan)]
    steps = [
        flash_attn_with_kvcache(
            q[:, i, None],
            *caches,
            k[:, i, None],
            v[:, i, None],
            cache_seqlens=i,
            return_softmax_lse=True,
        )
        for i in range(70)
    ]
    outs, lses = zip(*steps, strict=True)
    assert_forward(
        torch.cat(outs, 1), torch.cat(lses, 2), partial(attention, causal=True), [q, k, v]
    )
