"""Keeps one library's files in a folder that may hold others too."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from kernelgen.cli.file_names import is_plain_name
from kernelgen.model import UserError

RECORD_VERSION = 1


def _write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_bytes() != text.encode():
        draft = path.with_name(f".{path.name}.tmp")
        draft.write_bytes(text.encode())
        draft.replace(path)


def _read_record(path: Path) -> set[str]:
    if not path.exists():
        return set()
    try:
        record = json.loads(path.read_bytes())
        if record["version"] != RECORD_VERSION:
            raise ValueError(f"its version is {record['version']!r}, not {RECORD_VERSION}")
        return set(filter(is_plain_name, record["files"]))
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"cannot read {path} ({error}); remove it and its files") from error


def _write_record(path: Path, files: Iterable[str]) -> None:
    _write_if_changed(path, json.dumps({"version": RECORD_VERSION, "files": sorted(files)}) + "\n")


def synchronise(folder: Path, library: str, texts: Mapping[str, str]) -> None:
    """Touches only the files whose text changes, and removes only those of earlier runs."""
    record = folder / f".{library}.kernelgen.json"
    owned = _read_record(record)
    for name, text in texts.items():
        if not is_plain_name(name):
            raise UserError(f"{name!r} cannot name a file; expected letters, digits, _ - and .")
        path = folder / name
        if name not in owned and path.exists() and path.read_bytes() != text.encode():
            raise UserError(f"{path} was not generated for {library}; move it, or change --out")

    folder.mkdir(parents=True, exist_ok=True)
    _write_record(record, owned | texts.keys())  # So that an interrupted run leaves no orphan.
    for name, text in texts.items():
        _write_if_changed(folder / name, text)
    for name in owned - texts.keys():
        (folder / name).unlink(missing_ok=True)
    _write_record(record, texts)
