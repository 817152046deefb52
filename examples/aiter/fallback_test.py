"""Which back end serves a call under each receipt, and that its gradients are right."""

import subprocess

import numpy as np
import pytest

HEADS = 2


def attention(q, k, v, causal):
    logits = q @ k.swapaxes(1, 2) / np.sqrt(q.shape[2])
    if causal:
        logits = np.where(np.tri(q.shape[1], dtype=bool), logits, -np.inf)
    lse = np.log(np.exp(logits).sum(2))
    return np.exp(logits - lse[..., None]) @ v, lse


def call(receipt, length, head_dim, causal=False):
    *qkv, d_out = np.random.default_rng(0).normal(size=(4, HEADS, length, head_dim))
    out, lse = attention(*qkv, causal)
    run = subprocess.run(
        [f"aiter/probe_{receipt}", *map(str, [HEADS, length, head_dim, int(causal)])],
        input=b"".join(array.astype(np.float32).tobytes() for array in [*qkv, out, d_out, lse]),
        capture_output=True,
    )
    return run, np.stack(qkv), d_out


def slopes(qkv, d_out, causal):
    """The gradients by complex-step differentiation, which shares no formula with the kernels."""
    result = np.empty_like(qkv)
    for index in np.ndindex(qkv.shape):
        moved = qkv.astype(complex)
        moved[index] += 1e-20j
        result[index] = (attention(*moved, causal)[0] * d_out).sum().imag / 1e-20
    return result


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    ("receipt", "length", "head_dim", "backend"),
    [
        (1, 8, 64, "general"),
        (2, 8, 64, "tiled"),
        (3, 8, 64, "tiled"),
        pytest.param(3, 7, 64, "general", id="tiled declines the length"),
        pytest.param(3, 8, 32, "general", id="tiled lacks the head_dim"),
    ],
)
def test_who_serves(receipt, length, head_dim, backend, causal):
    run, qkv, d_out = call(receipt, length, head_dim, causal)
    assert (run.returncode, run.stderr.decode()) == (0, backend)
    gradients = np.frombuffer(run.stdout, np.float32).reshape(qkv.shape)
    np.testing.assert_allclose(gradients, slopes(qkv, d_out, causal), atol=1e-5)


def test_receipt_2_has_nothing_to_fall_back_on():
    run, *_ = call(2, 7, 64)
    assert run.returncode == 1
    assert "Back end tiled declined the call." in run.stderr.decode()


def test_a_head_dim_that_no_back_end_has():
    run, *_ = call(3, 8, 48)
    assert run.returncode == 1
    assert "served causal=false head_dim=48" in run.stderr.decode()
