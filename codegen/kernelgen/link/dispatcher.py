"""The headers and tables of dispatchers."""

from kernelgen import own_templates
from kernelgen.link.advice import Filter
from kernelgen.link.table import Unit, render_table
from kernelgen.model import Interface, Point, Request, Target


def header(request: Request) -> str:
    return own_templates.render(
        "dispatch.h.j2",
        target=Target(**request["library"]),
        interface=Interface.parse(request["interface"]),
        namespace=request["namespace"],
    )


def table(request: Request) -> str:
    return render_table(
        Target(**request["library"]),
        Interface.parse(request["interface"]),
        [Point(**point) for point in request["points"]],
        [Unit(**unit) for unit in request["units"]],
        set(request["chosen"]),
        [Filter.parse(each) for each in request["filters"]],
        request["requested_archs"],
    )


def chain_header(request: Request) -> str:
    return own_templates.render(
        "chain.h.j2",
        target=Target(**request["chain"]),
        interface=Interface.parse(request["interface"]),
        namespace=request["namespace"],
        declined=request["declined"],
    )


def chain_table(request: Request) -> str:
    return own_templates.render(
        "chain.cc.j2",
        chain=Target(**request["chain"]),
        backends={name: Target(**fields) for name, fields in request["backends"].items()},
        order=request["order"],
    )
