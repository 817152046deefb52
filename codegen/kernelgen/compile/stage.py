"""Folders to compile in. Each holds copies of one set of headers, and their precompiled form.

A worker has no sandbox, and NVRTC does not notice when a precompiled header's source changes. A
folder for each set of contents mends both. The copies have the time 0, which line tables record.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

# A precompiled CuTe takes about 100 MB.
_KEPT_FOLDERS = 6
_KEPT_IN_A_FOLDER = 3

_PREFIX = "kernelgen-nvrtc-"

PRECOMPILED = "precompiled"


def copy_into(folder: Path, path: str) -> None:
    copy = folder / path
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(path, copy)
    os.utime(copy, (0, 0))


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
        self._recent: list[Path] = []
        _remove_abandoned(self._root.parent)
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self._root, ignore_errors=True)
        os.close(self._handle)

    def folder(self, key: str, headers: Iterable[str]) -> Path:
        """The folder with these headers, whose paths and contents `key` stands for."""
        folder = self._root / key
        if folder not in self._recent or not folder.exists():
            for path in headers:
                copy_into(folder, path)
            (folder / PRECOMPILED).mkdir(parents=True, exist_ok=True)
        self._recent = [each for each in self._recent if each != folder] + [folder]
        while len(self._recent) > _KEPT_FOLDERS:
            shutil.rmtree(self._recent.pop(0), ignore_errors=True)
        by_age = sorted((folder / PRECOMPILED).iterdir(), key=os.path.getmtime)
        for path in by_age[:-_KEPT_IN_A_FOLDER]:
            path.unlink()
        return folder
