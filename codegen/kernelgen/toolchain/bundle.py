"""A bundle is one file with the headers that a unit reads, and the options that find them.

A compile has its bundle as an input in place of the library's headers. So its key in a cache stays
the same when other headers change, come or go. A bundle is a sequence of these lines:

    option WORD     A word for the compiler's command line.
    folder PATH     A folder that must exist, because a path leads through it with `..`.
    content SIZE    That many bytes follow.
    path PATH       A file with the last content. Several in a row are names of one file.

rules/wrapper/bundle.h unpacks it too.
"""

import io
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any


def identity(path: str) -> tuple[int, int]:
    """What all the paths of one file have in common."""
    status = os.stat(path)
    return status.st_dev, status.st_ino


def needed_options(search: Iterable[Any], paths: Collection[str]) -> list[str]:
    """The words of the options in `search`, but for optional ones whose folder has no path."""
    return [
        word
        for option in search
        if not option["optional"] or any(p.startswith(option["folder"] + "/") for p in paths)
        for word in option["words"]
    ]


def pack_bundle(options: Sequence[str], folders: Iterable[str], paths: Iterable[str]) -> bytes:
    parts = [f"option {word}\n".encode() for word in options]
    parts += [f"folder {folder}\n".encode() for folder in sorted(folders)]
    names: dict[tuple[int, int], list[str]] = {}
    for path in sorted(paths):
        names.setdefault(identity(path), []).append(path)
    for twins in names.values():
        content = Path(twins[0]).read_bytes()
        parts += [b"content %d\n" % len(content), content]
        parts += [f"path {path}\n".encode() for path in twins]
    return b"".join(parts)


def bundle_lines(bundle: bytes) -> Iterator[tuple[str, str, bytes]]:
    """The kind and the value of each line, with the last content before it."""
    stream, content = io.BytesIO(bundle), b""
    while line := stream.readline():
        kind, _, value = line.decode().removesuffix("\n").partition(" ")
        if kind == "content":
            content = stream.read(int(value))
        yield kind, value, content
