"""Ops as torch custom ops, with fake implementations and autograd."""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from .dtypes import DLPACK
from .op import Op
from .torch_library import define, run_op
from .torch_tensors import check_tensors, has_gradient_transform

DTYPES = {name: getattr(torch, name) for name in DLPACK if hasattr(torch, name)}

_TYPES = {"tensor": "Tensor", "int": "SymInt", "DType": "str"}


def _empty(like: torch.Tensor, shape: Sequence[int], dtype: str | None) -> torch.Tensor:
    return like.new_empty(size=shape, dtype=DTYPES[dtype] if dtype else None)


def _literal(value: Any) -> str:
    """torch's parser of schemas reads no \\u, but it reads octal bytes."""
    if not isinstance(value, str):
        return str(value)
    return (
        '"'
        + "".join(chr(b) if bytes([b]).isalnum() else f"\\{b:03o}" for b in value.encode())
        + '"'
    )


def _schema(op: Op) -> str:
    # torch 2.11 fails on a mutable argument that its dispatcher has dropped for having its default.
    required = [i for i, each in enumerate(op.parameters) if each.default is ... or each.mutable]
    parameters = []
    for i, each in enumerate(op.parameters):
        kind = _TYPES.get(each.kind, each.kind) + f"(a{i}!)" * each.mutable + "?" * each.optional
        parameters.append(
            f"{kind} {each.name}" + f"={_literal(each.default)}" * (i > max(required))
        )
    results = ", ".join(["Tensor"] * len(op.results))
    return f"({', '.join(parameters)}) -> " + (results if len(op.results) == 1 else f"({results})")


def _completed(op: Op, arguments: Sequence[Any]) -> list[Any]:
    """torch's dispatcher drops the last arguments if they have their defaults."""
    return [*arguments, *(each.default for each in op.parameters[len(arguments) :])]


def _save(op: Op, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
    if not op.backward:
        return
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


def _differentiate(op: Op, ctx: Any, *gradients: torch.Tensor) -> tuple[Any, ...]:
    if not op.backward:
        raise op.no_gradient(ctx.needs_input_grad.index(True))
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


def _map(op: Op, info: Any, in_dims: Sequence[int | None], *given: Any) -> Any:
    """Runs one call for each sample of torch.vmap."""
    dims = [*in_dims, *[None] * (len(op.parameters) - len(given))]
    arguments = _completed(op, given)
    for i in op.mutated:
        if arguments[i] is not None and dims[i] is None:
            name = op.parameters[i].name
            raise ValueError(f"{name} is written, so under vmap each sample needs its own")

    def sample(n: int) -> tuple[Any, ...]:
        own = [
            x if dim is None else x.select(dim, n) for x, dim in zip(arguments, dims, strict=True)
        ]
        # vmap chooses the layout of a sample.
        dense = [x if dim is None else _readable(x) for x, dim in zip(own, dims, strict=True)]
        results = op.function(**{p.name: x for p, x in zip(op.parameters, dense, strict=True)})
        for i in op.mutated:
            if dense[i] is not own[i]:
                own[i].copy_(dense[i])
        return op.unpack(results) if op.results else ()

    samples = zip(*map(sample, range(info.batch_size)), strict=True)
    return op.pack([torch.stack(each) for each in samples]), op.pack([0] * len(op.results))


@functools.cache
def _transformed(op: Op) -> Any:
    class Transformed(torch.autograd.Function):
        generate_vmap_rule = True
        forward = staticmethod(lambda *arguments: op.torch_op(*arguments))
        setup_context = staticmethod(functools.partial(_save, op))
        backward = staticmethod(functools.partial(_differentiate, op))

    return Transformed.apply


def register(op: Op) -> None:
    def real(*given: Any) -> Any:
        arguments = _completed(op, given)
        results = op.new_results(_empty, arguments)
        op.run(*[arguments[i] for i in op.order], *results)
        return op.pack(results)

    def fake(*given: Any) -> Any:
        return op.pack(op.new_results(_empty, _completed(op, given)))

    op.torch_op = define(op.namespace, op.name, _schema(op), real, fake, op.package)
    op.torch_op.register_vmap(functools.partial(_map, op))
    if not op.mutated:
        op.torch_op.register_autograd(
            functools.partial(_differentiate, op), setup_context=functools.partial(_save, op)
        )


def call(op: Op, arguments: Sequence[Any]) -> Any:
    op.expect_tensors(arguments, torch.Tensor, "torch tensor")
    tensors = op.named_tensors(arguments)
    check_tensors(op.name, tensors)
    for name, tensor in tensors:
        # A custom op would give a wrong derivative, and no error.
        if op.mutated and tensor.requires_grad and torch.is_grad_enabled():
            raise RuntimeError(
                f"{name} requires grad, but {op.name} changes its arguments and so has no "
                "gradient; call it under torch.no_grad()"
            )
    run = _transformed(op) if not op.mutated and has_gradient_transform() else op.torch_op
    return run_op(op.name, run, tensors, *arguments)
