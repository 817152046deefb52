"""What the released functions must return, written from the manual in float64."""

import numpy as np


def attention(
    q, k, v, softmax_scale=None, causal=False, window_size=(-1, -1), softcap=0.0, alibi_slopes=None
):
    """Returns (out, lse) for one sequence. The inputs are (rows, heads, head_dim)."""
    q, k, v = (np.asarray(x, float) for x in (q, k, v))
    k, v = (x.repeat(q.shape[1] // x.shape[1], axis=1) for x in (k, v))
    scale = q.shape[2] ** -0.5 if softmax_scale is None else softmax_scale
    logits = np.einsum("qhd,khd->hqk", q, k) * scale
    if softcap:
        logits = softcap * np.tanh(logits / softcap)
    offset = np.arange(len(k)) - (np.arange(len(q))[:, None] + len(k) - len(q))
    if alibi_slopes is not None:
        logits = logits - np.asarray(alibi_slopes)[:, None, None] * abs(offset)
    left, right = window_size[0], 0 if causal else window_size[1]
    visible = ((left < 0) | (offset >= -left)) & ((right < 0) | (offset <= right))
    weights = np.exp(logits) * visible
    total = weights.sum(-1, keepdims=True)
    with np.errstate(divide="ignore"):
        lse = np.log(total[..., 0])
    return np.einsum("hqk,khd->qhd", weights / np.where(total, total, 1), v), lse


def padded(q, k, v, **options):
    """The same for a batch, or for lists of sequences."""
    results = [attention(*inputs, **options) for inputs in zip(q, k, v, strict=True)]
    return tuple(map(np.stack, zip(*results, strict=True)))


def packed(q, k, v, q_bounds, k_bounds, **options):
    """The same for sequences that lie end to end."""
    parts = [np.split(x, at[1:-1]) for x, at in ((q, q_bounds), (k, k_bounds), (v, k_bounds))]
    outs, lses = zip(*(attention(*x, **options) for x in zip(*parts, strict=True)), strict=True)
    return np.concatenate(outs), np.concatenate(lses, axis=1)


def assert_close(actual, expected, tolerance=4e-3):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(np.asarray(actual, float), expected, rtol=tolerance, atol=tolerance)
