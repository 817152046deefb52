"""The sizes along which a call may be split, or several calls joined."""

from kernelgen.bind.op import Op, listed
from kernelgen.bind.runtime.splits import Independent
from kernelgen.model import UserError


def independent(op: Op, size: str) -> Independent:
    subject = f"independent has {size}"
    if size not in op.sizes:
        raise UserError(f"{subject}, which is no size; the valid choices are: {listed(op.sizes)}")
    for other in op.shaping:
        if other.name != size and size in op.reached(other.names):
            raise UserError(f"{subject}, but `{other.text}` depends on it")

    is_batch = any(each.type.batch == size for each in op.tensors.values())
    dimensions = {}
    for name, each in op.tensors.items():
        tensor = each.type
        places = [i for i, dimension in enumerate(tensor.dimensions) if dimension.name == size]
        if len(places) > 1:
            raise UserError(f"{subject}, but {name} has it twice")
        if places and is_batch != (tensor.batch == size):
            raise UserError(f"{subject}, which is a batch; write it *{size} in {name} too")
        if places:
            dimensions[name] = places[0] - len(tensor.dimensions)
        elif tensor.mutable or (each in op.schema.results and not tensor.summed):
            advice = "" if tensor.mutable else f"; if it is a sum over {size}, declare it summed()"
            raise UserError(f"{subject}, but the op writes {name}, which does not have it{advice}")
    return Independent(is_batch, dimensions)
