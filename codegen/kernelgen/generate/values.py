"""How a point's values behave in a template: they compare as themselves and print as C++."""

from kernelgen.generate.untyped import Guarded, Untyped
from kernelgen.model import Value, value_text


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


def spelled(value: Value, spelling: str | None) -> Value:
    result: _String | _GuardedString | _Integer
    if isinstance(value, Untyped):
        result = _GuardedString(value)
        result.advice = value.advice
        result.value = Guarded(value)
        result.value.advice = value.advice
    else:
        result = _String(value) if isinstance(value, str) else _Integer(value)
        result.value = value
    result.spelling = value_text(value) if spelling is None else spelling
    return result


def unspelled(value: object) -> object:
    """The filter `value`, which gives an axis's value as it was declared."""
    return value.value if isinstance(value, _Spelled) else value


def is_exactly(boolean: bool, value: object) -> bool:
    """The tests `true` and `false`. Comparing first lets an untyped string object."""
    return value == boolean and unspelled(value) is boolean if isinstance(value, Value) else False


def finalize(value: object) -> object:
    """Makes the booleans that a template computes print as C++ too."""
    return value_text(value) if isinstance(value, bool) else value
