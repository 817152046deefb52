"""Finds the variables that a template needs, without rendering it.

Rendering reports an unknown variable only at the points that reach it, by which time the others
would be compiling.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from jinja2 import nodes

from kernelgen.generate import functions

_IMPLICIT = {"caller", "kwargs", "loop", "self", "super", "varargs"}
_GUARDS = {"d", "default", "defined", "undefined"}


@dataclass(frozen=True)
class Use:
    name: str
    template: str
    line: int


def _provided(tree: nodes.Template) -> Iterator[str]:
    """The names that a template binds, or tests for."""
    for name in tree.find_all(nodes.Name):
        if name.ctx != "load":
            yield name.name
    yield from (macro.name for macro in tree.find_all(nodes.Macro))
    yield from (statement.target for statement in tree.find_all(nodes.Import))
    for statement in tree.find_all(nodes.FromImport):
        yield from (item if isinstance(item, str) else item[1] for item in statement.names)
    guards: Iterator[nodes.Filter | nodes.Test] = tree.find_all((nodes.Filter, nodes.Test))
    for guard in guards:
        if guard.name in _GUARDS and isinstance(guard.node, nodes.Name):
            yield guard.node.name


def free_variables(trees: Mapping[str, nodes.Template]) -> list[Use]:
    """The uses of names that none of the templates provides."""
    provided = _IMPLICIT.union(*map(_provided, trees.values()))
    calls = {id(name) for tree in trees.values() for _, name in functions.uses(tree)}
    return [
        Use(name.name, template, name.lineno)
        for template, tree in trees.items()
        for name in tree.find_all(nodes.Name)
        if name.name not in provided and id(name) not in calls
    ]
