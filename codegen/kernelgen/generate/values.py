"""How a point's values behave in a template: they compare as themselves and print as C++."""

from collections.abc import Mapping
from typing import Any

from kernelgen.generate.untyped import Guarded, Untyped
from kernelgen.model import Value, as_value, value_text

# Of a whole value, or of a tuple's items by their text.
Spelling = str | Mapping[str, str]


class _Spelled:
    value: Value
    spelling: str

    def __str__(self) -> str:
        return self.spelling


class _String(_Spelled, str):
    pass


class _GuardedString(_Spelled, Guarded):
    pass


class _Integer(_Spelled, int):
    """Also stands for booleans, since bool cannot be subclassed."""


class _Float(_Spelled, float):
    pass


class _Tuple(_Spelled, tuple[Value, ...]):
    pass


class _Nothing(_Spelled):
    """None, with a spelling."""

    def __bool__(self) -> bool:
        return False

    def __eq__(self, other: object) -> bool:
        return unspelled(other) is None

    def __hash__(self) -> int:
        return hash(None)


class BareTuple(tuple[Value, ...]):
    """An axis's tuple without a spelling. In C++, (128, 64) would be one number: 64."""


def _with_items_spelled(value: Value, spellings: Mapping[str, str]) -> Any:
    if isinstance(value, tuple):
        return BareTuple(_with_items_spelled(item, spellings) for item in value)
    return spelled(value, spellings.get(value_text(value)))


def spelled(value: Value, spelling: Spelling | None) -> Any:
    result: _Spelled
    value = as_value(value)
    if isinstance(spelling, Mapping):
        return _with_items_spelled(value, spelling)
    if value is None or isinstance(value, tuple):
        if spelling is None:
            return None if value is None else BareTuple(value)
        result = _Nothing() if value is None else _Tuple(value)
    elif isinstance(value, Untyped):
        advice = value.advice
        result, value = _GuardedString(value), Guarded(value)
        result.advice = value.advice = advice
    elif isinstance(value, str):
        result = _String(value)
    else:
        result = _Float(value) if isinstance(value, float) else _Integer(value)
    result.value = value
    result.spelling = value_text(value) if spelling is None else spelling
    return result


def has_spelling(value: object) -> bool:
    return isinstance(value, _Spelled)


def unspelled(value: object) -> object:
    """The filter `value`, which gives an axis's value as it was declared."""
    if isinstance(value, _Tuple):
        return BareTuple(value)
    return value.value if isinstance(value, _Spelled) else value


def is_exactly(boolean: bool, value: object) -> bool:
    """The tests `true` and `false`. Comparing first lets an untyped string object."""
    return isinstance(value, str | int) and value == boolean and unspelled(value) is boolean
