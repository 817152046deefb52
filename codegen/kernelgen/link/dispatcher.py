"""The headers of dispatchers, and the tables of chains."""

from kernelgen import own_templates
from kernelgen.model import Interface, Request, Target


def header(request: Request) -> str:
    return own_templates.render(
        "dispatch.h.j2",
        target=Target(**request["library"]),
        interface=Interface(**request["interface"]),
        namespace=request["namespace"],
    )


def chain_header(request: Request) -> str:
    return own_templates.render(
        "chain.h.j2",
        target=Target(**request["chain"]),
        interface=Interface(**request["interface"]),
        namespace=request["namespace"],
        declines=request["declines"],
    )


def chain_table(request: Request) -> str:
    return own_templates.render(
        "chain.cc.j2",
        chain=Target(**request["chain"]),
        routes=[(name, Target(**library), ways) for name, library, ways in request["routes"]],
        left_out=request["left_out"],
    )
