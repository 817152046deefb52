"""The points that a tuner chooses among, and the problems that it can be given."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelgen.model import UserError, value_text
from kernelgen.tune.tuner.table import Row, Values, escaped, values_text
from kernelgen.usage_file import VERSION, objects_in


@dataclass(frozen=True, eq=False)
class Point:
    library: str  # As the table names it.
    id: str  # Of the library.
    index: int
    key: Values  # The axes that a problem must match exactly.
    values: Values  # The others.
    code: str

    @property
    def name(self) -> str:
        return " ".join(filter(None, [self.library, *map(values_text, [self.key, self.values])]))

    def is_named_by(self, row: Row) -> bool:
        return (
            row.library == self.library
            and self.key.items() <= row.problem.items()
            and row.point.items() <= {**self.key, **self.values}.items()
        )


@dataclass(frozen=True)
class Space:
    id: str
    fields: Sequence[str]  # What a problem gives.
    sizes: Sequence[str]  # Those of the fields that may be any integer.
    points: Sequence[Point]

    @classmethod
    def of(cls, description: Mapping[str, Any]) -> "Space":
        points = [Point(**point) for point in description["points"]]
        return cls(description["id"], description["fields"], description["sizes"], points)

    def problem(self, given: Values) -> Values:
        """Checks a problem, and returns it as the table has it."""
        if set(given) != set(self.fields):
            has, fields = values_text(given) or "empty", ", ".join(self.fields)
            raise UserError(f"the problem is {has}; expected a value for each of: {fields}")
        problem = {field: given[field] for field in self.fields}
        for field, text in problem.items():
            if field not in self.sizes:
                valid = dict.fromkeys(point.key[field] for point in self.points)
                if text not in valid:
                    choices = ", ".join(valid)
                    raise UserError(f"{field} is {text}; the valid choices are: {choices}")
            elif not re.fullmatch("-?[0-9]{1,18}", text):
                raise UserError(f"{field} is {text}; expected an integer of at most 18 digits")
            elif int(text) < 0 and not any(field in point.values for point in self.points):
                raise UserError(f"{field} is {text}; expected a size of 0 or more")
            else:
                problem[field] = str(int(text))
        return problem

    def key_of(self, problem: Values) -> Values:
        return {field: text for field, text in problem.items() if field not in self.sizes}

    def recorded(self, path: Path) -> Iterator[tuple[str, Values]]:
        """The problems in a usage file, unchecked, each with its place there."""
        for where, record in objects_in(str(path), path.read_bytes()):
            if isinstance(record, str) or record.get("tuning") != self.id:
                continue
            is_whole = all(isinstance(record.get(part), dict) for part in ["params", "sizes"])
            if record.get("version") != VERSION or not is_whole:
                raise UserError(f'{where}: expected version {VERSION}, with "params" and "sizes"')
            values = record["params"] | record["sizes"]
            yield where, {f: escaped(value_text(values[f])) for f in self.fields if f in values}
