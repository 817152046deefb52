"""flash_attn_varlen_func against plain PyTorch, one sequence at a time."""

import pytest
from torch_checks import OPTIONS, check_varlen
from torch_reference import DTYPES, HEAD_DIMS, bounds, gradients, int32, random_qkv, torch

from flash_kernels import flash_attn_varlen_func


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("option", OPTIONS)
def test_options_with_empty_sequences_inside_the_batch(device, option, deterministic):
    q_lengths = [0, 130, 1, 0, 64, 200, 17, 0]
    k_lengths = [5, 257, 90, 0, 0, 33, 128, 0]
    check_varlen(device, q_lengths, k_lengths, deterministic=deterministic, **OPTIONS[option])


@pytest.mark.parametrize("head_dim", HEAD_DIMS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_head_dim(cuda, dtype, head_dim):
    lengths = [63, 64, 65, 0, 127, 128, 129, 1, 500]
    shape = {"head_dim": head_dim, "dtype": dtype, "kv_heads": 4}
    check_varlen(cuda, lengths, lengths, shape, causal=True)


def test_few_queries_and_long_keys(cuda):
    check_varlen(cuda, [1, 3, 0, 2], [5000, 17, 300, 0], causal=True)


def test_many_short_sequences(device):
    lengths = [index * 7 % 13 for index in range(300)]
    check_varlen(device, lengths, lengths[::-1])


@pytest.mark.parametrize("lengths", [([0, 0], [3, 4]), ([3, 4], [0, 0]), ([0], [0])], ids=str)
@pytest.mark.hopper_may_decline
def test_no_tokens(device, lengths):
    check_varlen(device, *lengths)


@pytest.mark.parametrize("deterministic", [False, True])
def test_one_long_sequence_among_many_short_ones(cuda, deterministic):
    """Tiles are then numbered along the packed rows, not by the longest sequence."""
    lengths = [5, 0, 130] * 9 + [2500] + [64, 128, 0, 1] * 5
    check_varlen(cuda, lengths, lengths, deterministic=deterministic, causal=True)


@pytest.mark.parametrize("head_dim", [64, 128, 256])
def test_nan_stays_in_its_sequence(device, head_dim):
    cu_seqlens = int32(bounds([150, 300, 70]), device)
    *inputs, dout = (
        x[0] for _ in range(2) for x in random_qkv(device, 1, 520, 520, 2, 2, head_dim)[:2]
    )

    def run(*qkv):
        return [flash_attn_varlen_func(*qkv, cu_seqlens, cu_seqlens, 300, 300, deterministic=True)]

    clean = [*run(*inputs), *gradients(run, inputs, dout)]
    for x in *inputs, dout:
        x[150:450] = torch.nan
    for actual, expected in zip([*run(*inputs), *gradients(run, inputs, dout)], clean, strict=True):
        assert torch.equal(actual[:150], expected[:150])
        assert torch.equal(actual[450:], expected[450:])
