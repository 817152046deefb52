"""Reads the values of `--axis`."""

import ast
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kernelgen.cli.messages import warn
from kernelgen.generate.untyped import BOOLEAN_WORDS, Untyped, looks_typed
from kernelgen.model import UserError, Value, value_text

_FIELD = re.compile(r'\s*(?:"(?P<quoted>(?:[^"]|"")*)"\s*|(?P<bare>[^",\s][^,]*)?)(?P<comma>,|$)')
_CLOSERS = {"<": ">", "(": ")", "[": "]", "{": "}"}
# The words that make one C++ type or statement out of several words.
_QUALIFIERS = re.compile(
    r"\b(class|const|constexpr|enum|extern|inline|long|return|short|signed|static|struct|typename"
    r"|unsigned|volatile|__\w+__)\b"
)
_KINDS = ("bool", "str", "literal")
_QUOTE = "put it in double quotes, which the shell must pass on"


@dataclass(frozen=True)
class _Field:
    text: str
    is_quoted: bool


def _fields(where: str, text: str) -> Iterator[_Field]:
    position = 0
    while field := _FIELD.match(text, position):
        if field["quoted"] is not None:
            yield _Field(field["quoted"].replace('""', '"'), is_quoted=True)
        else:
            yield _Field((field["bare"] or "").strip(), is_quoted=False)
        if not field["comma"]:
            return
        position = field.end()
    raise UserError(
        f"{where}: expected a closing quote and then a comma in {text[position:].strip()}; "
        'within quotes, write a quote as ""'
    )


def _check_separators(where: str, text: str, is_alone: bool) -> None:
    """Notices a list that is separated by something other than commas."""
    words = text.replace(";", " ").split()
    are_typed = all(map(looks_typed, words))
    problem = f"{where}: {text!r} reads as one value; separate values with commas, or {_QUOTE}"
    if ";" in text:
        is_code = text.endswith(";") or re.search("[=(){}]", text)
        if words and (are_typed or not is_code):
            raise UserError(f"{problem}. CMake makes the commas with list(JOIN)")
    elif len(words) > 1 and are_typed and is_alone:
        raise UserError(problem)
    elif re.fullmatch(r"[\w:.]+(\s+[\w:.]+)+", text) and not _QUALIFIERS.search(text):
        warn(problem)


def _check_brackets(where: str, texts: Sequence[str]) -> None:
    """Notices one value, such as Pair<a,b>, that its own commas have cut up."""
    for opener, closer in _CLOSERS.items():
        start = None
        for index, text in enumerate(texts):
            depth = text.count(opener) - text.count(closer) if re.search(r"\w", text) else 0
            if depth > 0 and start is None:
                start = index
            is_end = depth < 0 and re.search(rf"\{closer}\s*(::.*|[*&;]*)$", text)
            if is_end and start is not None:
                whole = ",".join(texts[start : index + 1])
                raise UserError(
                    f"{where}: the commas cut {whole!r} apart; if it is one value, {_QUOTE}, "
                    "and if it is a list, leave the brackets out. NAME:literal=... takes tuples"
                )


def _booleans(where: str, texts: Sequence[str]) -> list[Value]:
    words = BOOLEAN_WORDS | {"1": True, "0": False}
    for text in texts:
        if text.lower() not in words:
            raise UserError(
                f"{where}: {text!r} is no boolean; the valid choices are: {', '.join(words)}"
            )
    return [words[text.lower()] for text in texts]


def _inferred(where: str, axis: str, texts: Sequence[str]) -> list[Value]:
    if all(re.fullmatch("0|-?[1-9][0-9]*", text) for text in texts):
        return [int(text) for text in texts]
    if all(text.lower() in ("false", "true") for text in texts):
        return _booleans(where, texts)
    advice = (
        f"{where} has strings, since its values are neither all decimal integers nor all true or "
        f"false. Write them so, convert them with | int or | float, or declare {axis}:bool=... "
        f"for booleans or {axis}:str=... for strings. {axis}:literal=... takes floats and None"
    )
    return [Untyped.of(text, advice) if looks_typed(text) else text for text in texts]


def check_value(value: object) -> None:
    """Raises ValueError for what no axis can have."""
    if isinstance(value, tuple):
        for item in value:
            check_value(item)
    elif isinstance(value, float):
        if not math.isfinite(value) or str(value) == "-0.0":
            raise ValueError(f"expected a finite float other than -0.0, not {value}")
    elif not isinstance(value, str | int | None):
        raise ValueError(
            f"expected strings, integers, booleans, floats, None and tuples of these, not {value}"
        )


def _literals(where: str, text: str) -> list[Value]:
    """Values as a BUILD file writes them."""
    try:
        values: list[Value] = ast.literal_eval(f"[{text}\n]")
    except (SyntaxError, TypeError, ValueError) as error:
        raise UserError(
            f"{where}: expected values as a BUILD file writes them, such as "
            "(128, 64), 0.5, None, True or 'text'"
        ) from error
    try:
        for value in values:
            check_value(value)
    except ValueError as error:
        raise UserError(f"{where}: {error}") from error
    if len({type(value) for value in values if value is not None}) > 1:
        raise UserError(f"{where}: expected values of one type, and None")
    return values


def _values(where: str, axis: str, kind: str, text: str) -> Sequence[Value]:
    if kind == "literal":
        return _literals(where, text)
    listed = list(_fields(where, " ".join(text.splitlines())))
    fields = [field for field in listed if field.text or field.is_quoted]
    if fields and len(fields) < len(listed):
        warn(f'{where}: an empty value is skipped; remove its comma, or write "" to keep it')
    bare = [field.text for field in fields if not field.is_quoted]
    for each in bare:
        _check_separators(where, each, is_alone=len(fields) == 1)
    _check_brackets(where, bare)
    texts = [field.text for field in fields]
    if kind == "str":
        return texts
    return _booleans(where, texts) if kind == "bool" else _inferred(where, axis, texts)


def parse_axes(terms: Sequence[str]) -> dict[str, Sequence[Value]]:
    axes: dict[str, Sequence[Value]] = {}
    for term in terms:
        where = f"--axis {term!r}"
        head, _, text = term.partition("=")
        axis, colon, kind = (part.strip() for part in head.partition(":"))
        if not axis.isidentifier() or axis == "symbol" or axis in axes:
            raise UserError(
                f"{where}: expected NAME=VALUE,... with a new identifier other than symbol"
            )
        if colon and kind not in _KINDS:
            raise UserError(
                f"{where}: unknown type {kind!r}; the valid choices are: {', '.join(_KINDS)}"
            )
        axes[axis] = _values(where, axis, kind, text)
        if not axes[axis] or len(set(map(value_text, axes[axis]))) != len(axes[axis]):
            raise UserError(f"{where}: expected at least one value, and none twice")
    return axes
