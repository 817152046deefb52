"""Strings that their author may have meant as numbers or booleans, such as OFF and 0x40.

They print as they are. An operation whose result depends on which was meant is an error.
"""

import contextlib
import operator
import re
from collections.abc import Callable
from typing import Any, NoReturn

BOOLEAN_WORDS = {"true": True, "on": True, "yes": True, "y": True}
BOOLEAN_WORDS |= {"false": False, "off": False, "no": False, "n": False}

_NOTHING = ("none", "null")


def looks_typed(text: str) -> bool:
    return bool(re.match(r"[-+]?\.?[0-9]", text)) or text.lower() in (*BOOLEAN_WORDS, *_NOTHING)


def _other_reading(text: str) -> float | None:
    if text.lower() in (*BOOLEAN_WORDS, *_NOTHING):
        return BOOLEAN_WORDS.get(text.lower(), False)
    with contextlib.suppress(ValueError):
        return int(text.rstrip("uUlL"), 0)
    with contextlib.suppress(ValueError):
        return float(text.rstrip("fF"))
    return None


class Untyped(str):
    """Marks such a string in a point. Outside a template it is an ordinary string."""

    advice: str

    @classmethod
    def of(cls, text: str, advice: str) -> "Untyped":
        result = cls(text)
        result.advice = advice
        return result


def _arithmetic(name: str) -> Callable[..., Any]:
    def operate(self: "Guarded", other: object = 0) -> Any:
        if isinstance(other, int | float) or (isinstance(other, Guarded) and self.is_number):
            self.refuse("a number")
        method = getattr(str, name, None)
        return method(self, other) if method else NotImplemented

    return operate


def _comparison(name: str) -> Callable[..., Any]:
    def compare(self: "Guarded", other: object) -> Any:
        result = getattr(str, name)(self, other)
        if isinstance(other, Guarded):
            left, right = _other_reading(self.text), _other_reading(other.text)
            if left is None or right is None or getattr(operator, name)(left, right) == result:
                return result
        return _arithmetic(name)(self, other)

    return compare


class Guarded(str):
    """What an untyped string is within a template."""

    advice: str

    @property
    def text(self) -> str:
        return str.__str__(self)

    @property
    def is_number(self) -> bool:
        return not self.text.isalpha()

    def refuse(self, use: str) -> NoReturn:
        raise ValueError(f"the string {self.text!r} is used as {use}; {self.advice}")

    def __bool__(self) -> bool:
        if _other_reading(self.text) == 0:
            self.refuse("a condition, where it would count as true")
        return self.text != ""

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int | float) and _other_reading(self.text) == other:
            self.refuse("a number" if self.is_number else "a boolean")
        return str.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__
    __add__, __radd__ = _arithmetic("__add__"), _arithmetic("__radd__")
    __sub__, __rsub__ = _arithmetic("__sub__"), _arithmetic("__rsub__")
    __mul__, __rmul__ = _arithmetic("__mul__"), _arithmetic("__rmul__")
    __mod__, __rmod__ = _arithmetic("__mod__"), _arithmetic("__rmod__")
    __pow__, __rpow__ = _arithmetic("__pow__"), _arithmetic("__rpow__")
    __truediv__, __rtruediv__ = _arithmetic("__truediv__"), _arithmetic("__rtruediv__")
    __floordiv__, __rfloordiv__ = _arithmetic("__floordiv__"), _arithmetic("__rfloordiv__")
    __lt__, __le__ = _comparison("__lt__"), _comparison("__le__")
    __gt__, __ge__ = _comparison("__gt__"), _comparison("__ge__")
    __neg__ = _arithmetic("__neg__")


def guard_conversion(convert: Callable[..., Any]) -> Callable[..., Any]:
    """Keeps the filters `int` and `float` from giving 0 for ON or 0x40."""

    def guarded(value: object, *arguments: object, **options: object) -> Any:
        result = convert(value, *arguments, **options)
        if isinstance(value, Guarded) and not arguments and not options:
            reading = _other_reading(value.text)
            if reading is not None and result != convert(reading):
                value.refuse("a number")
        return result

    return guarded
