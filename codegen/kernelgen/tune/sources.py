"""The C++ of a tuning. rules/runtime/kernelgen/tuning_table.h has the layout of its table."""

import json
import math

from kernelgen import own_templates
from kernelgen.link import axis_types
from kernelgen.model import Request, Target


def _header(template: str, request: Request) -> str:
    base = Target(**request["base"])
    return own_templates.render(
        template,
        **{name: request[name] for name in ["namespace", "include", "sizes", "cuda", "is_chain"]},
        target=Target(**request["library"]),
        base=base,
        api=f"::{request['base_namespace']}::{base.table_symbol}_api",
        base_fields=request["base_fields"],
        fields={field: axis_types.parse(kind).cpp for field, kind in request["fields"]},
    )


def header(request: Request) -> str:
    return _header("tuning.h.j2", request)


def tuner_header(request: Request) -> str:
    return _header("tuner.h.j2", request)


def table(request: Request) -> str:
    target = Target(**request["library"])
    points = [point for library in request["libraries"] for point in library["points"]]
    rows = [row for point in points for row in point["rows"]]
    return own_templates.render(
        "tuning.cc.j2",
        target=target,
        id_json=json.dumps(target.id),
        sizes=request["sizes"],
        inexact=request["inexact"],
        cuda=request["cuda"],
        models=sorted({row["model"] for row in rows if row["model"]}),
        libraries=[
            (Target(**library["library"]), library["points"])
            for library in request["libraries"]
            if library["points"]
        ],
        # As log_of in tuning.cc.
        log_of=lambda size: f"{math.log2(max(size, 0.5)):.17g}",
    )
