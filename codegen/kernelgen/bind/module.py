"""The Python module of an extension's ops, and its stub."""

import ast
import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kernelgen import own_templates
from kernelgen.bind.arguments import strides
from kernelgen.bind.op import Op, read
from kernelgen.bind.schema import Parameter, TensorType
from kernelgen.model import Request, UserError, as_value
from kernelgen.rejections import rejection_in

_OWN_NAMES = ("MissingKernel", "built_points", "dtype_name")

_STUB_TYPES = {"tensor": "_Array", "DType": "object"}


def _needed(op: Op, results: Sequence[Parameter]) -> set[str]:
    """The numbers that the shapes of the results depend on."""
    shapes = [each.type.dimensions[each.type.batched :] for each in results]
    needed = {name for shape in shapes for dimension in shape for name in dimension.names}
    for name in reversed(list(op.derived)):
        if name in needed:
            needed.update(op.derived[name].names)
    return needed


def _index(tensor: TensorType, dimension: int) -> int:
    return dimension - len(tensor.dimensions) if tensor.batched else dimension


def _leading(parameter: Parameter) -> str:
    others = len(parameter.type.dimensions) - 1
    return f"{parameter.name}.shape" + (f"[:-{others}]" if others else "")


def _statements(op: Op, results: Sequence[Parameter]) -> Iterator[str]:
    needed = _needed(op, results)
    for name, size in op.sizes.items():
        choices = []
        for tensor, dimension in size.places if name in needed else []:
            is_batch = tensor.type.batched and dimension == 0
            plain = f"{tensor.name}.shape[{_index(tensor.type, dimension)}]"
            choices.append(f"_prod({_leading(tensor)})" if is_batch else plain)
            if tensor.optional:
                choices[-1] += f" if {tensor.name} is not None else "
        if choices:
            yield f"{name} = {''.join(choices)}{'0' * size.places[-1][0].optional}"
    for name, expression in op.derived.items():
        if name in needed:
            yield f"{name} = {expression.python()}"


def _shape(op: Op, tensor: TensorType) -> str:
    sizes = [dimension.python() for dimension in tensor.dimensions]
    if tensor.batch:
        sizes[0] = "*" + _leading(op.sizes[tensor.batch].places[0][0])
    return f"({', '.join(sizes)}{',' * (len(sizes) == 1)})"


def _like(op: Op, tensor: TensorType) -> tuple[str, str | None]:
    """A tensor on the device, and the name of the dtype unless it is that tensor's."""
    origin = op.dtypes.get(tensor.dtype)
    if origin and origin.tensor:
        return origin.name, None
    return op.first_tensor.name, origin.name if origin else repr(op.dtype_names[tensor.dtype])


def _twin(op: Op, tensor: TensorType, strided: Sequence[str]) -> Parameter | None:
    """A dense argument of the same shape and dtype. torch copies those fastest."""
    for each in op.schema.tensors:
        is_dense = not each.optional and each.name not in strided
        if is_dense and (each.type.dtype, each.type.texts) == (tensor.dtype, tensor.texts):
            return each
    return None


def _eager_allocation(op: Op, strided: Sequence[str]) -> Iterator[str]:
    results = op.schema.results
    yield from _statements(op, [each for each in results if not _twin(op, each.type, strided)])
    for each in results:
        like, dtype = _like(op, each.type)
        if twin := _twin(op, each.type, strided):
            yield f"{each.name} = _empty_like({twin.name})"
        else:
            option = f", dtype=_DTYPES[{dtype}]" if dtype else ""
            # torch takes microseconds longer to parse a tuple that has no keyword.
            yield f"{each.name} = {like}.new_empty(size={_shape(op, each.type)}{option})"


def _signature(op: Op, typed: bool) -> str:
    parts = []
    for each in op.schema.parameters:
        if each.keyword_only and "*" not in parts:
            parts.append("*")
        part = each.name
        if typed:
            part += f": {_STUB_TYPES.get(each.kind, each.kind)}"
            part += " | None" * each.optional
        if each.default is not ...:
            part += f"{' = ' if typed else '='}{each.default!r}"
        parts.append(part)
    return ", ".join(parts)


def _described(parameter: Parameter) -> str:
    text = parameter.kind
    if tensor := parameter.tensor:
        text = f"{tensor.dtype}[{', '.join(tensor.texts)}]"
        text += f", aligned to {tensor.alignment} bytes" * (tensor.alignment > 1)
        text += ", changed in place" * tensor.mutable
    return f"    {parameter.name}: {text}{', or None' * parameter.optional}"


def _docstring(op: Op, declaration: Request) -> str:
    lines = [inspect.cleandoc(declaration["doc"]) or f"Runs {declaration['label']}."]
    lines += ["", "Args:", *map(_described, op.schema.parameters)]
    if op.schema.results:
        lines += ["", "Returns:", *map(_described, op.schema.results)]
    if op.derived:
        lines += ["", "Where:", *(f"    {name} = {e.text}" for name, e in op.derived.items())]
    if op.requires:
        lines += ["", "Requires:", *(f"    {each.text}" for each in op.requires)]
    text = "\n".join(lines).replace("\\", "\\\\").replace('"""', '\\"\\"\\"')
    indented = "\n".join(line and f"    {line}" for line in text.splitlines())
    return f'"""{indented.lstrip()}\n    """'


@dataclass(frozen=True)
class _Function:
    op: Op
    entry: Request

    @property
    def docstring(self) -> str:
        return _docstring(self.op, self.entry["op"])

    def signature(self, typed: bool = False) -> str:
        return _signature(self.op, typed)

    @property
    def statements(self) -> list[str]:
        return list(_statements(self.op, self.op.schema.results))

    @property
    def results(self) -> list[str]:
        calls = [(*_like(self.op, r.type), _shape(self.op, r.type)) for r in self.op.schema.results]
        return [f"_empty({like}, {shape}, {dtype})" for like, dtype, shape in calls]

    @property
    def eager_allocation(self) -> list[str]:
        tensors = [each.name for each in self.op.schema.tensors]
        strided = [name for name in tensors if strides(self.entry["call"], name)]
        return list(_eager_allocation(self.op, strided))

    def default(self, parameter: Parameter) -> str:
        is_dtype = parameter.kind == "DType" and parameter.default is not ...
        value = self.op.dtype_names[parameter.default] if is_dtype else parameter.default
        return "..." if value is ... else repr(value)


def _functions(request: Request) -> list[_Function]:
    functions = []
    for entry in request["ops"]:
        try:
            functions.append(_Function(read(entry["op"]), entry))
        except UserError as error:
            raise UserError(f"in {entry['op']['label']}: {error}") from error
        if entry["op"]["name"] in _OWN_NAMES:
            raise UserError(f"the module has its own {entry['op']['name']}; rename that op")
    return functions


def _render(template: str, request: Request) -> str:
    functions = _functions(request)
    return own_templates.render(
        template,
        label=request["library"]["label"],
        functions=functions,
        has_binding=request["has_binding"],
        dtype_names={k: v for each in functions for k, v in each.op.dtype_names.items()},
        points={each.op.name: _built(each.op, each.entry["points"]) for each in functions},
        repr=repr,
    )


def _built(op: Op, points: Sequence[tuple[Request, Sequence[str]]]) -> list[str]:
    """Each point that compiled and that the op can reach, once, as Python."""
    # A constant number might still round up to other values.
    fixed = {
        name: each.node.value
        for name, each in op.derived.items()
        if isinstance(each.node, ast.Constant) and isinstance(each.node.value, str | bool)
    }
    kept = [
        params
        for params, rejections in points
        if all(params.get(axis, value) == value for axis, value in fixed.items())
        and not rejection_in(rejections)
    ]
    return list(dict.fromkeys(repr({a: as_value(v) for a, v in p.items()}) for p in kept))


def module(request: Request) -> str:
    return _render("ops.py.j2", request)


def stub(request: Request) -> str:
    return _render("ops.pyi.j2", request)
