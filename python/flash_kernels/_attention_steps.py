"""What every attention function does around its call: padding, dropout's seeds and `out`."""

from typing import Any

from flash_kernels import _attention_calls
from flash_kernels._arrays import (
    Array,
    check_arrays,
    empty,
    is_torch,
    padded,
    random_int32,
    with_dense_rows,
)
from flash_kernels._attention_options import ARRAYS, Options, arrays_of


def backend(array: Array) -> Any:
    """The module whose functions take this kind of array."""
    if not is_torch(array):
        return _attention_calls
    import flash_kernels._attention_ops as ops

    return ops


def direct() -> Any:
    """For torch tensors only."""
    import flash_kernels._attention_direct as module

    return module


def checked(options: Options, required: dict[str, Array], **optional: Array) -> Options:
    """Checks every array of a call, and returns the options with rows that the kernels can read."""
    own = {name: getattr(options, name) for name in ARRAYS if getattr(options, name) is not None}
    given = {name: array for name, array in optional.items() if array is not None}
    check_arrays("attention", [*required.items(), *given.items(), *own.items()])
    dense: dict[str, Any] = {name: with_dense_rows(array) for name, array in own.items()}
    return options._replace(**dense) if dense else options


def with_seeds(q: Array, options: Options) -> Options:
    if options.dropout_p == 0 or options.dropout_seeds is not None:
        return options
    seeds = random_int32(q, (_attention_calls.batch_size(q, options), 2))
    return options._replace(dropout_seeds=seeds)


def attend(
    q: Array,
    k: Array,
    v: Array,
    options: Options,
    want_probs: bool,
    out: Array,
    want_weights: bool = True,
) -> Any:
    """Returns what `flash_attn_func` does."""
    only_out = out is None and not want_probs and options.dropout_p == 0 and is_torch(q)
    if only_out and options.block_table is not None:
        return attend_cache(q, k, v, None, None, options, False, None)[0]
    if (
        only_out
        and (result := direct().try_forward(q, k, v, options, arrays_of(options))) is not None
    ):
        return result
    options = checked(options, {"q": q, "k": k, "v": v}, out=out)
    if _attention_calls.is_paged(k, options):
        if options.dropout_p != 0:
            raise ValueError(
                f"dropout_p is {options.dropout_p}; expected 0 with a block_table or 8-bit keys"
            )
        out, lse = attend_cache(q, k, v, None, None, options, want_probs, out)
        return (out, lse, empty(out, (0,))) if want_probs else out

    options = with_seeds(q, options)
    if _needs_padding(q, k, v, 8):
        options, columns = _with_scale(q, options), v.shape[-1]
        q, k, v = padded(q, 8), padded(k, 8), padded(v, 8)
        result, lse = backend(q).forward(q, k, v, options, want_probs)
        result = result[..., :columns]
    else:
        result, lse = backend(q).forward(q, k, v, options, want_probs, out)
    out = _deliver(result, out)
    if not want_probs:
        return out
    has_weights = want_weights and options.dropout_p
    return out, lse, backend(q).weights(q, k, v, options) if has_weights else empty(q, (0,))


def attend_cache(
    q: Array,
    k_cache: Array,
    v_cache: Array,
    k: Array,
    v: Array,
    options: Options,
    want_lse: bool,
    out: Array,
) -> tuple[Array, Array]:
    if out is None and not want_lse and is_torch(q):
        result = direct().try_forward_kvcache(q, k_cache, v_cache, k, v, options)
        if result is not None:
            return result, None

    options = checked(options, {"q": q, "k_cache": k_cache, "v_cache": v_cache}, k=k, v=v, out=out)
    if k is not None:
        backend(q).check_appendable(k_cache=k_cache, v_cache=v_cache)
    forward = backend(q).forward_kvcache
    multiple = 16 if k_cache.dtype.itemsize == 1 else 8
    if not _needs_padding(q, k_cache, v_cache, multiple):
        result, lse = forward(q, k_cache, v_cache, k, v, options, want_lse, out)
        return _deliver(result, out), lse

    # As in flash-attn, this copies both caches whole.
    for name, new, cache in ("k", k, k_cache), ("v", v, v_cache):
        _check_columns(name, new, f"{name}_cache", cache)
    if options.rotary_cos is not None and 2 * sum(options.rotary_cos.shape[-1:]) > q.shape[-1]:
        raise ValueError(
            f"rotary_cos has {options.rotary_cos.shape[-1]} columns; expected at most "
            f"head_dim / 2, {q.shape[-1] // 2}"
        )
    wide: list[Array] = [
        None if x is None else padded(x, multiple) for x in (q, k_cache, v_cache, k, v)
    ]
    result, lse = forward(*wide, _with_scale(q, options), want_lse)
    if k is not None:
        k_cache[...] = wide[1][..., : k_cache.shape[-1]]
        v_cache[...] = wide[2][..., : v_cache.shape[-1]]
    return _deliver(result[..., : v_cache.shape[-1]], out), lse


def _needs_padding(q: Array, k: Array, v: Array, multiple: int) -> bool:
    if not (q.ndim and k.ndim and v.ndim):
        return False
    if q.shape[-1] % multiple == 0 and v.shape[-1] % multiple == 0:
        return False
    _check_columns("k", k, "q", q)
    return True


def _check_columns(name: str, array: Array, other_name: str, other: Array) -> None:
    """Padding would hide this mistake from the extension."""
    if array is not None and array.shape[-1:] != other.shape[-1:]:
        raise ValueError(
            f"{name} has shape {tuple(array.shape)}; expected {other.shape[-1]} columns, "
            f"like {other_name}"
        )


def _with_scale(q: Array, options: Options) -> Options:
    if options.softmax_scale is not None:
        return options
    return options._replace(softmax_scale=q.shape[-1] ** -0.5)


def _deliver(result: Array, out: Array) -> Array:
    if out is None or result is out:
        return result
    if (out.shape, out.dtype) != (result.shape, result.dtype):
        raise ValueError(
            f"out has shape {tuple(out.shape)} and dtype {out.dtype}; expected "
            f"{tuple(result.shape)} and {result.dtype}"
        )
    out[...] = result
    return out
