"""Reads the values of `--spelling`."""

import ast
import contextlib
import re
from collections.abc import Iterable, Mapping, Sequence

from kernelgen.generate.untyped import BOOLEAN_WORDS
from kernelgen.generate.values import Spelling
from kernelgen.model import Params, UserError, Value, items_of, value_text


def _key(axis: str, value: Value) -> str:
    return f"{axis}={value_text(value)}"


def _split(term: str, valid: Mapping[str, Value]) -> tuple[str, str]:
    """Takes the longest value that fits, since a value such as <= has an equals sign itself."""
    axis, *parts = term.split("=")
    for count in range(len(parts) - 1, 0, -1):
        value, text = "=".join(parts[:count]).strip(), "=".join(parts[count:]).strip()
        if (key := _key(axis.strip(), value)) in valid:
            return key, text
        key = _key(axis.strip(), BOOLEAN_WORDS.get(value.lower(), value))
        if isinstance(valid.get(key), bool):
            return key, text
        with contextlib.suppress(SyntaxError, TypeError, ValueError):
            key = _key(axis.strip(), ast.literal_eval(value))
            if isinstance(valid.get(key, ""), tuple | float | None):
                return key, text
    raise UserError(
        f"--spelling {term!r}: expected AXIS=VALUE=TEXT, for one of: {', '.join(valid)}"
    )


class Spellings:
    def __init__(self, terms: Sequence[str], points: Iterable[Params]) -> None:
        valid = {
            _key(axis, each): each
            for params in points
            for axis, value in params.items()
            for each in [value, *items_of(value)]
        }
        self._texts: dict[str, str] = {}
        for term in terms:
            key, text = _split(term, valid)
            axis = key.partition("=")[0]
            for other in re.findall(r"[,;\s]((?:\w+=)?[^,;\s=]+)=(?!=)", text):
                if other in valid or _key(axis, other) in valid:
                    raise UserError(
                        f"--spelling {term!r} also seems to spell {other}; give each value its own "
                        "--spelling, or put a space before the = if it is C++"
                    )
            if self._texts.setdefault(key, text) != text:
                raise UserError(
                    f"--spelling gives {key} both {self._texts[key]!r} and {text!r}; keep one"
                )

    def _of_value(self, axis: str, value: Value) -> Spelling | None:
        if _key(axis, value) in self._texts:
            return self._texts[_key(axis, value)]
        items = [item for item in items_of(value) if _key(axis, item) in self._texts]
        return {value_text(item): self._texts[_key(axis, item)] for item in items} or None

    def of(self, params: Params) -> dict[str, Spelling]:
        """The spelling of each of a point's values that has one, by axis."""
        found = {axis: self._of_value(axis, value) for axis, value in params.items()}
        return {axis: spelling for axis, spelling in found.items() if spelling is not None}
