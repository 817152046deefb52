"""What the generator is told about a library."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Value = str | int | bool
Params = Mapping[str, Value]
Request = Mapping[str, Any]  # What a rule asks of the generator, decoded from JSON.


class UserError(Exception):
    """A mistake in a template or a declaration. Its message is shown without a traceback."""


def value_text(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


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

    @property
    def table_symbol(self) -> str:
        return _identifier(f"{self.name} table", self.id)

    def symbol(self, params: Params) -> str:
        """The name of a point's function. It depends on no other point."""
        reaching = {axis: params[axis] for axis in sorted(params) if axis not in self.name_only}
        words = " ".join([self.name, *map(value_text, reaching.values())])
        return _identifier(words, [self.id, reaching])


@dataclass(frozen=True)
class Signature:
    type: str
    includes: Sequence[str]


@dataclass(frozen=True)
class Interface:
    """A dispatcher's function type and key."""

    signature: str
    includes: Sequence[str]
    key: Mapping[str, str]  # The Starlark type of each axis.
    fields: Sequence[str]  # The order of the axes in the C++ struct.
    round_up: Sequence[str]
    device_only: bool

    @property
    def exact_axes(self) -> list[str]:
        return [axis for axis in sorted(self.key) if axis not in self.round_up]

    @property
    def table_axes(self) -> list[str]:
        """The order in which a table sorts and searches the axes."""
        return [*self.exact_axes, *self.round_up]


@dataclass(frozen=True)
class Point:
    params: Params
    file: str
    unit: int
