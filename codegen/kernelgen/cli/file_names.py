"""Names of generated files. tests/cases/file_names.bzl holds them equal to those of the rules."""

import re

from kernelgen.model import Params, UserError, Value, items_of, value_text

_MAX_BYTES = 120
_CONDITIONS = (bool, type(None))
_SAFE = re.compile(r"[A-Za-z0-9_.-]+")
_FIELD = re.compile(r"\{(\w*)(?::([^{}]*))?\}")
_EXTENSION = re.compile(r"\.[A-Za-z][^.}]*$")


def _digest(text: str) -> str:
    state = 0xCBF29CE484222325  # FNV-1a
    for byte in text.encode():
        state = (state ^ byte) * 0x100000001B3 % 2**64
    return f"{state:x}"


def _safe(text: str) -> str:
    if not text or _SAFE.fullmatch(text):
        return text
    return "_".join([*_SAFE.findall(text), _digest(text)[-8:]])


def _word(value: Value) -> str:
    items = items_of(value)
    return ("x" if all(type(item) in (int, float) for item in items) else "_").join(
        value_text(item).replace("+", "") if type(item) is float else _safe(value_text(item))
        for item in items
    )


def _shortened(name: str) -> str:
    if len(name) <= _MAX_BYTES:
        return name
    tail = f"_{_digest(name)}.{name.rpartition('.')[2]}"
    return name[: _MAX_BYTES - len(tail)] + tail


def is_plain_name(name: str) -> bool:
    return bool(_SAFE.fullmatch(name) and name.strip("."))


def default_name(library: str, params: Params, extension: str) -> str:
    words = [_safe(library)]
    for axis, value in sorted(params.items()):
        if not isinstance(value, str | bool):
            word = _word(value)
            words.append(axis + "_" * word[:1].isalpha() + word)
        elif value:
            words.append(_safe(value) if isinstance(value, str) else axis)
    return _shortened("_".join(words) + extension)


def patterned_name(pattern: str, params: Params, extension: str) -> str:
    def fill(field: re.Match[str]) -> str:
        axis, if_true = field.groups()
        valid = [each for each in params if if_true is None or type(params[each]) in _CONDITIONS]
        if axis not in valid:
            raise UserError(
                f"--file-name cannot use {field[0]}; the valid axes there are: {', '.join(valid)}"
            )
        return _word(params[axis]) if if_true is None else if_true * bool(params[axis])

    name = _FIELD.sub(fill, pattern)
    return _shortened(name if _EXTENSION.search(pattern) else name + extension)
