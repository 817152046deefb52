"""The requests that the rules make. Each takes decoded JSON and returns the text of one file."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from kernelgen import own_templates
from kernelgen.advice import Filter
from kernelgen.kernel_template import inline_template, load_template
from kernelgen.model import Interface, Point, Signature, Target, UserError, point_text
from kernelgen.report.budget import excesses
from kernelgen.report.page import render_page
from kernelgen.report.summary import summarise
from kernelgen.report.tables import render_text
from kernelgen.table import Unit, render_table

Request = Mapping[str, Any]

MANIFEST_VERSION = 1


def _source(request: Request) -> str:
    library = Target(**request["library"])
    template = load_template(request["template"], request["template_paths"])
    texts = []
    for point in request["points"]:
        symbol = library.symbol(point["params"])
        texts.append(template.render(point["params"], point["spellings"], symbol))
        if request["signature"]:
            signature = Signature(**request["signature"])
            function = symbol
            if request["function"]:
                function = inline_template("function", request["function"]).render(
                    point["params"], point["spellings"], symbol
                )
            elif symbol not in texts[-1]:
                raise UserError(
                    f"{request['template']} must define the function {{{{ symbol }}}}, of type "
                    f"{signature.type} (point {point_text(point['params'])})"
                )
            texts.append(
                own_templates.render(
                    "entry.cc.j2", symbol=symbol, function=function, signature=signature
                )
            )
    return "\n".join(texts)


def _header(request: Request) -> str:
    return own_templates.render(
        "dispatch.h.j2",
        target=Target(**request["library"]),
        interface=Interface.parse(request["interface"]),
        namespace=request["namespace"],
    )


def _table(request: Request) -> str:
    return render_table(
        Target(**request["library"]),
        Interface.parse(request["interface"]),
        [Point(**point) for point in request["points"]],
        [Unit(**unit) for unit in request["units"]],
        set(request["chosen"]),
        [Filter.parse(each) for each in request["filters"]],
        request["requested_archs"],
    )


def _chain_header(request: Request) -> str:
    return own_templates.render(
        "chain.h.j2",
        target=Target(**request["chain"]),
        interface=Interface.parse(request["interface"]),
        namespace=request["namespace"],
        declined=request["declined"],
    )


def _chain_table(request: Request) -> str:
    return own_templates.render(
        "chain.cc.j2",
        chain=Target(**request["chain"]),
        backends={name: Target(**fields) for name, fields in request["backends"].items()},
        order=request["order"],
    )


def _manifest(request: Request) -> str:
    points = []
    for share in request["libraries"]:
        library = Target(**share["library"])
        points += [
            {
                "library": library.name,
                "id": library.id,
                "params": point["params"],
                "file": point["file"],
                "symbol": library.symbol(point["params"]),
                "archs": point["archs"],
            }
            for point in share["points"]
        ]
    return json.dumps({"version": MANIFEST_VERSION, "points": points}, indent=1) + "\n"


def _report(request: Request) -> str:
    report = summarise(request["target"], request["shares"], request["gpus"])
    return json.dumps(report, indent=1) + "\n"


def _read_report(request: Request) -> Any:
    return json.loads(Path(request["report"]).read_bytes())


def _budget(request: Request) -> str:
    return "".join(f"{line}\n" for line in excesses(_read_report(request), request["limits"]))


_COMMANDS: dict[str, Callable[[Request], str]] = {
    "budget": _budget,
    "chain_header": _chain_header,
    "chain_table": _chain_table,
    "header": _header,
    "manifest": _manifest,
    "report": _report,
    "report_page": lambda request: render_page(_read_report(request)),
    "report_text": lambda request: render_text(_read_report(request)),
    "source": _source,
    "table": _table,
}


def run(command: str, request: Request) -> str:
    try:
        return _COMMANDS[command](request)
    except UserError as error:
        raise UserError(f"{request['library']['label']}: {error}") from error
