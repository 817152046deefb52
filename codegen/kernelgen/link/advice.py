"""What a miss tells the user: what was built, and how to build a point that was not."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kernelgen.model import Params, point_text, value_text

_LISTED_POINTS = 16


@dataclass(frozen=True)
class Filter:
    """Something that dropped points on the way to a link."""

    kind: str  # flag, attribute, usage or chain
    name: str
    dropped: frozenset[int]
    terms: Sequence[tuple[str, Sequence[str]]] = ()

    @classmethod
    def parse(cls, fields: Mapping[str, Any]) -> "Filter":
        return cls(**{**fields, "dropped": frozenset(fields["dropped"])})

    def undo(self, point: Params) -> str:
        """How to let `point` through too. It includes the axes `library` and `file`."""
        # Terms intersect, so a further flag would not do: these replace the ones that were given.
        terms = []
        for axis, values in self.terms:
            needed = [value_text(point[axis])] if axis in point else []
            terms.append(f"{axis}={','.join(dict.fromkeys([*values, *needed]))}")
        if self.kind == "flag":
            flags = " ".join(shlex.quote(f"{self.name}={term}") for term in terms)
            return f"change the selection to {flags}"
        if self.kind == "attribute":
            quoted = ", ".join(f'"{term}"' for term in terms)
            return f"set select = [{quoted}] on {self.name}"
        if self.kind == "chain":
            return f"pass {self.name}"
        return f"run this call with KERNELGEN_USAGE_FILE set, and add the record to {self.name}"


def how_to_build(index: int, point: Params, filters: Sequence[Filter]) -> str:
    return "".join(f"\n  {each.undo(point)}" for each in filters if index in each.dropped)


def what_was_built(built: Sequence[Params], declared: int, codes: Sequence[str]) -> str:
    heading = f"Built: {len(built)} of {declared} points"
    if codes:
        heading += f", as {' '.join(codes)}"
    if len(built) <= _LISTED_POINTS:
        return "\n  ".join([heading, *map(point_text, built)])
    values = {axis: sorted({params[axis] for params in built}) for axis in sorted(built[0])}
    lines = [f"{axis}={','.join(map(value_text, each))}" for axis, each in values.items()]
    return "\n  ".join([f"{heading}, among", *lines])
