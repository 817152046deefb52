"""Rotary embedding in flash_attn_with_kvcache."""

from functools import partial

import pytest
from torch_reference import DTYPES, assert_forward, attention, int32, random_qkv, torch

from flash_kernels import flash_attn_with_kvcache


def rotated(x, turns, positions, interleaved):
    """`turns` are complex numbers by position, and `positions` is (batch, rows)."""
    width = 2 * turns.shape[1]
    shape, dim = ((-1, 2), -1) if interleaved else ((2, -1), -2)
    numbers = torch.complex(*x[..., :width].float().unflatten(-1, shape).unbind(dim))
    numbers = numbers * turns[positions][:, :, None]
    turned = torch.stack([numbers.real, numbers.imag], dim).flatten(-2)
    return torch.cat([turned.to(x.dtype), x[..., width:]], -1)


@pytest.mark.parametrize("options", [{}, {"causal": True}, {"window_size": (9, 2)}], ids=str)
@pytest.mark.parametrize(("head_dim", "rotary_dim"), [(64, 64), (59, 16)])
@pytest.mark.parametrize("paged", [False, True])
@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
def test_rotary(device, dtype, interleaved, paged, head_dim, rotary_dim, options):
    q, k, v = random_qkv(device, 2, 5, 3, head_dim=head_dim, dtype=dtype)
    caches = random_qkv(device, 2, 0, 96, head_dim=head_dim, dtype=dtype)[1:]
    angles = 7 * torch.rand(96, rotary_dim // 2, device=device)
    cos, sin = angles.cos().to(dtype), angles.sin().to(dtype)
    lengths = int32([80, 14], device)
    pages = [x.view(12, 16, 2, head_dim) for x in caches]
    out, lse = flash_attn_with_kvcache(
        q,
        *(pages if paged else caches),
        k,
        v,
        cos,
        sin,
        lengths,
        block_table=int32(range(12), device).view(2, 6) if paged else None,
        rotary_interleaved=interleaved,
        return_softmax_lse=True,
        **options,
    )

    turns = torch.complex(cos.float(), sin.float())
    positions = lengths[:, None] + torch.arange(5, device=device)
    k = rotated(k, turns, positions[:, :3], interleaved)
    q = rotated(q, turns, positions if options else positions[:, :1], interleaved)
    for index, start in enumerate(lengths.tolist()):
        torch.testing.assert_close(caches[0][index, start : start + 3], k[index])
        assert torch.equal(caches[1][index, start : start + 3], v[index])
        inputs = [q[index, None], *(x[index, None, : start + 3] for x in caches)]
        assert_forward(out[index, None], lse[index, None], partial(attention, **options), inputs)
