"""Defines torch custom ops that are safe beside other modules, and other releases of their own."""

import functools
import hashlib
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from .torch_tensors import check_tensors, resolved

_libraries: list[Any] = []  # What a library registers goes with it.


@functools.cache
def _release(folder: Path) -> str:
    sources = (path.read_bytes() for path in sorted(folder.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:16]


def _add_to_cache_key(word: str) -> None:
    """torch.compile's caches know an op only by its name, but hold what its Python said of it."""
    config: Any = torch.compiler.config
    words = config.cache_key_tag.split()
    if word not in words:
        config.cache_key_tag = " ".join(sorted([*words, word]))


def _free_namespace(wanted: str, name: str) -> str:
    """torch would let a second op of one name replace the first."""
    choices = itertools.chain([wanted], (f"{wanted}_{n}" for n in itertools.count(2)))
    return next(x for x in choices if not torch._C._jit_get_schemas_for_operator(f"{x}::{name}"))


def define(
    namespace: str,
    name: str,
    schema: str,
    real: Callable[..., Any],
    fake: Callable[..., Any],
    package: Path,
) -> Any:
    """Returns the op's definition. `real` gets only tensors whose memory holds their values.

    `package` is the folder of the Python that says what the op returns, and what its gradient is.
    """
    namespace = _free_namespace(namespace, name)
    parameters = torch._C.parse_schema(name + schema).arguments
    written = [each.name for each in parameters if each.alias_info and each.alias_info.is_write]
    release = f"{namespace}:{_release(package)}"

    def tensors(arguments: Sequence[Any]) -> list[tuple[str, Tensor]]:
        pairs = zip(parameters, arguments, strict=False)
        return [(each.name, value) for each, value in pairs if isinstance(value, Tensor)]

    def run(*arguments: Any) -> Any:
        given = tensors(arguments)
        check_tensors(name, given)
        copies = {key: resolved(key, tensor, key in written) for key, tensor in given}
        results = real(
            *(copies.get(p.name, x) for p, x in zip(parameters, arguments, strict=False))
        )
        for key, tensor in given:
            if key in written and copies[key] is not tensor:
                tensor.copy_(copies[key])
        return results

    def trace(*arguments: Any) -> Any:
        # The setting belongs to a thread, and the program may have replaced it.
        _add_to_cache_key(release)
        # One tensor on the meta device brings a call here, where no result would be written.
        (first, tensor), *others = tensors(arguments)
        for key, other in others:
            if other.device != tensor.device:
                raise ValueError(
                    f"{key} is on {other.device}; expected {tensor.device}, as {first} is"
                )
        return fake(*arguments)

    definition = torch.library.custom_op(
        f"{namespace}::{name}", run, mutates_args=written, schema=schema
    )
    definition.register_fake(trace)
    # torch's own ways with these serve only the ops that return what they write.
    _libraries.append(torch.library.Library(namespace, "FRAGMENT"))
    for key in "Conjugate", "Negative", "ZeroTensor":
        _libraries[-1].impl(name, torch.library.fallthrough_kernel, key)
    _add_to_cache_key(release)
    return definition


def count_flops(definition: Any, count: Callable[..., int]) -> None:
    """`count` takes the op's arguments, and says what it adds to torch's FLOP counter."""
    from torch.utils import _python_dispatch, flop_counter

    def formula(*arguments: Any, **_: Any) -> int:
        return count(*arguments)

    op = definition._opoverload.overloadpacket
    flop_counter.register_flop_formula(op, get_raw=True)(formula)
    # The first call may register the op, and a counter around it has copied the formulas.
    for mode in _python_dispatch._get_current_dispatch_mode_stack():
        counter = getattr(mode, "counter", mode)
        if isinstance(counter, flop_counter.FlopCounterMode):
            counter.flop_registry[op] = formula


def run_op(function: str, op: Any, tensors: Sequence[tuple[str, Tensor]], *arguments: Any) -> Any:
    """Calls `op`. A subclass that does not know an op says so without naming the argument."""
    if torch.compiler.is_dynamo_compiling():
        return op(*arguments)
    try:
        return op(*arguments)
    except (NotImplementedError, TypeError) as error:
        for name, tensor in tensors:
            if type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__:
                kind = type(tensor).__name__
                raise TypeError(f"{name} is a {kind}, which cannot run {function}") from error
        raise
