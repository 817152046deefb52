"""Ops as XLA custom calls, through the package jax-tvm-ffi."""

import functools
import numbers
from collections.abc import Sequence
from typing import Any

import jax
import numpy

from .jax_arrays import (
    PLATFORMS,
    check_jax_array,
    on_whole_arrays,
    register_target,
    varying_like,
)
from .op import Op

_NUMBERS = {"bool": numpy.bool_, "int": numpy.int64, "float": numpy.float64}


def _empty(like: Any, shape: Sequence[int], dtype: str | None) -> Any:
    return jax.ShapeDtypeStruct(shape, dtype or like.dtype)


def _attribute(kind: str, value: Any) -> Any:
    # jax-tvm-ffi keeps an array alive for the whole call, which it does not promise for a string.
    return _NUMBERS[kind](value) if kind in _NUMBERS else numpy.frombuffer(value.encode(), "uint8")


@functools.cache
def _target(op: Op, attributes: tuple[str, ...]) -> str:
    return register_target(f"{op.namespace}.{op.name}", op.run_for_xla, attributes)


def _launch(op: Op, arguments: Sequence[Any]) -> list[Any]:
    """Returns the results, and then the new value of each mutable tensor."""
    op.check(arguments)
    results = op.allocate(_empty, *arguments)
    given = [i for i in op.tensors if arguments[i] is not None]
    mutated = [i for i in op.mutated if i in given]
    absent = sum(1 << place for place, i in enumerate(op.order) if arguments[i] is None)
    attributes = {"absent": numpy.int64(absent)} | {
        f"arg_{op.parameters[i].name}": _attribute(op.parameters[i].kind, arguments[i])
        for i in op.scalars
        if arguments[i] is not None
    }
    outputs = jax.ffi.ffi_call(
        _target(op, tuple(attributes)),
        [*results, *(_empty(arguments[i], arguments[i].shape, None) for i in mutated)],
        input_output_aliases={given.index(i): len(results) + n for n, i in enumerate(mutated)},
        vmap_method="sequential",
    )(*(arguments[i] for i in given), **attributes)
    outputs = varying_like([arguments[i] for i in given], outputs)
    updated = dict(zip(mutated, outputs[len(results) :], strict=True))
    return [*outputs[: len(results)], *map(updated.get, op.mutated)]


def _concrete(value: Any) -> Any:
    is_zero = isinstance(value, jax.custom_derivatives.SymbolicZero)
    return jax.numpy.zeros(value.shape, value.dtype) if is_zero else value


def _launch_with_gradient(op: Op, arguments: Sequence[Any]) -> Any:
    backward = op.backward
    assert backward
    names = [op.parameters[i].name for i in op.tensors]
    scalars = {op.parameters[i].name: arguments[i] for i in op.scalars}
    dtypes = [None if arguments[i] is None else arguments[i].dtype for i in op.tensors]

    def plain(*tensors: Any) -> list[Any]:
        known = scalars | dict(zip(names, tensors, strict=True))
        return _launch(op, [known[each.name] for each in op.parameters])

    def forward(*primals: Any) -> tuple[list[Any], dict[str, Any]]:
        for i, name, primal in zip(op.tensors, names, primals, strict=True):
            if primal is not None and primal.perturbed and f"grad_{name}" not in backward.results:
                raise op.no_gradient(i)
        tensors = [None if primal is None else primal.value for primal in primals]
        results = plain(*tensors)
        known = dict(zip([*names, *op.results], [*tensors, *results], strict=True))
        return results, {p.name: known[p.name] for p in backward.parameters if p.name in known}

    def reverse(saved: dict[str, Any], cotangents: list[Any]) -> tuple[Any, ...]:
        gradients = dict(zip((f"grad_{name}" for name in op.results), cotangents, strict=True))
        taken = map(_concrete, op.backward_arguments(scalars | saved | gradients).values())
        results = op.unpack(_compiled(backward)(*taken))
        found = dict(zip(backward.results, results, strict=True))
        return tuple(
            found[f"grad_{name}"].astype(dtype)
            if dtype is not None and f"grad_{name}" in found
            else None
            for name, dtype in zip(names, dtypes, strict=True)
        )

    function = jax.custom_vjp(plain)
    function.defvjp(forward, reverse, symbolic_zeros=True)
    return function(*(arguments[i] for i in op.tensors))


@functools.cache
def _compiled(op: Op) -> Any:
    def function(_spelled: str, *arguments: Any) -> Any:
        def launch(*tensors: Any) -> Any:
            known = dict(enumerate(arguments)) | dict(zip(op.tensors, tensors, strict=True))
            return (_launch_with_gradient if op.backward else _launch)(op, list(known.values()))

        return op.pack(on_whole_arrays(launch, *(arguments[i] for i in op.tensors)))

    function.__name__ = op.name
    compiled = jax.jit(function, static_argnums=[0, *(i + 1 for i in op.scalars)])
    # jax.jit would take -0.0 for 0.0.
    return lambda *arguments: compiled(repr([arguments[i] for i in op.scalars]), *arguments)


def call(op: Op, arguments: Sequence[Any]) -> Any:
    op.expect_tensors(arguments, (jax.Array, numpy.ndarray), "JAX array")
    for i in op.scalars:
        if not isinstance(arguments[i], numbers.Real | str | None):
            name, kind = op.parameters[i][:2]
            raise TypeError(
                f"{name} is a {type(arguments[i]).__name__}; expected a Python {kind}, which under "
                "jax.jit is a static argument"
            )
    for name, array in op.named_tensors(arguments):
        check_jax_array(name, array)
        if isinstance(array, jax.Array) and not isinstance(array, jax.core.Tracer):
            platform = next(iter(array.devices())).platform
            if platform not in map(PLATFORMS.get, op.devices):
                raise ValueError(f"{name} is on {platform}; expected {' or '.join(op.devices)}")
    return _compiled(op)(*arguments)
