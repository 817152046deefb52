"""Logits far outside the range of an exponential, and NaN."""

from functools import partial

import pytest
from torch_checks import check_dense
from torch_reference import DTYPES, assert_forward, attention, gradients, random_qkv, torch

from flash_kernels import flash_attn_func, flash_attn_with_kvcache


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
def test_large_logits(device, dtype, causal):
    q, k, v = random_qkv(device, 2, 200, 300, dtype=dtype)
    check_dense(8 * q, 8 * k, v, causal=causal)


@pytest.mark.parametrize("slope", [-0.3, 0.05, 0.3])
@pytest.mark.parametrize("dtype", DTYPES)
def test_logits_that_drift_along_the_keys(device, dtype, slope):
    """The running maximum moves in every tile, in some of them, or only in the first."""
    q, k, v = random_qkv(device, 1, 140, 900, dtype=dtype)
    q[..., 0] = 8
    k[..., 0] = slope * torch.arange(900, device=device)[:, None]
    out, lse, _ = flash_attn_func(q, k, v, return_attn_probs=True)
    assert_forward(out, lse, attention, [q, k, v])


@pytest.mark.parametrize("size", [1e2, 1e4])
@pytest.mark.parametrize("queries", [2, 200])
@pytest.mark.parametrize("dtype", DTYPES)
def test_huge_logits_select_one_value(device, dtype, queries, size):
    _, k, v = random_qkv(device, 2, 0, 700, kv_heads=4, head_dim=128, dtype=dtype)
    k = size * k.sign()
    chosen = torch.randperm(700, device=device)[:queries]
    q = k[:, chosen]
    assert torch.equal(flash_attn_func(q, k, v), v[:, chosen])
    assert torch.equal(flash_attn_with_kvcache(q, k, v, num_splits=3), v[:, chosen])
    run = partial(flash_attn_func, return_attn_probs=True)
    assert all(x.isfinite().all() for x in gradients(run, [q, k, v], torch.randn_like(q)))


@pytest.mark.parametrize("queries", [2, 200])
def test_hugely_negative_logits_still_average(device, queries):
    q, k, v = random_qkv(device, 1, queries, 40, kv_heads=4)
    out = flash_attn_func(torch.full_like(q, 60000), torch.full_like(k, -60000), v)
    torch.testing.assert_close(out, v.mean(dim=1, keepdim=True).expand_as(q), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("logit", [-1.5e6, 1.5e6, -3e10])
@pytest.mark.parametrize("queries", [1, 100])
def test_splits_lose_nothing_when_every_logit_is_huge(device, queries, logit):
    """The last split has fewer keys than the others."""
    q, k, v = random_qkv(device, 1, queries, 700, kv_heads=4)
    v += torch.linspace(-2, 2, 700, device=device)[:, None, None]
    q, k = torch.ones_like(q), torch.ones_like(k)
    out = flash_attn_with_kvcache(q, k, v, softmax_scale=logit / 64, num_splits=4)
    torch.testing.assert_close(out, v.mean(dim=1, keepdim=True).expand_as(q), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("queries", [1, 200])
def test_an_infinite_sink_takes_every_weight(device, queries):
    q, k, v = random_qkv(device, 1, queries, 700)
    sinks = torch.full((4,), torch.inf, device=device)
    assert not flash_attn_with_kvcache(q, k, v, sinks=sinks, num_splits=3).any()
    leaves = [x.requires_grad_() for x in (q, k, v, sinks)]
    out = flash_attn_func(q, k, v, sinks=sinks)
    assert not any(x.any() for x in (out, *torch.autograd.grad(out.sum(), leaves)))


@pytest.mark.parametrize("num_splits", [1, 4])
@pytest.mark.parametrize("queries", [2, 200])
def test_nan_in_a_query_reaches_its_row_alone(device, queries, num_splits):
    q, k, v = random_qkv(device, 1, queries, 300)
    q[0, 1, 2, 5] = torch.nan
    out = flash_attn_with_kvcache(q, k, v, num_splits=num_splits)
    assert torch.equal(out.isnan(), q.isnan().any(dim=-1, keepdim=True).expand_as(q))
