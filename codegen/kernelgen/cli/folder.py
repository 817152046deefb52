"""Keeps one library's files in a folder that may hold others too."""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from kernelgen.cli.file_names import is_plain_name
from kernelgen.cli.messages import warn
from kernelgen.model import UserError

RECORD_VERSION = 1

# The template that each file came from, by its path from the folder. A record need not say.
_Owners = dict[str, str | None]


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Makes runs into one folder take turns."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _holds(path: Path, text: str) -> bool:
    return path.exists() and path.read_bytes() == text.encode()


def _write_if_changed(path: Path, text: str) -> None:
    if not _holds(path, text):
        draft = path.with_name(f".{path.name}.tmp")
        draft.write_bytes(text.encode())
        draft.replace(path)


def _read_record(path: Path) -> _Owners:
    if not path.exists():
        return {}
    try:
        record = json.loads(path.read_bytes())
        if record["version"] != RECORD_VERSION:
            raise ValueError(f"its version is {record['version']!r}, not {RECORD_VERSION}")
        templates = {name: str(path) for name, path in dict(record.get("templates", {})).items()}
        return {name: templates.get(name) for name in filter(is_plain_name, record["files"])}
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"cannot read {path} ({error}); remove it and its files") from error


def _write_record(path: Path, owners: _Owners) -> None:
    templates = {name: owners[name] for name in sorted(owners) if owners[name]}
    record = {"version": RECORD_VERSION, "files": sorted(owners), "templates": templates}
    _write_if_changed(path, json.dumps(record) + "\n")


def _of_others(folder: Path, owners: _Owners, template: str, texts: Mapping[str, str]) -> _Owners:
    """The files that the library has from other templates, as t.cu.j2 beside t.cpp.j2."""
    suffixes = {Path(name).suffix for name in texts}

    def is_other(name: str, owner: str | None) -> bool:
        if owner is None:
            return Path(name).suffix not in suffixes
        return owner != template and (folder / owner).exists()  # If not, it was moved or removed.

    return {name: owner for name, owner in owners.items() if is_other(name, owner)}


def synchronise(
    folder: Path, library: str, template: Path, texts: Mapping[str, str], *, may_take_over: bool
) -> None:
    """Touches only the files whose text changes, and removes only the template's earlier ones."""
    for name in texts:
        if not is_plain_name(name):
            raise UserError(f"{name!r} cannot name a file; expected letters, digits, _ - and .")
    folder.mkdir(parents=True, exist_ok=True)
    record = folder / f".{library}.kernelgen.json"
    source = os.path.relpath(template.resolve(), folder.resolve())

    with _locked(folder):
        owners = _read_record(record)
        others = _of_others(folder, owners, source, texts)
        for name, text in texts.items():
            path = folder / name
            if not path.exists() or _holds(path, text):
                continue
            if name not in owners:
                raise UserError(f"{path} was not generated for {library}; move it, or change --out")
            if other := others.get(name):
                clash = f"{path} came from another template, {(folder / other).resolve()}"
                if not may_take_over:
                    raise UserError(
                        f"{clash}; pass another --name to keep both, "
                        f"or --name {library} to replace it"
                    )
                warn(f"{clash}, and is replaced")

        own: _Owners = dict.fromkeys(texts, source)
        _write_record(record, owners | own)  # So that an interrupted run leaves no orphan.
        for name, text in texts.items():
            _write_if_changed(folder / name, text)
        for name in owners.keys() - others.keys() - own.keys():
            (folder / name).unlink(missing_ok=True)
        _write_record(record, others | own)
