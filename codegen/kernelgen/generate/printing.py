"""Keeps Python's spellings, such as True and None, out of the text that a template makes."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

import jinja2
from jinja2 import filters, nodes

from kernelgen.generate.values import BareTuple, has_spelling, spelled, unspelled

_TEXT_FILTERS = "capitalize center e escape format lower replace safe string title trim upper"
_OPEN_COMMENT = re.compile(r"(//[^\n]*|/\*(?:(?!\*/).)*)\Z", re.DOTALL)


class UnprintableError(ValueError):
    def __init__(self, value: object) -> None:
        if value is None:
            problem = "none has no spelling in C++; print a string, such as 'nullptr'"
            problem += ", or give None a spelling if it is an axis's value"
        elif isinstance(value, BareTuple):
            problem = (
                f"the tuple {value} has no spelling in C++; index it, unpack it, "
                "print its items with | join(', '), or give it a spelling"
            )
        elif callable(value):
            problem = "a macro or a function has no spelling in C++; call it, with ()"
        else:
            problem = (
                f"a {type(value).__name__} has no spelling in C++; "
                "print its items, for example with | join(', ')"
            )
        super().__init__(problem)


def _is_numbers(value: object) -> bool:
    """Whether it prints like (1, 2) or [1, 2], which can be arguments, a subscript or JSON."""
    if isinstance(value, list) or (isinstance(value, tuple) and len(value) != 1):
        return all(map(_is_numbers, value))
    return isinstance(value, int | float) and not isinstance(value, bool)


def _boolean(value: Any) -> Any:
    """A computed boolean then behaves like an axis's: `%s` gives true, and `%d` gives 1."""
    return spelled(value, None) if isinstance(value, bool) else value


def _operand(value: Any) -> Any:
    """What a filter or a format turns into text. Either may take a list apart."""
    if value is None or (callable(value) and not isinstance(value, jinja2.Undefined)):
        raise UnprintableError(value)
    return _boolean(value)


def _operands(value: Any) -> Any:
    """The right side of `%`."""
    if isinstance(value, dict):
        return {key: _boolean(item) for key, item in value.items()}
    return tuple(map(_operand, value)) if isinstance(value, tuple) else _operand(value)


def _printable(value: Any) -> Any:
    if isinstance(value, BareTuple):
        raise UnprintableError(value)
    if isinstance(value, str | int | jinja2.Undefined) or has_spelling(value) or _is_numbers(value):
        return _boolean(value)
    raise UnprintableError(value)


def _text_filter(original: Callable[..., Any]) -> Callable[..., Any]:
    subject = int(hasattr(original, "jinja_pass_arg"))  # Some take jinja's context first.

    @functools.wraps(original)
    def apply(*arguments: Any, **options: Any) -> Any:
        _operand(arguments[subject])
        return original(*map(_boolean, arguments), **_operands(options))

    return apply


@jinja2.pass_eval_context
def _join(
    context: nodes.EvalContext, items: Iterable[Any], d: str = "", attribute: str | None = None
) -> str:
    if attribute is not None:
        items = map(filters.make_attrgetter(context.environment, attribute), items)
    return filters.sync_do_join(context, map(_printable, items), d)


def _declared(value: Any) -> Any:
    if isinstance(value, dict):
        return {unspelled(key): _declared(item) for key, item in value.items()}
    return list(map(_declared, value)) if isinstance(value, list | tuple) else unspelled(value)


@jinja2.pass_eval_context
def _tojson(context: nodes.EvalContext, value: Any, indent: int | None = None) -> str:
    return filters.do_tojson(context, _declared(value), indent)


FILTERS: dict[str, Callable[..., Any]] = {
    **{name: _text_filter(filters.FILTERS[name]) for name in _TEXT_FILTERS.split()},
    "join": _join,
    "tojson": _tojson,
    "kernelgen.printable": _printable,
    "kernelgen.operands": _operands,
}


def through(name: str, node: nodes.Expr, *arguments: object) -> nodes.Filter:
    """The expression `node | name(arguments)`."""
    constants = [nodes.Const(each) for each in arguments]
    return nodes.Filter(node, name, constants, [], None, None, lineno=node.lineno)


def add_checks(tree: nodes.Template) -> None:
    """Covers the ways to make text that are not filters: {{ }}, `~`, `%` and `.format()`."""
    for output in list(tree.find_all(nodes.Output)):
        before = ""
        for index, node in enumerate(output.nodes):
            if isinstance(node, nodes.TemplateData):
                before += node.data
            elif not _OPEN_COMMENT.search(before):  # Any spelling will do in a C++ comment.
                output.nodes[index] = through("kernelgen.printable", node)
    for concat in list(tree.find_all(nodes.Concat)):
        concat.nodes = [through("kernelgen.printable", node) for node in concat.nodes]
    for modulo in list(tree.find_all(nodes.Mod)):
        modulo.right = through("kernelgen.operands", modulo.right)
    for call in list(tree.find_all(nodes.Call)):
        if isinstance(call.node, nodes.Getattr) and call.node.attr == "format":
            call.args = [through("kernelgen.operands", node) for node in call.args]
            for keyword in call.kwargs:
                keyword.value = through("kernelgen.operands", keyword.value)
