"""The three attention functions. docs/attention.md describes the options that they share."""

import numbers
from typing import Any

from flash_kernels import _attention_calls
from flash_kernels._arrays import Array, check_array, empty, is_torch, with_dense_rows
from flash_kernels._attention_options import Options


def flash_attn_func(
    q: Array,
    k: Array,
    v: Array,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Array | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> Any:
    """Attention over a batch of sequences of one length, with autograd.

    Args:
        q: (batch, seqlen_q, heads, head_dim), float16 or bfloat16.
        k: (batch, seqlen_k, kv_heads, head_dim), where kv_heads divides heads.
        v: Like k.
        dropout_p: Must be 0.
        softmax_scale: Multiplies the dot products. The default is 1 / sqrt(head_dim).
        causal: Hides the keys after a query's diagonal, i + seqlen_k - seqlen_q.
        window_size: How many keys a query sees (before, after) its diagonal. -1 is no bound.
        softcap: If positive, a scaled dot product x becomes softcap * tanh(x / softcap).
        alibi_slopes: (heads,) or (batch, heads), float32. Subtracts the slope times the distance
            from the diagonal.
        deterministic: Makes the gradients bit-identical from run to run.
        return_attn_probs: Also returns the log-sum-exp of each query's logits.

    Returns:
        out, shaped like q. With return_attn_probs, (out, lse, an empty array), where lse is
        (batch, heads, seqlen_q), float32.
    """
    _check_inputs(q, k, v, dropout_p)
    left, right = _window(window_size)
    options = Options(
        softmax_scale=softmax_scale,
        causal=bool(causal),
        window_left=left,
        window_right=right,
        softcap=softcap,
        alibi_slopes=_slopes(alibi_slopes),
        deterministic=bool(deterministic),
    )
    out, lse = _backend(q).forward(q, k, v, options, return_attn_probs)
    return (out, lse, empty(q, (0,))) if return_attn_probs else out


def flash_attn_varlen_func(
    q: Array,
    k: Array,
    v: Array,
    cu_seqlens_q: Array,
    cu_seqlens_k: Array,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Array | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    block_table: Array | None = None,
    *,
    k_descale: Array | None = None,
    v_descale: Array | None = None,
) -> Any:
    """Attention over sequences packed end to end, with autograd.

    Args:
        q: (total_q, heads, head_dim).
        k: (total_k, kv_heads, head_dim).
        v: Like k.
        cu_seqlens_q: (batch + 1,), int32. Sequence i is rows [i] to [i + 1] of q.
        cu_seqlens_k: The same for k and v.
        max_seqlen_q: At least the longest sequence of q.
        max_seqlen_k: At least the longest sequence of k.
        block_table: Makes k and v a paged cache, as in `flash_attn_with_kvcache`. cu_seqlens_k
            then gives only the lengths, and there are no gradients.
        k_descale: As in `flash_attn_with_kvcache`.
        v_descale: Likewise.

    The other arguments and the result are those of `flash_attn_func`, but lse is (heads, total_q).
    """
    _check_inputs(q, k, v, dropout_p)
    check_array("cu_seqlens_q", cu_seqlens_q)
    check_array("cu_seqlens_k", cu_seqlens_k)
    for name, length in ("max_seqlen_q", max_seqlen_q), ("max_seqlen_k", max_seqlen_k):
        if is_torch(length):
            raise TypeError(f"{name} is a tensor; expected an int, which needs no synchronisation")
    left, right = _window(window_size)
    options = Options(
        softmax_scale=softmax_scale,
        causal=bool(causal),
        window_left=left,
        window_right=right,
        softcap=softcap,
        alibi_slopes=_slopes(alibi_slopes),
        cu_seqlens_q=with_dense_rows(cu_seqlens_q),
        cu_seqlens_k=with_dense_rows(cu_seqlens_k),
        max_seqlen_q=max_seqlen_q,
        max_seqlen_k=max_seqlen_k,
        deterministic=bool(deterministic),
        block_table=_optional_array("block_table", block_table),
        k_descale=_descale("k_descale", k_descale, block_table),
        v_descale=_descale("v_descale", v_descale, block_table),
    )
    if block_table is None:
        out, lse = _backend(q).forward(q, k, v, options, return_attn_probs)
    else:
        out, lse = _backend(q).forward_kvcache(q, k, v, None, None, options, return_attn_probs)
    return (out, lse, empty(q, (0,))) if return_attn_probs else out


def flash_attn_with_kvcache(
    q: Array,
    k_cache: Array,
    v_cache: Array,
    k: Array | None = None,
    v: Array | None = None,
    rotary_cos: Array | None = None,
    rotary_sin: Array | None = None,
    cache_seqlens: int | Array | None = None,
    cache_batch_idx: Array | None = None,
    cache_leftpad: Array | None = None,
    block_table: Array | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    rotary_interleaved: bool = True,
    alibi_slopes: Array | None = None,
    num_splits: int = 0,
    return_softmax_lse: bool = False,
    *,
    k_descale: Array | None = None,
    v_descale: Array | None = None,
) -> Any:
    """Appends k and v to a cache in place, if they are given, then attends to it. No gradients.

    Args:
        q: (batch, seqlen_q, heads, head_dim).
        k_cache: (cache_batch, capacity, kv_heads, head_dim).
        v_cache: Like k_cache.
        k: (batch, seqlen_new, kv_heads, head_dim), written from row cache_seqlens on.
        v: Like k.
        rotary_cos: Must be None.
        rotary_sin: Must be None.
        cache_seqlens: An int, or (batch,), int32: the rows in use before this call. It is not
            updated. The default is the whole capacity.
        cache_batch_idx: (batch,), int32: each sequence's entry in the cache. The default is its own
            index.
        cache_leftpad: (batch,), int32: rows at the start of each entry to skip.
        block_table: (batch, pages of a sequence), int32: the pages that hold each sequence. The
            caches are then (pages, page_size, kv_heads, head_dim), and may hold 8-bit floats. See
            docs/paged.md.
        rotary_interleaved: Only describes rotary_cos and rotary_sin.
        num_splits: How many blocks share a sequence's keys, up to 128. 0 is automatic.
        return_softmax_lse: Returns (out, lse), where lse is (batch, heads, seqlen_q), float32.
        k_descale: (), (1,) or (kv_heads,), float32: what 8-bit keys are multiplied by.
        v_descale: The same for the values.

    The other arguments are those of `flash_attn_func`.
    """
    _refuse("rotary_cos", rotary_cos)
    _refuse("rotary_sin", rotary_sin)
    if block_table is not None:
        check_array("block_table", block_table)
        _refuse("cache_batch_idx with a block_table", cache_batch_idx)
        _refuse("cache_leftpad with a block_table", cache_leftpad)
    check_array("q", q)
    check_array("k_cache", k_cache)
    check_array("v_cache", v_cache)
    if cache_seqlens is not None and not is_torch(cache_seqlens):
        cache_seqlens = _spread_length(cache_seqlens, q, k_cache, k, block_table)
    left, right = _window(window_size)
    options = Options(
        softmax_scale=softmax_scale,
        causal=bool(causal),
        window_left=left,
        window_right=right,
        softcap=softcap,
        alibi_slopes=_slopes(alibi_slopes),
        cache_seqlens=_optional_array("cache_seqlens", cache_seqlens),
        cache_batch_idx=_optional_array("cache_batch_idx", cache_batch_idx),
        cache_leftpad=_optional_array("cache_leftpad", cache_leftpad),
        num_splits=num_splits,
        block_table=with_dense_rows(block_table),
        k_descale=_descale("k_descale", k_descale, block_table),
        v_descale=_descale("v_descale", v_descale, block_table),
    )
    k, v = _optional_array("k", k), _optional_array("v", v)
    out, lse = _backend(q).forward_kvcache(q, k_cache, v_cache, k, v, options, return_softmax_lse)
    return (out, lse) if return_softmax_lse else out


def _check_inputs(q: Array, k: Array, v: Array, dropout_p: float) -> None:
    if dropout_p != 0:
        raise NotImplementedError(f"dropout_p is {dropout_p}; only 0 is supported")
    check_array("q", q)
    check_array("k", k)
    check_array("v", v)


def _backend(q: Array) -> Any:
    if not is_torch(q):
        return _attention_calls
    import flash_kernels._attention_ops as ops

    return ops


def _refuse(name: str, value: object) -> None:
    if value is not None:
        raise NotImplementedError(f"{name} is not supported; it must be None")


def _optional_array(name: str, array: Array | None) -> Array | None:
    if array is None:
        return None
    check_array(name, array)
    return with_dense_rows(array)


def _window(window_size: tuple[int, int]) -> tuple[int, int]:
    if len(window_size) != 2:
        raise ValueError(f"window_size is {window_size}; expected (left, right)")
    return window_size


def _slopes(alibi_slopes: Array | None) -> Array | None:
    if alibi_slopes is None:
        return None
    if getattr(alibi_slopes, "requires_grad", False):
        raise NotImplementedError("alibi_slopes gets no gradient; pass alibi_slopes.detach()")
    return _optional_array("alibi_slopes", alibi_slopes)


def _descale(name: str, factors: Array | None, block_table: Array | None) -> Array | None:
    if factors is None:
        return None
    if block_table is None:
        _refuse(f"{name} without a block_table", factors)
    return _optional_array(name, factors)


def _spread_length(
    length: Any, q: Array, k_cache: Array, k: Array | None, block_table: Array | None
) -> Array:
    """Turns one length into an array of them, after the check that an array cannot have."""
    if not isinstance(length, numbers.Integral):
        return length
    # A wrong rank is left to the extension to report.
    pages = 1 if block_table is None else sum(block_table.shape[1:2])
    room = pages * sum(k_cache.shape[1:2]) - (0 if k is None else sum(k.shape[1:2]))
    if k_cache.ndim == 4 and not 0 <= int(length) <= room:
        raise ValueError(f"cache_seqlens is {length}; expected 0 to {room}, to fit k_cache")
    lengths = empty(q, q.shape[:1], "int32")
    lengths[...] = length
    return lengths
