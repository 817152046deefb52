"""Folders to compile in. Each holds the headers of one bundle, and their precompiled form.

NVRTC does not notice when a precompiled header's source changes, so a folder serves only one set of
contents. The copies have the time 0, which line tables record.
"""

import fcntl
import gzip
import hashlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from kernelgen.toolchain.bundle import bundle_lines

# A precompiled CuTe takes about 100 MB.
_KEPT_FOLDERS = 6
_KEPT_IN_A_FOLDER = 3

_PREFIX = "kernelgen-nvrtc-"

PRECOMPILED = "precompiled"


def write_into(folder: Path, path: str, content: bytes) -> None:
    copy = folder / path
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.write_bytes(content)
    os.utime(copy, (0, 0))


def _unpack(bundle: bytes, folder: Path) -> list[str]:
    """Returns the bundle's options."""
    (folder / PRECOMPILED).mkdir(parents=True, exist_ok=True)
    options = []
    for kind, value, content in bundle_lines(gzip.decompress(bundle)):
        if kind == "option":
            options.append(value)
        elif kind == "folder":
            (folder / value).mkdir(parents=True, exist_ok=True)
        elif kind == "path":
            write_into(folder, value, content)
    return options


def _lock(folder: Path) -> int:
    """Raises OSError if a living worker has the folder."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(handle)
        raise
    return handle


def _remove_abandoned(parent: Path) -> None:
    """Bazel kills its workers, which leaves them no time to clean up."""
    for folder in parent.glob(_PREFIX + "*"):
        try:
            if any(folder.iterdir()):  # An empty one may be about to be locked.
                os.close(_lock(folder))
                shutil.rmtree(folder)
        except OSError:
            continue


class Stages:
    def __enter__(self) -> "Stages":
        self._root = Path(tempfile.mkdtemp(prefix=_PREFIX))
        self._handle = _lock(self._root)
        self._recent: dict[Path, list[str]] = {}
        _remove_abandoned(self._root.parent)
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self._root, ignore_errors=True)
        os.close(self._handle)

    def folder(self, bundle: bytes, options: Sequence[str]) -> tuple[Path, list[str]]:
        """The folder in which to compile with these options, and the options of the bundle."""
        folder = self._root / hashlib.sha256(bundle + repr(options).encode()).hexdigest()
        search = self._recent.pop(folder, None)
        if search is None or not folder.exists():
            search = _unpack(bundle, folder)
        self._recent[folder] = search
        if len(self._recent) > _KEPT_FOLDERS:
            oldest = next(iter(self._recent))
            del self._recent[oldest]
            shutil.rmtree(oldest, ignore_errors=True)
        by_age = sorted((folder / PRECOMPILED).iterdir(), key=os.path.getmtime)
        for path in by_age[:-_KEPT_IN_A_FOLDER]:
            path.unlink()
        return folder, search
