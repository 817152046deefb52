"""Remembers which line of which template wrote each line of the generated text.

The origins travel beside the text and never in it, so they cannot change what a template gives.
"""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass

import jinja2
from jinja2 import nodes

from kernelgen.generate.printing import through
from kernelgen.model import finalize

TRACE_FILTER = "kernelgen.trace"

_LINE = re.compile(r"[^\n]*\n|[^\n]+")


@dataclass(frozen=True)
class Line:
    text: str  # With its newline.
    template: str
    number: int


class Traced(str):
    """Rendered text, such as a macro's result. Any operation on it gives an ordinary string."""

    fragments: list[Line]  # Each is a line, or a part of one.

    def __str__(self) -> str:
        return self


@functools.lru_cache(maxsize=4096)  # Most text is the same at every point.
def _traced(text: str, template: str, number: int, is_verbatim: bool) -> Traced:
    """A value's lines all come from one line of the template. Verbatim text moves on."""
    result = Traced(text)
    result.fragments = [
        Line(fragment, template, number + index * is_verbatim)
        for index, fragment in enumerate(_LINE.findall(text))
    ]
    return result


@jinja2.pass_context  # This keeps jinja from folding constant text into plain strings.
def trace(_: object, value: object, template: str, number: int, is_verbatim: bool) -> Traced:
    if isinstance(value, Traced):
        return value
    return _traced(str(finalize(value)), template, number, is_verbatim)


def join(texts: Iterable[str]) -> Traced:
    parts = list(texts)
    result = Traced("".join(parts))
    result.fragments = [
        fragment for part in parts if isinstance(part, Traced) for fragment in part.fragments
    ]
    return result


def add_tracing(tree: nodes.Template, template: str) -> None:
    """Sends everything that the template writes through `trace`."""
    escaped: set[int] = set()
    for scope in list(tree.find_all(nodes.ScopedEvalContextModifier)):
        # Escaping drops the origins, so an autoescape block is traced as a whole.
        escaped.update(map(id, scope.find_all(nodes.Output)))
        whole = nodes.Filter(None, "string", [], [], None, None, lineno=scope.lineno)
        scope.body = [nodes.FilterBlock(scope.body, whole, lineno=scope.lineno)]
    for output in list(tree.find_all(nodes.Output)):
        if id(output) not in escaped:
            output.nodes = [
                through(TRACE_FILTER, node, template, node.lineno, type(node) is nodes.TemplateData)
                for node in output.nodes
            ]
    for block in list(tree.find_all(nodes.FilterBlock)):
        block.filter = through(TRACE_FILTER, block.filter, template, block.lineno, False)


def lines(text: Traced) -> list[Line]:
    """A line that has several origins gets that of its first visible character."""
    result: list[Line] = []
    pending, origin = "", None
    for fragment in text.fragments:
        if origin is None or pending.isspace():
            origin = fragment
        pending += fragment.text
        if pending.endswith("\n"):
            result.append(Line(pending, origin.template, origin.number))
            pending, origin = "", None
    if origin:
        result.append(Line(pending, origin.template, origin.number))
    return result
