"""Runs each of the three functions and compares it with the reference."""

from functools import partial

from torch_reference import (
    assert_forward,
    assert_matches,
    attention,
    bounds,
    int32,
    random_qkv,
    sequence_options,
    torch,
    varlen_attention,
)

from flash_kernels import flash_attn_func, flash_attn_varlen_func, flash_attn_with_kvcache

# Each option alone, and all together. with_tensors() turns a shape into random numbers.
OPTIONS = {
    "plain": {},
    "causal": {"causal": True},
    "window": {"window_size": (37, 11)},
    "left_window": {"window_size": (70, -1)},
    "right_window": {"window_size": (-1, 5)},
    "causal_window": {"causal": True, "window_size": (100, 50)},
    "softcap": {"softcap": 2.0},
    "alibi": {"alibi_slopes": "heads"},
    "negative_scale": {"softmax_scale": -0.2, "causal": True},
    "zero_scale": {"softmax_scale": 0.0, "causal": True},
    "sinks": {"sinks": "heads", "causal": True},
    "chunks": {"attention_chunk": 48},
    "causal_chunks": {"attention_chunk": 131, "causal": True},
    "all": {
        "causal": True,
        "window_size": (90, 0),
        "softcap": 5.0,
        "alibi_slopes": "batch, heads",
        "sinks": "batch, heads",
        "attention_chunk": 150,
    },
}


def with_tensors(options, batch, heads, device):
    shapes = {"heads": (heads,), "batch, heads": (batch, heads)}
    return options | {
        name: largest * torch.rand(shapes[options[name]], device=device)
        for name, largest in {"alibi_slopes": 0.2, "sinks": 6}.items()
        if name in options
    }


def check_dense(q, k, v, deterministic=False, **options):
    options = with_tensors(options, q.shape[0], q.shape[2], q.device)
    ours = partial(flash_attn_func, deterministic=deterministic, return_attn_probs=True, **options)
    assert_matches(ours, partial(attention, **options), [q, k, v])


def check_varlen(device, q_lengths, k_lengths, shape=None, deterministic=False, **options):
    inputs = [x[0] for x in random_qkv(device, 1, sum(q_lengths), sum(k_lengths), **shape or {})]
    options = with_tensors(options, len(q_lengths), inputs[0].shape[1], device)
    ours = partial(
        flash_attn_varlen_func,
        cu_seqlens_q=int32(bounds(q_lengths), device),
        cu_seqlens_k=int32(bounds(k_lengths), device),
        max_seqlen_q=max(q_lengths),
        max_seqlen_k=max(k_lengths),
        deterministic=deterministic,
        return_attn_probs=True,
        **options,
    )
    reference = partial(varlen_attention, q_lengths=q_lengths, k_lengths=k_lengths, **options)
    assert_matches(ours, reference, inputs)


def check_kvcache(
    device, queries, lengths, new=0, entries=None, leftpad=None, num_splits=0, shape=None, **options
):
    """Every cache slot that is not in use holds NaN, and must keep it."""
    batch, shape = len(lengths), shape or {}
    q, k, v = random_qkv(device, batch, queries, new, **shape)
    _, *caches = random_qkv(device, batch + 2, 0, max(lengths) + new + 9, **shape)
    options = with_tensors(options, batch, q.shape[2], device)
    spans = list(zip(entries or range(batch), leftpad or [0] * batch, lengths, strict=True))

    unused = torch.ones(caches[0].shape[:2], dtype=torch.bool, device=device)
    for entry, start, end in spans:
        unused[entry, start:end] = False
    expected = []
    for cache, appended in zip(caches, (k, v), strict=True):
        cache[unused] = torch.nan
        expected.append(cache.clone())
        for index, (entry, _, end) in enumerate(spans):
            expected[-1][entry, end : end + new] = appended[index]

    out, lse = flash_attn_with_kvcache(
        q,
        *caches,
        *((k, v) if new else ()),
        cache_seqlens=int32(lengths, device),
        cache_batch_idx=entries and int32(entries, device),
        cache_leftpad=leftpad and int32(leftpad, device),
        num_splits=num_splits,
        return_softmax_lse=True,
        **options,
    )

    def reference(q, *caches):
        results = [
            attention(
                q[index, None],
                *(cache[entry, None, start : end + new] for cache in caches),
                **sequence_options(options, index),
            )
            for index, (entry, start, end) in enumerate(spans)
        ]
        return [torch.cat(parts) for parts in zip(*results, strict=True)]

    torch.testing.assert_close(caches, expected, atol=0, rtol=0, equal_nan=True)
    assert_forward(out, lse, reference, [q, *expected])
