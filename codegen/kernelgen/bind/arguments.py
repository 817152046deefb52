"""The C++ argument lists of a kernel_op: `call`, `grid` and the like."""

import re
from collections.abc import Collection, Iterator

from kernelgen.model import UserError
from kernelgen.own_templates import string_literal

_TOKEN = re.compile(r"""//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|->|::|\s+|.""")
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_LITERAL = re.compile(r"-?[0-9][\w.']*|nullptr|NULL")


def _tokens(text: str) -> list[str]:
    return [" " if token.startswith(("//", "/*")) else token for token in _TOKEN.findall(text)]


def variables(text: str) -> set[str]:
    """The names in it that are no members."""
    tokens = [token for token in _tokens(text) if not token.isspace()]
    pairs = zip(["", *tokens], tokens, strict=False)
    return {
        name for before, name in pairs if name.isidentifier() and before not in (".", "->", "::")
    }


def pointers(text: str) -> set[str]:
    """The names in it whose address the function may get, if they are tensors."""
    tokens = ["", *(token for token in _tokens(text) if not token.isspace()), "", ""]
    return {
        name
        for before, name, after, member in zip(*(tokens[i:] for i in range(4)), strict=False)
        if before not in (".", "->", "::", "!")
        and after not in ("?", "&", "|")
        and (after != "." or member == "data")
    }


def strides(text: str, name: str) -> list[int]:
    """The dimensions whose stride the text takes from the tensor `name`."""
    found = re.findall(rf"(?<![\w.]){name}\s*\.\s*stride\s*\(([^)]*)\)", "".join(_tokens(text)))
    for each in found:
        if not each.strip().isdigit():
            raise UserError(f"call has {name}.stride({each}); expected a number from 0 in it")
    return [int(each) for each in found]


def _depths(tokens: list[str], values: Collection[str]) -> Iterator[int]:
    """How many brackets are round each token. `<` is one if it touches the name of a template."""
    pending: list[str] = []
    for before, token in zip([" ", *tokens], tokens, strict=False):
        if token in ")]}":
            while pending and pending[-1] == ">":
                pending.pop()
            if not pending or pending.pop() != token:
                raise UserError(f"`{''.join(tokens)}` has a {token} that closes nothing")
        elif token == ">" and pending and pending[-1] == ">":
            pending.pop()
        yield len(pending)
        if token in "([{" or (token == "<" and before.isidentifier() and before not in values):
            pending.append(_CLOSERS[token])
    if pending:
        raise UserError(f"`{''.join(tokens)}` lacks a {pending[-1]}")


def split(text: str, values: Collection[str]) -> list[str]:
    """The arguments of a list. `values` are names that are no templates."""
    tokens, arguments = _tokens(text), [""]
    for token, depth in zip(tokens, list(_depths(tokens, values)), strict=True):
        if token == "," and depth == 0:
            arguments.append("")
        else:
            arguments[-1] += token
    arguments = [each.strip() for each in arguments]
    if "" in arguments[:-1]:
        raise UserError(f"`{text}` has an empty argument")
    return [each for each in arguments if each]


def _checked(argument: str, values: Collection[str]) -> str:
    if designated := re.fullmatch(r"(\.\w+\s*=\s*)(.*)", argument, re.DOTALL):
        return designated[1] + _checked(designated[2], values)
    if braced := re.fullmatch(r"([\w:<>,\s]*)\{(.*)\}", argument, re.DOTALL):
        return f"{braced[1]}{{{checked(braced[2], values)}}}"
    if _LITERAL.fullmatch(argument):
        return argument
    return f"::kernelgen::op::pass(({argument}), {string_literal(' '.join(argument.split()))})"


def checked(text: str, values: Collection[str]) -> str:
    """The list, with a range check on each argument and on each field of one in braces."""
    return ", ".join(_checked(argument, values) for argument in split(text, values))
