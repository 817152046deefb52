"""What the generator is told about a library."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Value = str | int | bool | float | tuple["Value", ...] | None
Params = Mapping[str, Value]
Request = Mapping[str, Any]  # What a rule asks of the generator, decoded from JSON.
Json = Mapping[str, Any]  # A report, or a part of one.

MERGE_MARKER = re.compile(r"(<{7}|\|{7}|={7}|>{7})( |$)")  # At the start of a line.


class UserError(Exception):
    """A mistake in a template or a declaration. Its message is shown without a traceback."""


def as_value(decoded: Any) -> Value:
    """A value that has been through JSON, which has lists for tuples."""
    return tuple(map(as_value, decoded)) if isinstance(decoded, list) else decoded


def items_of(value: Value) -> list[Value]:
    """What a tuple and the tuples in it hold, or else the value itself."""
    return [each for item in value for each in items_of(item)] if type(value) is tuple else [value]


def value_text(value: Value) -> str:
    """tests/cases/value_texts.bzl holds this equal to the rules' and the dispatcher's."""
    if isinstance(value, tuple | list):
        return f"({','.join(map(value_text, value))})"
    return str(value).lower() if isinstance(value, bool | None) else str(value)


def finalize(value: object) -> object:
    """Makes the booleans that a template computes print as C++."""
    return value_text(value) if isinstance(value, bool) else value


def sort_key(value: Value) -> tuple[int, Any]:
    """Orders any values, and tells apart those that Python holds equal, such as 1 and True."""
    if isinstance(value, tuple | list):
        return 5, tuple(map(sort_key, value))
    kinds = (type(None), bool, int, float, str)  # In the order of Type in table.h.
    return next(rank for rank, kind in enumerate(kinds) if isinstance(value, kind)), value


def point_text(params: Params) -> str:
    return " ".join(f"{axis}={value_text(params[axis])}" for axis in sorted(params))


def _identifier(words: str, identity: object) -> str:
    """A C++ name that reads like `words` and is unique to `identity`."""
    readable = "_".join(re.findall("[A-Za-z0-9]+", words))[:96].rstrip("_")
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    return f"kg_{readable}_{digest[:16]}".replace("__", "_")


@dataclass(frozen=True)
class Target:
    """A library or a chain."""

    id: str
    label: str
    name: str
    name_only: Sequence[str] = ()
    kernel_prefix: str = ""

    @property
    def table_symbol(self) -> str:
        return _identifier(f"{self.name} table", self.id)

    def symbol(self, params: Params) -> str:
        """The name of a point's function. It depends on no other point."""
        reaching = {axis: params[axis] for axis in sorted(params) if axis not in self.name_only}
        words = " ".join([self.kernel_prefix or self.name, *map(value_text, reaching.values())])
        return _identifier(words, [self.id, reaching])


def kernel_names(symbol: str, siblings: Iterable[str]) -> list[str]:
    """Of a device-only point, in the order in which the dispatcher numbers them."""
    return [symbol, *(f"{symbol}_{name}" for name in sorted(siblings))]


@dataclass(frozen=True)
class Signature:
    type: str
    includes: Sequence[str]


@dataclass(frozen=True)
class Interface:
    """A dispatcher's function type and key."""

    signature: str
    includes: Sequence[str]
    axes: Mapping[str, str]  # The type of every axis, as link/axis_types.py reads it.
    key: Mapping[str, str]  # The same, for the axes of the key.
    fields: Sequence[str]  # The order of the axes in the C++ struct.
    renamed: Mapping[str, str]  # The field of each axis whose name is a C++ keyword.
    round_up: Sequence[str]
    divides: Sequence[str]
    declined: str | None
    device_only: bool
    siblings: Mapping[str, str]  # The signature of each further kernel of a point, by its name.

    @property
    def table_axes(self) -> list[str]:
        """The order in which a table sorts and searches the axes."""
        inexact = [*self.round_up, *self.divides]
        return [axis for axis in sorted(self.key) if axis not in inexact] + inexact
