"""Attention on JAX arrays, through the package jax-tvm-ffi. It works under jit, grad and vmap."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy

from flash_kernels._attention_arguments import window
from flash_kernels._attention_options import Options
from flash_kernels._extensions import extension
from flash_kernels._runtime.jax_arrays import (
    check_jax_array,
    on_whole_arrays,
    register_target,
    varying_like,
)

__all__ = ["flash_attn_func"]

_NUMBERS: dict[type, Any] = {bool: numpy.bool_, int: numpy.int64, float: numpy.float64}

# By the name of their option. Each has the batch as its first dimension.
Arrays = dict[str, jax.Array]


def flash_attn_func(
    q: jax.Array,
    k: jax.Array,
    v: jax.Array,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: jax.Array | None = None,
    deterministic: bool = False,
    *,
    dropout_key: jax.Array | None = None,
    sinks: jax.Array | None = None,
    attention_chunk: int = 0,
    seqused_q: jax.Array | None = None,
    seqused_k: jax.Array | None = None,
    batch_invariant: bool = False,
    return_softmax_lse: bool = False,
) -> Any:
    """`flash_kernels.flash_attn_func` for JAX. Under jit, all but the arrays must be static.

    Args:
        dropout_key: A key of jax.random, which a dropout_p above 0 needs.
        return_softmax_lse: Returns (out, lse) in place of out.
    """
    _check_inputs(q, k, v)
    batch, _, heads, head_dim = q.shape
    left, right = window(window_size)
    scalars = Options(
        softmax_scale=head_dim**-0.5 if softmax_scale is None else float(softmax_scale),
        causal=bool(causal),
        window_left=left,
        window_right=right,
        softcap=max(float(softcap), 0.0),
        deterministic=bool(deterministic),
        dropout_p=float(dropout_p),
        attention_chunk=operator.index(attention_chunk),
        batch_invariant=bool(batch_invariant),
    )
    arrays = {}
    for name, array, dtype, shapes in (
        ("alibi_slopes", alibi_slopes, "float32", [(heads,), (batch, heads)]),
        ("sinks", sinks, "float32", [(heads,), (batch, heads)]),
        ("seqused_q", seqused_q, "int32", [(batch,)]),
        ("seqused_k", seqused_k, "int32", [(batch,)]),
    ):
        if array is None:
            continue
        check_jax_array(name, array)
        if array.dtype != dtype or array.shape not in shapes:
            expected = f"{dtype} of shape {' or '.join(map(str, shapes))}"
            raise ValueError(f"{name} is {array.dtype} of shape {array.shape}; expected {expected}")
        arrays[name] = jnp.broadcast_to(array, shapes[-1])
    if dropout_p != 0:
        if dropout_key is None:
            raise ValueError(f"dropout_key is missing; a dropout_p of {dropout_p} needs it")
        bits = jax.random.bits(dropout_key, (batch, 2), jnp.uint32)
        arrays["dropout_seeds"] = jax.lax.bitcast_convert_type(bits, jnp.int32)

    out, lse = _compiled(scalars, _padded(q), _padded(k), _padded(v), arrays)
    out = out[..., : v.shape[-1]]
    return (out, lse) if return_softmax_lse else out


def _check_inputs(q: jax.Array, k: jax.Array, v: jax.Array) -> None:
    """What tracing depends on. The extension checks the rest when the call runs."""
    for name, array in ("q", q), ("k", k), ("v", v):
        check_jax_array(name, array)
        if array.dtype not in (jnp.float16, jnp.bfloat16):
            raise ValueError(f"{name} has dtype {array.dtype}; expected float16 or bfloat16")
        if array.ndim != 4 or array.shape[0] != q.shape[0]:
            raise ValueError(
                f"{name} has shape {array.shape}; expected (batch, seqlen, heads, head_dim), "
                "with the batch of q"
            )
    if k.shape[-1] != q.shape[-1]:
        raise ValueError(f"k has shape {k.shape}; expected {q.shape[-1]} columns, like q")


def _padded(array: jax.Array) -> jax.Array:
    extra = -array.shape[-1] % 8
    return jnp.pad(array, [(0, 0)] * 3 + [(0, extra)]) if extra else array


@functools.cache
def _target(function: str, attributes: tuple[str, ...]) -> str:
    body = getattr(extension("_attention"), f"{function}_for_xla")
    return register_target(f"flash_kernels.{function}", body, attributes)  # type: ignore[no-any-return]


def _call(function: str, arguments: Sequence[Any]) -> Any:
    """Calls the extension. Each ShapeDtypeStruct among the arguments stands for a result."""

    def places_of(kind: Any) -> list[int]:
        return [i for i, argument in enumerate(arguments) if isinstance(argument, kind)]

    scalars, results = places_of(int | float), places_of(jax.ShapeDtypeStruct)
    inputs = places_of(jax.Array)
    places = numpy.zeros(len(arguments), numpy.int64)
    places[scalars + inputs + results] = 1 + numpy.arange(len(scalars + inputs + results))
    attributes = {"places": places} | {
        f"scalar{n}": _NUMBERS[type(arguments[i])](arguments[i]) for n, i in enumerate(scalars)
    }
    call = jax.ffi.ffi_call(_target(function, tuple(attributes)), [arguments[i] for i in results])
    arrays = [arguments[i] for i in inputs]
    return tuple(varying_like(arrays, call(*arrays, **attributes)))


def _batched(function: Callable[..., Any]) -> Any:
    """Under vmap, the samples become one larger batch."""
    mapped = jax.custom_batching.custom_vmap(function)

    @mapped.def_vmap
    def rule(samples: int, is_mapped: Any, *arguments: Any) -> Any:
        def fold(array: jax.Array, has_samples: bool) -> jax.Array:
            stacked = array if has_samples else jnp.broadcast_to(array, (samples, *array.shape))
            return jax.lax.collapse(stacked, 0, 2)

        results = mapped(*jax.tree.map(fold, list(arguments), is_mapped))
        unfolded = tuple(x.reshape(samples, x.shape[0] // samples, *x.shape[1:]) for x in results)
        return unfolded, (True,) * len(results)

    return mapped


def _like(array: jax.Array) -> Any:
    return jax.ShapeDtypeStruct(array.shape, array.dtype)


def _attend(scalars: Options, q: jax.Array, k: jax.Array, v: jax.Array, arrays: Arrays) -> Any:
    @_batched
    def run(q: jax.Array, k: jax.Array, v: jax.Array, arrays: Any) -> Any:
        batch, queries, heads, _ = q.shape
        out = jax.ShapeDtypeStruct((batch, queries, heads, v.shape[-1]), q.dtype)
        lse = jax.ShapeDtypeStruct((batch, heads, queries), jnp.float32)
        return _call("forward", [q, k, v, out, lse, *scalars._replace(**arrays)])

    return run(q, k, v, arrays)


def _attend_and_save(scalars: Options, *primals: Any) -> Any:
    slopes = primals[-1].get("alibi_slopes")
    # Only the structure of what is saved stays static.
    learns_slopes = () if slopes is not None and slopes.perturbed else None
    inputs = jax.custom_derivatives.custom_vjp_primal_tree_values(primals)
    results = _attend(scalars, *inputs)
    return results, (learns_slopes, *inputs, *results)


def _differentiate(scalars: Options, residuals: Any, cotangents: Any) -> Any:
    learns_slopes, *saved = residuals
    scalars = scalars._replace(slope_gradient=learns_slopes is not None)
    wanted = {"sinks": "sinks" in saved[3], "alibi_slopes": scalars.slope_gradient}

    @_batched
    def run(q: Any, k: Any, v: Any, arrays: Any, *results_and_cotangents: Any) -> Any:
        by_head = (_like(arrays[name]) if wanted[name] else None for name in wanted)
        gradients = *map(_like, (q, k, v)), *by_head
        options = scalars._replace(**arrays)
        return _call("backward", [q, k, v, *results_and_cotangents, *gradients, *options])

    concrete = [
        jnp.zeros(x.shape, x.dtype) if isinstance(x, jax.custom_derivatives.SymbolicZero) else x
        for x in cotangents
    ]
    dq, dk, dv, *by_head = run(*saved, *varying_like(saved, concrete))
    found = dict(zip(filter(wanted.get, wanted), by_head, strict=True))
    return dq, dk, dv, {name: found.get(name) for name in saved[3]}


_differentiable = jax.custom_vjp(_attend, nondiff_argnums=(0,))
_differentiable.defvjp(_attend_and_save, _differentiate, symbolic_zeros=True)


@functools.partial(jax.jit, static_argnums=0)
def _compiled(scalars: Options, *arrays: Any) -> Any:
    return on_whole_arrays(functools.partial(_differentiable, scalars), *arrays)
