"""Renders a kernel template for each point into a folder, and prints the paths of the files.

It rewrites only the files whose text changes, and removes those of points that are gone.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from kernelgen.cli.file_names import default_name, is_plain_name, patterned_name
from kernelgen.cli.folder import synchronise
from kernelgen.cli.points import NamedPoint, manifest_points, product_points
from kernelgen.generate.kernel_template import load_template
from kernelgen.model import Params, UserError, value_text


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="kernelgen", description=__doc__, allow_abbrev=False)
    parser.add_argument("template", type=Path, help="a jinja2 template, such as scale.cu.j2")
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="for the files")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "--axis",
        action="append",
        metavar="NAME=VALUE,...",
        help="an axis of the product; repeatable. Put a value with commas in double quotes",
    )
    source.add_argument(
        "--manifest", type=Path, metavar="FILE", help="lists the points, with files and symbols"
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
    parser.add_argument("--name", help="of the library; default: the template's, up to its dot")
    parser.add_argument(
        "--file-name", metavar="PATTERN", help="for a product, such as k_{dtype}{causal:_causal}.cu"
    )
    parser.add_argument(
        "--max-points", type=int, default=10000, metavar="N", help="a larger product fails"
    )
    return parser


def _spellings(terms: Sequence[str], points: Sequence[NamedPoint]) -> dict[str, str]:
    """Keyed by `axis=value`."""
    valid = {f"{a}={value_text(v)}": None for point in points for a, v in point.params.items()}
    spellings = {}
    for term in terms:
        *names, text = (part.strip() for part in term.split("=", 2))
        if "=".join(names) not in valid:
            raise UserError(
                f"--spelling {term!r}: expected AXIS=VALUE=TEXT, for one of: {', '.join(valid)}"
            )
        spellings["=".join(names)] = text
    return spellings


def _points(options: argparse.Namespace, library: str) -> list[NamedPoint]:
    if options.manifest and options.file_name:
        raise UserError("--file-name goes with --axis; a manifest has its own file names")
    if options.manifest:
        return manifest_points(library, options.manifest)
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
    spellings = _spellings(options.spelling, points)
    paths = [os.path.relpath(path) for path in [options.template, *options.include]]
    template = load_template(paths[0], {path: path for path in paths})

    # A manifest's points share a file if they are batched, and a symbol if they share a text.
    files: dict[str, dict[str, str]] = {}
    for point in points:
        terms = {axis: f"{axis}={value_text(value)}" for axis, value in point.params.items()}
        spelled = {axis: spellings[term] for axis, term in terms.items() if term in spellings}
        text = template.render(point.params, spelled, point.symbol)
        files.setdefault(point.file, {})[point.symbol] = text
    texts = {file: "\n".join(parts.values()) for file, parts in files.items()}
    synchronise(options.out, library, options.template, texts, may_take_over=bool(options.name))
    return [str(options.out / file) for file in texts]


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        print("\n".join(_generate(_parser().parse_args(arguments))))
    except (UserError, OSError) as error:
        print(f"kernelgen: {error}", file=sys.stderr)
        return 1
    return 0
