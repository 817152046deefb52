"""Remembers which line of which template wrote each line of the generated text.

The origins travel beside the text and never in it, so they cannot change what a template gives.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import jinja2
from jinja2 import nodes

from kernelgen.generate.values import finalize

TRACE_FILTER = "kernelgen.trace"

_LINE = re.compile(r"[^\n]*\n|[^\n]+")


@dataclass(frozen=True)
class Line:
    text: str  # With its newline.
    template: str
    number: int


@dataclass(frozen=True)
class _Piece:
    text: str
    template: str
    number: int
    is_verbatim: bool  # A value's lines all come from one line; verbatim text moves on.


class Traced(str):
    """Rendered text, such as a macro's result. Any operation on it gives an ordinary string."""

    pieces: tuple[_Piece, ...]

    def __str__(self) -> str:
        return self


def _traced(text: str, pieces: tuple[_Piece, ...]) -> Traced:
    result = Traced(text)
    result.pieces = pieces
    return result


@jinja2.pass_context  # This keeps jinja from folding constant text into plain strings.
def trace(_: object, value: object, template: str, number: int, is_verbatim: bool) -> Traced:
    if isinstance(value, Traced):
        return value
    text = str(finalize(value))
    return _traced(text, (_Piece(text, template, number, is_verbatim),))


def join(texts: Iterable[str]) -> Traced:
    parts = list(texts)
    pieces = (piece for part in parts if isinstance(part, Traced) for piece in part.pieces)
    return _traced("".join(parts), tuple(pieces))


def add_tracing(tree: nodes.Template, template: str) -> None:
    """Sends everything that the template writes through `trace`."""

    def tracing(node: nodes.Expr, number: int) -> nodes.Filter:
        origin = [template, number, isinstance(node, nodes.TemplateData)]
        arguments = [nodes.Const(each) for each in origin]
        return nodes.Filter(node, TRACE_FILTER, arguments, [], None, None, lineno=number)

    for output in list(tree.find_all(nodes.Output)):
        output.nodes = [tracing(node, node.lineno) for node in output.nodes]
    for block in list(tree.find_all(nodes.FilterBlock)):
        block.filter = tracing(block.filter, block.lineno)


def _fragments(text: Traced) -> Iterator[Line]:
    for piece in text.pieces:
        for index, fragment in enumerate(_LINE.findall(piece.text)):
            yield Line(fragment, piece.template, piece.number + index * piece.is_verbatim)


def lines(text: Traced) -> list[Line]:
    """A line that has several origins gets that of its first visible character."""
    result: list[Line] = []
    for fragment in _fragments(text):
        if result and not result[-1].text.endswith("\n"):
            start = result.pop()
            origin = fragment if start.text.isspace() else start
            fragment = Line(start.text + fragment.text, origin.template, origin.number)
        result.append(fragment)
    return result
