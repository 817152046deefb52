"""Reads usage files or a tuning table for a repository rule, with the standard library alone.

rules/private/support/stored.bzl runs it in a folder with request.json and the files 0, 1 and so on.
"""

import json
import sys
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from kernelgen import usage_file
from kernelgen.model import UserError
from kernelgen.tune.tuner import table

Files = Iterable[tuple[str, bytes]]


def _usage(files: Files) -> object:
    merged: dict[str, usage_file.Record] = {}
    warnings = []
    for name, content in files:
        records, skipped = usage_file.parse(name, content)
        warnings += skipped
        for record in records:
            merged.setdefault(json.dumps([record.library, record.params], sort_keys=True), record)
    return {"records": [asdict(record) for record in merged.values()], "warnings": warnings}


def _table(files: Files) -> object:
    rows = [row for name, content in files for row in table.parse(name, content).rows]
    return [asdict(row) | {"arch": table.capability_of(row.gpu)} for row in rows]


if __name__ == "__main__":
    request = json.loads(Path("request.json").read_bytes())
    given = [(name, Path(str(index)).read_bytes()) for index, name in enumerate(request["names"])]
    try:
        answer = {"result": {"table": _table, "usage": _usage}[request["kind"]](given)}
    except UserError as error:
        answer = {"error": str(error)}
    # Versions of Bazel differ in how they read an escaped letter, but not a plain one.
    Path(sys.argv[1]).write_bytes(json.dumps(answer, ensure_ascii=False).encode(errors="replace"))
