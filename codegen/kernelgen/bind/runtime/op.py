"""One op, as every framework sees it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import tvm_ffi

from .splits import Independent, Shape, Split

# Takes a tensor, a shape and the name of a dtype. None stands for the tensor's own dtype, or for
# its own shape and order of strides.
Empty = Callable[[Any, Shape | None, str | None], Any]


class Parameter(NamedTuple):
    name: str
    kind: str  # "tensor", "bool", "int", "float", "str" or "DType".
    optional: bool
    mutable: bool
    default: Any  # An ellipsis stands for none.
    dtype: str | None  # Of a tensor: the frameworks' name for it, or the name of a variable.


class Op:
    """`allocate` takes an Empty and the arguments, and returns a tuple of the results.

    `direct` is the whole call on plain torch tensors. `conditional` says whether a result may be
    None. `autograd` has the two functions by which torch saves for the backward pass, and runs it.
    """

    def __init__(
        self,
        *,
        module: str,
        library: ModuleType,
        name: str,
        direct: Callable[..., Any],
        parameters: Sequence[Parameter],
        results: Sequence[str],
        conditional: bool,
        allocate: Callable[..., tuple[Any, ...]],
        devices: Sequence[str],
        independent: Sequence[Independent],
        autocast: str,
        capturable: bool,
        flops: Callable[..., int] | None,
        backward: "Op | None",
        autograd: tuple[Callable[..., None], Callable[..., Any]] | None,
    ) -> None:
        self.namespace = "_".join(part.strip("_") for part in module.split("."))
        self.package = Path(library.__file__ or "").parent
        self.name = name
        self.direct = direct
        self.parameters = parameters
        self.results = results
        self.conditional = conditional
        self.allocate = allocate
        self.devices = devices
        self.independent = independent
        self.autocast = autocast
        self.capturable = capturable
        self.flops = flops
        self.backward = backward
        self.autograd = autograd
        self.scalars = [i for i, each in enumerate(parameters) if each.kind != "tensor"]
        self.tensors = [i for i, each in enumerate(parameters) if each.kind == "tensor"]
        self.mutated = [i for i in self.tensors if parameters[i].mutable]
        self.first = next(i for i in self.tensors if not parameters[i].optional)
        # The compiled functions take the scalars, then the tensors, then the results.
        self.order = self.scalars + self.tensors
        self.run = getattr(library, f"kernelgen_run_{name}")
        self.run_into = getattr(library, f"kernelgen_into_{name}")
        self.run_for_xla = getattr(library, f"kernelgen_xla_{name}")
        self._check = getattr(library, f"kernelgen_check_{name}")
        # torch_ops.register sets these.
        self.torch_op: Any = None
        self.with_autograd: Any = None
        self.under_transforms: Any = None

    def named_tensors(self, arguments: Sequence[Any]) -> list[tuple[str, Any]]:
        given = [i for i in self.tensors if arguments[i] is not None]
        return [(self.parameters[i].name, arguments[i]) for i in given]

    def expect_tensors(self, arguments: Sequence[Any], types: Any, kind: str) -> None:
        for i in self.tensors:
            value, parameter = arguments[i], self.parameters[i]
            if not isinstance(value, types) and not (value is None and parameter.optional):
                actual = "None" if value is None else f"a {type(value).__name__}"
                expected = (
                    f"a {kind}, as {self.parameters[self.first].name} is"
                    if isinstance(arguments[self.first], types)
                    else "a torch tensor, a JAX array or a NumPy array"
                )
                raise TypeError(f"{parameter.name} is {actual}; expected {expected}")

    def check(self, arguments: Sequence[Any]) -> None:
        """Raises what a call would, for the reasons that need no device and no memory."""
        described = [_describe(self.parameters[i].name, arguments[i]) for i in self.tensors]
        try:
            self._check(*[arguments[i] for i in self.scalars], *described)
        except Exception as error:
            raise error from None

    def new_results(self, empty: Empty, arguments: Sequence[Any]) -> tuple[Any, ...]:
        try:
            return self.allocate(empty, *arguments)
        except Exception:
            self.check(arguments)
            raise

    def result_shapes(self, arguments: Sequence[Any]) -> tuple[Shape | None, ...]:
        return self.allocate(_shape_of, *arguments)

    def splits(self, arguments: Sequence[Any]) -> list[Split]:
        shapes = {name: tensor.shape for name, tensor in self.named_tensors(arguments)}
        results = zip(self.results, self.result_shapes(arguments), strict=True)
        shapes |= {name: shape for name, shape in results if shape is not None}
        return [split for each in self.independent for split in each.splits(shapes)]

    def joining(self, arguments: Sequence[Any], mapped: Sequence[int]) -> Independent | None:
        """A size along which one call can hold all samples, if they differ in these arguments."""
        results = zip(self.results, self.result_shapes(arguments), strict=True)
        names = {name for name, shape in results if shape is not None}
        names.update(self.parameters[i].name for i in mapped)
        return next((each for each in self.independent if names <= each.dimensions.keys()), None)

    def check_out(self, out: Any, result: Any) -> None:
        for quality in "shape", "dtype", "device":
            given, expected = getattr(out, quality, None), getattr(result, quality, None)
            if given != expected:
                raise ValueError(f"out has {quality} {given}; expected {expected}")

    def backward_arguments(self, known: dict[str, Any]) -> dict[str, Any]:
        """Those of `known` that the backward pass takes, and its defaults for the others."""
        assert self.backward
        return {each.name: known.get(each.name, each.default) for each in self.backward.parameters}

    def no_gradient(self, index: int) -> NotImplementedError:
        name = self.parameters[index].name
        reason = (
            f"{self.backward.name} returns no grad_{name}"
            if self.backward
            else "it has no backward"
        )
        return NotImplementedError(f"{self.name} has no gradient for {name}: {reason}")

    @staticmethod
    def pack(results: Sequence[Any]) -> Any:
        return tuple(results) if len(results) > 1 else results[0] if results else None

    @staticmethod
    def unpack(returned: Any) -> tuple[Any, ...]:
        return tuple(returned) if isinstance(returned, tuple | list) else (returned,)


def _shape_of(like: Any, shape: Shape | None, dtype: str | None) -> Any:
    return like.shape if shape is None else shape


def _describe(name: str, tensor: Any) -> tvm_ffi.Shape | None:
    if tensor is None:
        return None
    spelled = str(tensor.dtype).removeprefix("torch.")
    try:
        dtype = tvm_ffi.dtype(spelled)
    except ValueError:
        raise ValueError(f"{name} has dtype {spelled}, which DLPack cannot pass") from None
    return tvm_ffi.Shape((dtype.type_code, dtype.bits, dtype.lanes, *map(int, tensor.shape)))
