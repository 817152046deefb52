"""Prints docs/rules.md, from the docstrings of what rules/defs.bzl exports.

Starlark's syntax is a subset of Python's, so `ast` reads it. Stardoc cannot be had offline.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

RULES = Path(__file__).resolve().parents[2] / "rules"

Argument = tuple[str, str | None, str]  # Name, default, description. A field has no default.


def _parse(path: Path) -> ast.Module:
    return ast.parse(path.read_text(encoding="utf-8"))


def _keywords(call: ast.expr) -> dict[str | None, ast.expr]:
    assert isinstance(call, ast.Call)
    return {keyword.arg: keyword.value for keyword in call.keywords}


def _assignments(module: ast.Module) -> dict[str, ast.expr]:
    return {ast.unparse(s.targets[0]): s.value for s in module.body if isinstance(s, ast.Assign)}


def _of_function(
    function: ast.FunctionDef, constants: dict[str, ast.expr]
) -> tuple[str, list[Argument]]:
    text, _, rest = (ast.get_docstring(function) or "").partition("\nArgs:\n")
    described, _, returned = rest.partition("\nReturns:\n")
    defaults = {
        argument.arg: f"`{ast.unparse(constants.get(ast.unparse(default), default))}`"
        for argument, default in zip(
            function.args.kwonlyargs, function.args.kw_defaults, strict=True
        )
        if default
    }
    _, *fields = re.split(r"^    (\S+): ", described, flags=re.MULTILINE)
    arguments: list[Argument] = [
        (name, "" if name.startswith("*") else defaults.get(name, "required"), description)
        for name, description in zip(fields[::2], fields[1::2], strict=True)
    ]
    return text + (returned and f"\nReturns: {' '.join(returned.split())}"), arguments


def _of_rule(call: ast.expr) -> tuple[str, list[Argument]]:
    rule = _keywords(call)
    if "fields" in rule:
        fields = ast.literal_eval(rule["fields"])
        return ast.literal_eval(rule["doc"]), [(name, None, doc) for name, doc in fields.items()]
    assert isinstance(rule["attrs"], ast.Dict)
    arguments: list[Argument] = [
        (ast.literal_eval(name), "required", ast.literal_eval(_keywords(attribute)["doc"]))
        for name, attribute in zip(rule["attrs"].keys, rule["attrs"].values, strict=True)
        if name
    ]
    return ast.literal_eval(rule["doc"]), arguments


def _section(name: str, module: ast.Module) -> Iterator[str]:
    constants = _assignments(module)
    functions = {s.name: s for s in module.body if isinstance(s, ast.FunctionDef)}
    text, arguments = (
        _of_function(functions[name], constants) if name in functions else _of_rule(constants[name])
    )
    titles = ["Field", "Meaning"] if arguments[0][1] is None else ["Argument", "Default", "Meaning"]
    yield f"\n## {name}\n\n{text.strip()}\n\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|"
    for argument, default, description in arguments:
        starlark = [] if default is None else [default.replace("'", '"')]
        yield f"| {' | '.join([f'`{argument}`', *starlark, ' '.join(description.split())])} |"


def reference() -> Iterator[str]:
    public = _parse(RULES / "defs.bzl")
    yield "<!-- Written by tools/docs/reference.py from the docstrings in rules/. -->\n"
    yield f"# Rule reference\n\n{ast.get_docstring(public)}\n"
    yield "Load them from `@rules_kernelgen//rules:defs.bzl`."
    loads = [node for node in ast.walk(public) if isinstance(node, ast.Call)]
    files = {ast.literal_eval(load.keywords[0].value): load.args[0] for load in loads}
    for name, label in sorted(files.items(), key=lambda item: (item[0][0].isupper(), item[0])):
        file = ast.literal_eval(label).removeprefix("//rules/").replace(":", "/")
        yield from _section(name, _parse(RULES / file))


if __name__ == "__main__":
    print("\n".join(reference()))
