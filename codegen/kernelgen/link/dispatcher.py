"""The headers of dispatchers, and the tables of chains."""

from collections.abc import Sequence

from kernelgen import own_templates
from kernelgen.link import axis_types
from kernelgen.model import Interface, Request, Target


def _header(template: str, target: Request, request: Request, declines: Sequence[str]) -> str:
    interface = Interface(**request["interface"])
    return own_templates.render(
        template,
        target=Target(**target),
        interface=interface,
        types={axis: axis_types.parse(text).cpp for axis, text in sorted(interface.axes.items())},
        names={axis: interface.renamed.get(axis, axis) for axis in interface.axes},
        namespace=request["namespace"],
        declines=declines,
    )


def header(request: Request) -> str:
    declined = request["interface"]["declined"]
    return _header("dispatch.h.j2", request["library"], request, [declined] if declined else [])


def chain_header(request: Request) -> str:
    return _header("chain.h.j2", request["chain"], request, request["declines"])


def chain_table(request: Request) -> str:
    return own_templates.render(
        "chain.cc.j2",
        chain=Target(**request["chain"]),
        routes=[route | {"library": Target(**route["library"])} for route in request["routes"]],
        left_out=request["left_out"],
    )
