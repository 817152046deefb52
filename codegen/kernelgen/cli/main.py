"""Renders a kernel template for each point into a folder, and prints the paths of the files.

It rewrites only the files whose text changes, and removes those of points that are gone.
"""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kernelgen.cli.file_names import default_name, is_plain_name, patterned_name
from kernelgen.cli.folder import synchronise
from kernelgen.cli.messages import say, warn
from kernelgen.cli.points import NamedPoint, manifest_points, product_points
from kernelgen.cli.spellings import Spellings
from kernelgen.generate.batch import Member, join, text_of
from kernelgen.generate.kernel_template import load_template
from kernelgen.model import Params, UserError, point_text


class _Once(argparse.Action):
    """Stores an option that takes one value. By default, a second would replace the first."""

    def __call__(
        self, parser: object, options: argparse.Namespace, value: Any, flag: str | None = None
    ) -> None:
        given = vars(options).setdefault("given", {})
        if given.setdefault(flag, value) != value:
            raise UserError(f"{flag} is both '{given[flag]}' and '{value}'; keep one")
        if value == "":
            warn(f"{flag} is empty, so its default applies")
        setattr(options, self.dest, value)


def _folder(text: str) -> Path:
    if not text:
        raise UserError("--out is empty; name a folder, or . for the current one")
    return Path(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="kernelgen", description=__doc__, allow_abbrev=False)
    parser.add_argument("template", type=Path, help="a jinja2 template, such as scale.cu.j2")
    parser.add_argument(
        "--out", action=_Once, type=_folder, required=True, metavar="FOLDER", help="for the files"
    )
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "--axis",
        action="append",
        metavar="NAME=VALUE,...",
        help="an axis of the product; repeatable. Put a value with commas in double quotes. "
        "NAME:bool=ON,OFF and NAME:str=1,2 declare the type. NAME:literal=(8,4),None takes "
        "values as a BUILD file writes them",
    )
    source.add_argument(
        "--manifest",
        action=_Once,
        type=Path,
        metavar="FILE",
        help="lists the points, with files and symbols",
    )
    parser.add_argument(
        "--spelling",
        action="append",
        default=[],
        metavar="AXIS=VALUE=TEXT",
        help="the C++ text that a value renders as; repeatable",
    )
    parser.add_argument(
        "--include",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a template that is included, imported or extended; repeatable",
    )
    parser.add_argument(
        "--name", action=_Once, help="of the library; default: the template's, up to its dot"
    )
    parser.add_argument(
        "--id", action=_Once, help="chooses among a manifest's libraries of one name"
    )
    parser.add_argument(
        "--file-name",
        action=_Once,
        metavar="PATTERN",
        help="for a product, such as k_{dtype}{causal:_causal}.cu",
    )
    parser.add_argument(
        "--max-points",
        action=_Once,
        type=int,
        default=10000,
        metavar="N",
        help="a larger product fails",
    )
    return parser


def _points(options: argparse.Namespace, library: str) -> list[NamedPoint]:
    if options.manifest and options.file_name:
        raise UserError("--file-name goes with --axis; a manifest has its own file names")
    if options.manifest:
        return manifest_points(library, options.manifest, options.id)
    if options.id:
        raise UserError("--id goes with --manifest")
    extension = Path(options.template.stem).suffix or ".cu"

    def file_of(params: Params) -> str:
        if options.file_name:
            return patterned_name(options.file_name, params, extension)
        return default_name(library, params, extension)

    return product_points(library, options.axis, file_of, options.max_points)


def _generate(options: argparse.Namespace) -> list[str]:
    library = options.name or options.template.name.partition(".")[0]
    if not is_plain_name(library):
        raise UserError(f"{library!r} cannot name a library; pass a --name such as scale")
    points = _points(options, library)
    spellings = Spellings(options.spelling, (point.params for point in points))
    paths = [os.path.relpath(path) for path in [options.template, *options.include]]
    template = load_template(paths[0], {path: path for path in paths})

    # A manifest's points share a file if they are batched, and a symbol if they share a text.
    files: dict[str, dict[str, tuple[NamedPoint, str]]] = {}
    for point in points:
        text = template.render(point.params, spellings.of(point.params), point.symbol)
        parts = files.setdefault(point.file, {})
        first, first_text = parts.setdefault(point.symbol, (point, text))
        if text != first_text:
            raise UserError(
                f"the points ({point_text(first.params)}) and ({point_text(point.params)}) have "
                f"different texts but one symbol, {point.symbol!r}, in {point.file}; "
                f"give each its own in {options.manifest}"
            )
    texts = {
        file: text_of(join([Member(p.symbol, point_text(p.params), t) for p, t in parts.values()]))
        for file, parts in files.items()
    }
    synchronise(options.out, library, options.template, texts, may_take_over=bool(options.name))
    return [str(options.out / file) for file in texts]


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        print("\n".join(_generate(_parser().parse_args(arguments))))
    except (UserError, OSError) as error:
        say(str(error))
        return 1
    return 0
