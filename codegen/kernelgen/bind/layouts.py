"""Which strides of an op's tensors may be anything, because `call` tells them to the kernel."""

from kernelgen.bind import arguments
from kernelgen.bind.op import Op
from kernelgen.model import UserError


def free_strides(op: Op, call: str) -> dict[str, set[int]]:
    """The dimensions of each argument and result. In the others it must be contiguous."""
    free = {name: set(arguments.strides(call, name)) for name in op.tensors}
    passed = arguments.variables(call)
    for name in reversed(list(op.derived)):
        for outcome in op.derived[name].outcomes if name in passed else []:
            passed.add(outcome.name or "")
            for layout in outcome.layouts:
                if layout.dimension is not None and outcome.text == str(layout):
                    free[layout.tensor].add(layout.dimension)
    for name, each in op.tensors.items():
        rank = len(each.type.dimensions)
        if max(free[name], default=-1) >= rank:
            raise UserError(
                f"call has {name}.stride({max(free[name])}), but {name} has {rank} dimensions"
            )

    for name, expression in op.derived.items():
        for layout in expression.layouts:
            if layout.dimension is not None and not free[layout.tensor]:
                raise UserError(
                    f"derived[{name!r}] reads {layout}, but call passes no stride of "
                    f"{layout.tensor}, which is then always contiguous; pass those that may vary"
                )

    for each in op.schema.results:
        model = free.get(each.type.like or "", set())
        # One free stride, unless it is the last, leaves the dimensions in their order.
        may_be_permuted = len(model) > 1 or (len(each.type.dimensions) - 1 in model - {0})
        if may_be_permuted and (missing := model - free[each.name]):
            raise UserError(
                f"{each.name} is like({each.type.like}), whose dimensions may lie in any order; "
                f"pass {', '.join(f'{each.name}.stride({d})' for d in sorted(missing))} in call"
            )
        free[each.name] = model if may_be_permuted else set()
    return free
