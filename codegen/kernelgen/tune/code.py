"""Digests of the code of points, by which a table's rows are known to be stale.

A digest covers a point's source, the declared headers that it may include, and the macros on its
command line that those mention. It needs no compile, and is the same on every machine.
"""

import hashlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from kernelgen.model import Request

_LITERAL_OR_REMARK = re.compile(rb'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_INCLUDE = re.compile(rb'#\s*include\s*["<]([^">\n]+)[">]')
_PLACE = re.compile(rb"^\s*#\s*line\b.*", re.MULTILINE)

# A point's symbol spells its library's label, which may change while the code does not.
_SYMBOL = re.compile(rb"\bkg_\w*_[0-9a-f]{16}")


@dataclass(frozen=True)
class _File:
    code: bytes
    digest: bytes
    includes: list[str]


class Digester:
    """For the units of one library."""

    def __init__(self, headers: Iterable[str]) -> None:
        self._by_name = defaultdict(list)
        for path in headers:
            self._by_name[posixpath.basename(path)].append(path)
        self._files: dict[str, _File] = {}
        self._mentions: dict[tuple[str, str], bool] = {}

    def digest(self, source: str, argv: Sequence[str]) -> str:
        paths, seen = [source], {source}
        for path in paths:
            new = set(self._read(path).includes) - seen
            paths += new
            seen |= new
        defines = [word[2:] or after for word, after in pairwise([*argv, ""]) if word[:2] == "-D"]
        used = {
            define.encode()
            for define in defines
            if any(self._is_mentioned(define.partition("=")[0], path) for path in paths)
        }
        parts = sorted({self._read(path).digest for path in paths}) + sorted(used)
        return hashlib.sha256(b"\0".join(parts)).hexdigest()[:8]

    def _is_mentioned(self, macro: str, path: str) -> bool:
        if (macro, path) not in self._mentions:
            self._mentions[macro, path] = macro.encode() in self._read(path).code
        return self._mentions[macro, path]

    def _read(self, path: str) -> _File:
        if path not in self._files:
            text = Path(path).read_bytes().removeprefix(b"\xef\xbb\xbf")
            text = _PLACE.sub(b"", _LITERAL_OR_REMARK.sub(rb"\1 ", text))
            code = _SYMBOL.sub(b"kg", b" ".join(text.split()))
            names = [name.decode(errors="replace") for name in _INCLUDE.findall(code)]
            includes = [header for name in names for header in self._headers(name, path)]
            self._files[path] = _File(code, hashlib.sha256(code).digest(), includes)
        return self._files[path]

    def _headers(self, name: str, includer: str) -> list[str]:
        """Every header that the name could mean, whatever the include path is."""
        namesakes = self._by_name[posixpath.basename(name)]
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(includer), name))
        ending = "/" + re.sub(r"^(\.\./)+", "", posixpath.normpath(name))
        return (
            [beside] if beside in namesakes else [p for p in namesakes if f"/{p}".endswith(ending)]
        )


def digests(library: Request) -> dict[int, str]:
    """The digest of each point of a library in a request, by the point's index."""
    digester = Digester(library["headers"])
    by_source = {
        unit["source"]: digester.digest(unit["source"], unit["argv"]) for unit in library["units"]
    }
    return {point["index"]: by_source[point["source"]] for point in library["points"]}
