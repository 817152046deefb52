"""Ops as torch custom ops, with fake implementations and autograd."""

import functools
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch.autograd import forward_ad

from .dtypes import DLPACK

if TYPE_CHECKING:
    from .op import Op

# An eager call on these types may go straight to the kernel.
PLAIN = (torch.Tensor, torch.nn.Parameter)
DTYPES = {name: getattr(torch, name) for name in DLPACK if hasattr(torch, name)}

_TYPES = {"tensor": "Tensor", "int": "SymInt", "DType": "str"}

# Every other way of compiling has a dispatch mode.
_is_compiling = torch.compiler.is_dynamo_compiling
_dispatch_modes = torch._C._len_torch_dispatch_stack
_has_function_mode = torch._C._is_torch_function_mode_enabled
_has_transform = torch._C._are_functorch_transforms_active
_is_tracing = torch._C._is_tracing


def is_watched() -> Any:
    """Whether torch must see each call as an op, which costs more host time than a launch."""
    return (
        _is_compiling()
        or _dispatch_modes()
        or _has_function_mode()
        or _has_transform()
        or _is_tracing()
        or forward_ad._current_level >= 0
    )


def _empty(like: torch.Tensor, shape: Sequence[int], dtype: str | None) -> torch.Tensor:
    return like.new_empty(size=shape, dtype=DTYPES[dtype] if dtype else None)


def _schema(op: "Op") -> str:
    # torch 2.11 fails on a mutable argument that its dispatcher has dropped for having its default.
    required = [i for i, each in enumerate(op.parameters) if each.default is ... or each.mutable]
    parameters = []
    for i, each in enumerate(op.parameters):
        kind = _TYPES.get(each.kind, each.kind) + f"(a{i}!)" * each.mutable + "?" * each.optional
        default = json.dumps(each.default) if isinstance(each.default, str) else each.default
        parameters.append(f"{kind} {each.name}" + f"={default}" * (i > max(required)))
    results = ", ".join(["Tensor"] * len(op.results))
    return f"({', '.join(parameters)}) -> " + (results if len(op.results) == 1 else f"({results})")


def _completed(op: "Op", arguments: Sequence[Any]) -> list[Any]:
    """torch's dispatcher drops the last arguments if they have their defaults."""
    return [*arguments, *(each.default for each in op.parameters[len(arguments) :])]


def _save(op: "Op", ctx: Any, inputs: Sequence[Any], output: Any) -> None:
    assert op.backward
    results = dict(zip(op.results, op.unpack(output), strict=True))
    known = dict(zip((each.name for each in op.parameters), inputs, strict=True)) | results
    taken = op.backward_arguments(known)
    ctx.mark_non_differentiable(*(results[name] for name in results if f"grad_{name}" not in taken))
    ctx.names = [name for name in taken if isinstance(known.get(name), torch.Tensor)]
    ctx.others = {name: value for name, value in taken.items() if name not in ctx.names}
    ctx.save_for_backward(*(known[name] for name in ctx.names))


def _readable(gradient: torch.Tensor) -> torch.Tensor:
    """Autograd chooses the layout of a gradient, so one that a kernel cannot read is no error."""
    if gradient.is_contiguous() and gradient.storage_offset() == 0:
        return gradient
    return gradient.clone(memory_format=torch.contiguous_format)


def _differentiate(op: "Op", ctx: Any, *gradients: torch.Tensor) -> tuple[Any, ...]:
    assert op.backward
    arguments = ctx.others | dict(zip(ctx.names, ctx.saved_tensors, strict=True))
    for name, gradient in zip(op.results, gradients, strict=True):
        if f"grad_{name}" in arguments:
            arguments[f"grad_{name}"] = _readable(gradient)
    results = op.unpack(op.backward.function(**arguments))
    found = dict(zip(op.backward.results, results, strict=True))
    wanted = []
    for i, is_needed in enumerate(ctx.needs_input_grad):
        name = f"grad_{op.parameters[i].name}"
        if is_needed and name not in found:
            raise op.no_gradient(i)
        wanted.append(found[name] if is_needed else None)
    return tuple(wanted)


def register(op: "Op") -> Any:
    def real(*given: Any) -> Any:
        arguments = _completed(op, given)
        results = op.new_results(_empty, arguments)
        op.run(*[arguments[i] for i in op.order], *results)
        return op.pack(results)

    def fake(*given: Any) -> Any:
        return op.pack(op.new_results(_empty, _completed(op, given)))

    definition = torch.library.custom_op(
        f"{op.namespace}::{op.name}",
        real,
        mutates_args=[op.parameters[i].name for i in op.mutated],
        schema=_schema(op),
    )
    definition.register_fake(fake)
    if op.backward:
        definition.register_autograd(
            functools.partial(_differentiate, op), setup_context=functools.partial(_save, op)
        )
    return definition


def call(op: "Op", arguments: Sequence[Any]) -> Any:
    op.expect_tensors(arguments, torch.Tensor, "torch tensor")
    # In these two cases a custom op would give a wrong derivative, and no error.
    for i in op.tensors:
        tensor, name = arguments[i], op.parameters[i].name
        if tensor is None:
            continue
        if op.mutated and tensor.requires_grad and torch.is_grad_enabled():
            raise RuntimeError(
                f"{name} requires grad, but {op.name} changes its arguments and so has no "
                "gradient; call it under torch.no_grad()"
            )
        if forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None:
            raise NotImplementedError(f"{name} has a tangent, but {op.name} has no forward mode")
    return op.torch_op(*arguments)
