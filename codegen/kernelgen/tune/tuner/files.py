"""Changes files that several tuners share."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps other tuners from changing `path`. The lock ends with the process that holds it."""
    lock = Path(f"{path.resolve()}.lock")
    while True:
        with lock.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                is_current = os.path.samestat(os.fstat(file.fileno()), lock.stat())
            except FileNotFoundError:
                is_current = False
            if is_current:  # Otherwise the last holder has removed the file that this waited for.
                try:
                    yield
                finally:
                    lock.unlink()
                return


def replace(path: Path, content: bytes) -> None:
    """Whole or not at all. The caller holds the lock."""
    draft = Path(f"{path.resolve()}.draft")
    draft.write_bytes(content)
    draft.replace(path.resolve())
