"""Reads a usage file, for builds and for the tuner. docs/formats.md gives the format."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kernelgen.model import MERGE_MARKER, UserError, as_value, items_of, value_text

VERSION = 1

# Every record that a dispatcher writes starts with this text.
_START = '{"version"'


@dataclass(frozen=True)
class Record:
    library: str  # As the file names it.
    params: dict[str, str]  # The text of each axis's value, so that 32 and "32" are one value.
    where: str


def objects_in(name: str, content: bytes) -> Iterator[tuple[str, dict[str, Any] | str]]:
    """Each JSON object with its place, or the text that stands where one should.

    A killed program leaves a torn record, and `cat` may put the next on the same line.
    """
    decoder = json.JSONDecoder()
    for number, line in enumerate(re.split("\r\n|\r|\n", content.decode(errors="replace")), 1):
        while line := line.strip(" \t\ufeff"):
            try:
                found, end = decoder.raw_decode(line)
            except ValueError:
                found = None
            if not isinstance(found, dict):
                end = (line + _START).index(_START, 1)
                found = line[:end]
            yield f"{name}, line {number}", found
            line = line[end:]


def _record(where: str, fields: dict[str, Any]) -> Record:
    if fields.get("version") != VERSION:
        version = json.dumps(fields.get("version"))
        raise UserError(f"{where}: its version is {version}; this release reads version {VERSION}")
    library, params = fields.get("library"), fields.get("params")
    if not isinstance(library, str) or not isinstance(params, dict):
        raise UserError(f'{where}: expected a string "library" and an object "params"')
    for axis, value in params.items():
        if any(isinstance(item, dict) for item in items_of(as_value(value))):
            raise UserError(
                f"{where}: axis {axis} is {json.dumps(value)}; expected a string, a number, a "
                "boolean, null or a list of these"
            )
    return Record(library, {axis: value_text(value) for axis, value in params.items()}, where)


def parse(name: str, content: bytes) -> tuple[list[Record], list[str]]:
    """The records, and a warning for each thing that is skipped."""
    records, warnings, foreign = [], [], []
    for where, found in objects_in(name, content):
        if isinstance(found, dict):
            records.append(_record(where, found))
        elif MERGE_MARKER.match(found):
            warnings.append(
                f"{where} is the marker of an unfinished merge; the records of both sides count, "
                "so delete only the markers"
            )
        elif found.startswith(_START) or _START.startswith(found):
            warnings.append(f"{where} is skipped, as it is torn; its writer may have been killed")
        else:
            warnings.append(f"{where} is skipped, as it is not a complete JSON object")
            foreign.append(where)
    if foreign and not records:
        raise UserError(
            f"{foreign[0]}: it is not a complete JSON object; expected a UTF-8 file with one "
            "record on each line"
        )
    return records, warnings
