"""Offers jinja's own functions, such as `range` and `namespace`, only where they are called.

Anywhere else such a name is a variable like any other: an axis, or else unknown.
"""

from collections.abc import Iterator
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.defaults import DEFAULT_NAMESPACE

from kernelgen.generate.printing import through

FILTER = "kernelgen.function"


def function(value: object, name: str) -> Any:
    """A macro of the same name wins. An axis does not, since it cannot be called."""
    is_macro = callable(value) and not isinstance(value, jinja2.Undefined)
    return value if is_macro else DEFAULT_NAMESPACE[name]


def uses(tree: nodes.Template) -> Iterator[tuple[Any, nodes.Name]]:
    """Each name that stands for one of the functions, after the node whose `node` it is."""
    called = {each.node.name for each in tree.find_all(nodes.Call) if type(each.node) is nodes.Name}
    parent: Any
    for parent in tree.find_all((nodes.Call, nodes.Getattr, nodes.Assign)):
        name = parent.node
        if not isinstance(name, nodes.Name) or name.name not in DEFAULT_NAMESPACE:
            continue
        if (
            isinstance(parent, nodes.Call)
            or (isinstance(parent, nodes.Getattr) and parent.attr == "fromkeys")
            or (isinstance(parent, nodes.Assign) and getattr(parent.target, "name", "") in called)
        ):
            yield parent, name


def add_functions(tree: nodes.Template) -> None:
    for parent, name in list(uses(tree)):
        parent.node = through(FILTER, name, name.name)
