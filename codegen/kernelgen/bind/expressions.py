"""The expressions of sizes, `derived` and `requires`: a part of Python that is also made C++."""

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from kernelgen.model import UserError
from kernelgen.own_templates import string_literal

FUNCTIONS = ("ceil_div", "round_up", "min", "max")

# Of the tree of an expression. A sum of n terms is n deep.
MAX_DEPTH = 100

_OPERATORS: dict[type, str] = {
    ast.Add: "::kernelgen::op::add({}, {})",
    ast.Sub: "::kernelgen::op::subtract({}, {})",
    ast.Mult: "::kernelgen::op::multiply({}, {})",
    ast.FloorDiv: "::kernelgen::op::floor_div({}, {})",
    ast.Mod: "::kernelgen::op::floor_mod({}, {})",
    ast.Eq: "({} == {})",
    ast.NotEq: "({} != {})",
    ast.Lt: "({} < {})",
    ast.LtE: "({} <= {})",
    ast.Gt: "({} > {})",
    ast.GtE: "({} >= {})",
    ast.USub: "::kernelgen::op::multiply(-1, {})",
    ast.Not: "(!{})",
    ast.And: " && ",
    ast.Or: " || ",
}


def parse_python(source: str, mode: str, where: str) -> Any:
    """Raises SyntaxError as ast.parse does, and refuses a tree that is too deep to walk."""
    too_deep = UserError(
        f"{where} has over {MAX_DEPTH} operations in a row, or inside each other; give parts of "
        "it names in derived"
    )
    try:
        tree = ast.parse(source, mode=mode)
    except (RecursionError, MemoryError):
        raise too_deep from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH + 3):  # The root, and a name with its context, come on top.
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise too_deep
    return tree


@dataclass(frozen=True)
class Layout:
    """A tensor's stride in one dimension, or its alignment."""

    tensor: str
    dimension: int | None

    def __str__(self) -> str:
        method = "alignment()" if self.dimension is None else f"stride({self.dimension})"
        return f"{self.tensor}.{method}"


def _layout(node: ast.AST) -> Layout | None:
    match node:
        case ast.Call(ast.Attribute(ast.Name(name), "stride"), [ast.Constant(int(dimension))], []):
            return Layout(name, dimension)
        case ast.Call(ast.Attribute(ast.Name(name), "alignment"), [], []):
            return Layout(name, None)
    return None


def _walk(node: ast.AST) -> Iterator[ast.AST]:
    """Leaves out the names of functions, and the insides of a layout."""
    yield node
    if not _layout(node):
        for child in node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node):
            yield from _walk(child)


def _comparisons(node: ast.Compare, optional: Collection[str]) -> str:
    """As in Python, each operand is computed once, and only while all tests so far hold."""

    def operand(child: ast.expr) -> str:
        return f"::kernelgen::op::exact({_cpp(child, optional)})"

    match node:
        case ast.Compare(ast.Name(name), [ast.Is() | ast.IsNot() as test], [ast.Constant(None)]):
            if name not in optional:
                raise UserError(f"{name} is compared with None, but it is not optional")
            return f"(!{name})" if isinstance(test, ast.Is) else f"static_cast<bool>({name})"
    statements = [f"const auto kg_0 = {operand(node.left)};"]
    for i, pair in enumerate(zip(node.ops, node.comparators, strict=True)):
        match pair:
            case ast.In() | ast.NotIn(), ast.Tuple([_, *_] as items) | ast.List(
                [_, *_] as items
            ) if i + 1 == len(node.ops):
                among = " || ".join(f"kg_{i} == {operand(item)}" for item in items)
                holds = f"({among})" if isinstance(pair[0], ast.In) else f"(!({among}))"
            case operator, right if type(operator) in _OPERATORS:
                statements.append(f"const auto kg_{i + 1} = {operand(right)};")
                holds = _OPERATORS[type(operator)].format(f"kg_{i}", f"kg_{i + 1}")
            case _:
                raise _unsupported(node)
        statements.append(f"if (!{holds}) return false;")
    return f"[&] {{ {' '.join(statements)} return true; }}()"


def _cpp(node: ast.expr, optional: Collection[str]) -> str:
    def of(child: ast.expr) -> str:
        return _cpp(child, optional)

    match node:
        case ast.Name(name):
            return f"{name}.value()" if name in optional else name
        case ast.Constant(bool(value)):
            return str(value).lower()
        case ast.Constant(int(value)):
            if value >= 2**63:
                raise UserError(f"{value} does not fit 64 bits; the most is {2**63 - 1}")
            return f"::std::int64_t{{{value}}}"
        case ast.Constant(float(value)):
            return repr(value)
        case ast.Constant(str(value)):
            return f"::std::string_view({string_literal(value)})"
        case ast.Tuple([_, *_] as items):
            return f"::std::array{{{', '.join(map(of, items))}}}"
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)].format(of(left), of(right))
        case ast.UnaryOp(operator, operand) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)].format(of(operand))
        case ast.BoolOp(operator, values):
            # Python's `and` and `or` return an operand, so they agree with C++ only on booleans.
            truths = [f"::kernelgen::op::truth({of(value)})" for value in values]
            return f"({_OPERATORS[type(operator)].join(truths)})"
        case ast.Compare():
            return _comparisons(node, optional)
        case ast.IfExp(test, chosen, otherwise):
            return f"({of(test)} ? {of(chosen)} : {of(otherwise)})"
        case ast.Call(ast.Name(name), [first, second], []) if name in FUNCTIONS:
            return f"::kernelgen::op::functions::{name}({of(first)}, {of(second)})"
        case _ if _layout(node):
            return ast.unparse(node)
    raise _unsupported(node)


def _unsupported(node: ast.expr) -> UserError:
    return UserError(
        f"cannot compute `{ast.unparse(node)}`; an expression may have names, numbers, strings, "
        "tuples, + - * // %, comparisons, in, is None, and, or, not, if and else, "
        "x.stride(0), x.alignment(), and these "
        f"functions of two numbers: {', '.join(FUNCTIONS)}"
    )


@dataclass(frozen=True)
class Expression:
    node: ast.expr

    @classmethod
    def parse(cls, text: str, where: str) -> "Expression":
        try:
            return cls(parse_python(f"({text}\n)", "eval", where).body)
        except SyntaxError as error:
            raise UserError(f"{where} is {text!r}, which is no expression: {error.msg}") from None

    @property
    def text(self) -> str:
        return ast.unparse(self.node)

    @property
    def name(self) -> str | None:
        """The name that is the whole expression."""
        return self.node.id if isinstance(self.node, ast.Name) else None

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(x.id for x in _walk(self.node) if isinstance(x, ast.Name)))

    @property
    def values(self) -> list[str]:
        """The names that it does more with than to compare them with None."""
        tested = {
            node.left
            for node in _walk(self.node)
            if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Is | ast.IsNot)
        }
        return [x.id for x in _walk(self.node) if isinstance(x, ast.Name) and x not in tested]

    @property
    def layouts(self) -> list[Layout]:
        return list(dict.fromkeys(filter(None, map(_layout, _walk(self.node)))))

    @property
    def outcomes(self) -> list["Expression"]:
        """The parts of it of which one is its value."""
        if not isinstance(self.node, ast.IfExp):
            return [self]
        return Expression(self.node.body).outcomes + Expression(self.node.orelse).outcomes

    def cpp(self, optional: Collection[str]) -> str:
        """`optional` are the names that may be None."""
        return _cpp(self.node, optional)

    def python(self) -> str:
        """The functions get an underscore, since an op may be called `max`."""
        copy = ast.parse(f"({self.text})", mode="eval")
        for node in ast.walk(copy):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                node.func.id = f"_{node.func.id}"
        return ast.unparse(copy)
