"""The C++ of a kernel_op, which checks a call, finds its point and runs it."""

import re
from collections.abc import Mapping, Sequence

from kernelgen import own_templates
from kernelgen.bind import arguments
from kernelgen.bind.gradients import check_backward, check_second_pass
from kernelgen.bind.independence import independent
from kernelgen.bind.layouts import free_strides, permuted
from kernelgen.bind.op import Op, listed, read
from kernelgen.bind.runtime.dtypes import DLPACK
from kernelgen.bind.schema import Parameter
from kernelgen.model import Request, UserError
from kernelgen.own_templates import string_literal

_SCALARS = {
    "bool": ("bool", "boolean"),
    "int": ("::std::int64_t", "integer"),
    "float": ("double", "real"),
    "str": ("::std::string_view", "text"),
    "DType": ("::DLDataType", "dtype"),
}

# The types of the axes on which each kind of name can choose a value.
_AXES = {
    "bool": ["bool"],
    "int": ["int"],
    "float": ["float"],
    "str": ["string", "text"],
    "DType": ["string"],
}


def _dlpack(dtype: str) -> str:
    code, bits = DLPACK[dtype]
    return f"::DLDataType{{{code}, {bits}, 1}}"


def _choose(op: Op, variable: str, values: Mapping[str, str]) -> str:
    """An expression for the one of `values` whose dtype the variable has."""
    origin = op.dtypes[variable]
    subject = f"{origin.name} has dtype" if origin.tensor else f"{origin.name} is"
    rows = ", ".join(f"{{{_dlpack(d)}, {string_literal(value)}}}" for value, d in values.items())
    return f"kg_in.axis_value({string_literal(subject)}, {variable}, {{{rows}}})"


def _dtype_axis(op: Op, axis: str, values: Sequence[str]) -> str:
    dtypes: dict[str, str] = {}
    for value in values:
        if value not in op.dtype_names:
            raise UserError(
                f"axis {axis} has the value {value!r}, which is no dtype; say which it is, as in "
                f'dtypes = {{"{value}": "float16"}}, or use one of: {listed(op.dtype_names)}'
            )
        if op.dtype_names[value] in dtypes.values():
            raise UserError(f"axis {axis} has two values that mean {op.dtype_names[value]}")
        dtypes[value] = op.dtype_names[value]
    return _choose(op, axis, dtypes)


def _key(op: Op, dispatcher: Request) -> list[str]:
    """The value of each field of the dispatcher's key."""
    kinds = {each.name: each.kind for each in (*op.schema.parameters, *op.schema.results)}
    kinds |= dict.fromkeys(op.sizes, "int") | dict.fromkeys(op.dtypes, "DType")
    for axis in dispatcher["axes"]:
        if axis in op.names and axis not in dispatcher["fields"]:
            raise UserError(
                f"{axis} is an axis of the library but not of its key, so it cannot choose the "
                f"point; add it to the key, or rename it here and use point.{axis}"
            )
    fields = []
    for axis in dispatcher["fields"]:
        axis_type = dispatcher["key"][axis]
        if axis not in op.names:
            raise UserError(
                f"the library's key has {axis}, which the schema does not name; name it there, or "
                f'compute it, as in derived = {{"{axis}": "..."}}. If callers should not choose '
                f"it, as with a tile, set the library's key without it. The schema names: "
                f"{listed(op.names)}"
            )
        if axis in kinds and axis_type.rstrip("?") not in _AXES.get(kinds[axis], []):
            raise UserError(f"{axis} is a {kinds[axis]} here, but its axis is of type {axis_type}")
        if axis in op.optional and not axis_type.endswith("?"):
            raise UserError(f"{axis} may be None, but no point of the library has None for it")
        is_dtype = axis in op.dtypes
        fields.append(_dtype_axis(op, axis, dispatcher["strings"][axis]) if is_dtype else axis)
    return fields


def _dtype_checks(op: Op, key: Sequence[str]) -> list[str]:
    for variable, origin in op.dtypes.items():
        if origin.tensor and variable not in key and variable not in op.dtype_choices:
            raise UserError(
                f"{origin.name} has the dtype {variable}, which is no axis of a key; list what it "
                f'may be, as in dtypes = {{"{variable}": "fp16 | bf16"}}, or use one of: '
                f"{listed(op.dtype_names)}"
            )
    return [
        _choose(op, variable, {dtype: dtype for dtype in choices})
        for variable, choices in op.dtype_choices.items()
        if variable in op.dtypes
    ]


def _tensor(op: Op, parameter: Parameter, free: Mapping[str, set[int]]) -> dict[str, object]:
    name, tensor = parameter.name, parameter.type
    rank = len(tensor.dimensions)
    origin = op.dtypes.get(tensor.dtype)
    batch = op.sizes[tensor.batch].places[0][0].name if tensor.batch else None
    sizes = [each.cpp(op.optional) for each in tensor.dimensions]
    return {
        "name": name,
        "shape": f"({', '.join(tensor.texts)})",
        "rank": rank,
        "batched": tensor.batched,
        "optional": parameter.optional,
        "written": parameter in op.schema.results or tensor.mutable,
        "zeros": tensor.zeros,
        "free_strides": sum(1 << dimension for dimension in free[name]),
        "copied": tensor.copied,
        "broadcast": tensor.broadcast,
        "like": tensor.like if name in permuted(op, free) else None,
        "alignment": tensor.alignment,
        "dtype": tensor.dtype if origin else _dlpack(op.dtype_names[tensor.dtype]),
        "dtype_origin": string_literal(origin.name) if origin else "nullptr",
        "extents": list(zip(tensor.texts, sizes, strict=True)),
        "batch": f"&{batch}" if batch else "nullptr",
    }


def _launch(request: Request, values: Sequence[str]) -> dict[str, str]:
    """The fields of a device-only point's Launch."""
    given = {name: text for name, text in request["launch"].items() if text}
    if not (request["dispatcher"] and request["dispatcher"]["device_only"]):
        if given:
            raise UserError(f"{listed(given)} can be set only for a device-only library")
        return {}
    if request["dispatcher"]["languages"] == ["triton"]:
        if list(given) != ["grid"]:
            raise UserError(
                'its points are Triton\'s; set grid, as in grid = "rows", and leave block, cluster '
                "and shared_bytes to them"
            )
    elif "grid" not in given or "block" not in given:
        raise UserError('its library is device-only; set grid and block, as in grid = "rows"')
    if "stream" in arguments.split(request["call"], values):
        raise UserError("a device-only kernel is launched on the stream; remove stream from call")
    for name, text in given.items():
        most = 1 if name == "shared_bytes" else 3
        if not 1 <= len(arguments.split(text, values)) <= most:
            raise UserError(f"{name} is {text!r}; expected at most {most} of them")
    return {name: arguments.checked(text, values) for name, text in given.items()}


def _passed(op: Op, text: str) -> set[str]:
    """The names whose values the text tells the kernel."""
    passed = op.reached(arguments.variables(text))
    for each in (*op.schema.tensors, *op.schema.results):
        if re.search(rf"\b{each.name}\s*\.\s*(size|numel)\b", text):
            passed.update(name for size in each.type.dimensions for name in size.names)
    return passed


def op_source(request: Request) -> str:
    op, dispatcher, call = read(request["op"]), request["dispatcher"], request["call"]
    passes = [read(each) for each in request["backward"][:2]]
    if passes:
        check_backward(op, passes[0])
    if len(passes) > 1:
        check_second_pass(op, *passes)
    free = free_strides(op, call)
    if request["op"]["capturable"] and "workspace" in arguments.variables(call) - set(op.names):
        raise UserError(
            "it is capturable, but XLA cannot record the allocation of a workspace; make that "
            "memory a result"
        )
    for name in set(op.names) & set(request["keywords"]):
        raise UserError(f"{name} is a keyword of C++, in which `call` is written; rename it")
    values = [*op.names, *(dispatcher["axes"] if dispatcher else [])]
    passed = _passed(op, " , ".join([call, *request["launch"].values()]))
    for each in (*op.schema.results, *(t for t in op.schema.tensors if t.type.mutable)):
        if each.name not in arguments.pointers(call):
            raise UserError(f"call does not pass {each.name} itself, so nothing would write it")
    # A point for a larger size would read past the tensors, unless it is told the real one.
    rounded = (dispatcher or {}).get("round_up", [])
    exact = [axis for axis in rounded if axis in op.sizes.keys() - passed]
    for size in (x for text in request["op"]["independent"] for x in independent(op, text).sizes):
        if dispatcher and size in dispatcher["axes"] and size not in set(rounded) - set(exact):
            raise UserError(f"independent has {size}, but a point serves only one value of it")
    return own_templates.render(
        "op.cc.j2",
        op=op,
        label=request["library"]["label"],
        devices=request["op"]["devices"],
        includes=request["includes"],
        function=request["function"],
        dispatcher=dispatcher,
        scalars=[(each, *_SCALARS[each.kind]) for each in op.schema.scalars],
        inputs=[_tensor(op, each, free) for each in op.schema.tensors],
        results=[_tensor(op, each, free) for each in op.schema.results],
        key=_key(op, dispatcher) if dispatcher else [],
        dtype_checks=_dtype_checks(op, dispatcher["fields"] if dispatcher else []),
        exact=exact,
        launch=_launch(request, values),
        call=arguments.checked(call, values),
    )
