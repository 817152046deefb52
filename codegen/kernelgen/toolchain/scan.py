"""Makes the bundle of a unit. rules/private/compile/scan.bzl asks for it.

When in doubt a bundle takes every declared file, since a needless compile is better than a failed
or a stale one.
"""

import functools
import gzip
import hashlib
import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from kernelgen.model import Request
from kernelgen.toolchain.bundle import identity, needed_options, pack_bundle
from kernelgen.toolchain.includes import IncludeScanner
from kernelgen.toolchain.mentions import embedded, in_file, in_options, in_text, mentioned_names
from kernelgen.toolchain.preprocessor import directives, files_read

_REMEMBERED = 8
_CLIMBING = re.compile(rb'include[ \t]*[<"]\.\./')


@dataclass(frozen=True)
class Scanned:
    bundle: bytes
    unused: list[str]  # The declared files that have no bearing on the bundle.


def files_in(listing: str) -> list[str]:
    """A line of the listing may name a folder."""
    lines = Path(listing).read_text(encoding="utf-8").splitlines()
    return [file for path in lines for file in files_at(path)]


def files_at(path: str) -> list[str]:
    """The file itself, or all those below the folder."""
    if not os.path.isdir(path):
        return [path]
    walk = os.walk(path, followlinks=True)
    return [f"{parent}/{name}" for parent, _, names in walk for name in names]


def _mentioned(
    source: str, read: Iterable[str], options: Iterable[str], inputs: Mapping[str, str]
) -> set[str] | None:
    readers = [in_options(options)]
    readers.append(functools.partial(in_text, Path(source).read_bytes()))
    for path in read:
        version = inputs.get(posixpath.normpath(path)) or os.stat(path).st_ctime_ns
        readers.append(functools.partial(in_file, path, version))
    return mentioned_names(readers)


def _needed(
    declared: Collection[str],
    read: Collection[str],
    names: Collection[str],
    inputs: Mapping[str, str],
) -> Collection[str]:
    """Those of `declared` that were `read` under some path, or have one of the base `names`."""
    identities = {path: identity(path) for path in [*declared, *read]}
    own, reached = ({identities[path] for path in paths} for paths in (declared, read))
    namesakes: dict[str, list[str]] = {}
    for path in read:
        namesakes.setdefault(posixpath.basename(path), []).append(path)
    needed = []
    for path in declared:
        name = posixpath.basename(path)
        if identities[path] in reached or name in names:
            needed.append(path)
            continue
        for other in namesakes.get(name, []):
            # A worker has no sandbox, so a file that no target declares may have hidden this one.
            is_input = identities[other] in own or posixpath.normpath(other) in inputs
            if inputs and not is_input and not posixpath.isabs(other):
                return declared
            # g++ takes a copy of a header with #pragma once for the header itself.
            if Path(other).read_bytes() == Path(path).read_bytes():
                needed.append(path)
                break
    return needed


def _with_compiler(request: Request, inputs: Mapping[str, str]) -> Scanned:
    declared, argv = files_in(request["headers"]), request["argv"]
    listed = files_read(argv, request["env"], request["lists"]) if request["lists"] else []
    read = [path for path in listed if identity(path) != identity(request["source"])]
    needed: Collection[str] = declared
    names = None
    if listed:
        files = [word[1:] for word in argv if word.startswith("@") and os.path.isfile(word[1:])]
        words = [*argv, *(" ".join(Path(f).read_text(errors="replace").split()) for f in files)]
        names = _mentioned(request["source"], read, words, inputs)
        if names is not None:
            names.update(re.split(r"""[\s/=,:@"'\\]+""", " ".join(words)))
            needed = _needed(declared, read, names, inputs)

    relative = [path for path in read if not posixpath.isabs(path)]
    spelled = [path.removeprefix("./") for path in relative]
    folders = {posixpath.dirname(path) for path in relative if "/../" in path}
    if names is None:
        folders |= {each["folder"] for each in request["search"] if each["optional"]}
    options = needed_options(request["search"], [*needed, *spelled, *(f + "/" for f in folders)])
    return Scanned(pack_bundle(options, folders, needed), sorted(set(declared).difference(needed)))


class Scanner:
    """As a persistent worker it knows its inputs' digests, and does not do the same work twice."""

    def __init__(self) -> None:
        self._includes = IncludeScanner()
        self._recent: dict[bytes, Scanned] = {}

    def _remembered(self, question: object, answer: Callable[[], Scanned]) -> Scanned:
        key = hashlib.sha256(repr(question).encode()).digest()
        self._recent[key] = self._recent.pop(key) if key in self._recent else answer()
        if len(self._recent) > _REMEMBERED:
            del self._recent[next(iter(self._recent))]
        return self._recent[key]

    def for_nvrtc(self, request: Request, digests: Mapping[str, str], home: str) -> Scanned:
        """NVRTC cannot list what it reads. It has no headers of its own, so a search finds all.

        `home` is the folder in which the source is compiled.
        """
        own = set(files_in(request["headers"]))
        headers = own.union(files_in(request["all_headers"]))
        source, words = request["source"], request["options"]
        roots = [word.partition("=")[2] for word in words if word.startswith("--pre-include=")]
        searched = [each["folder"] for each in request["search"]]
        read = self._includes.reachable(roots, source, headers, own, [home, *searched], digests)
        names = _mentioned(source, read, words, digests)
        read |= {path for path in headers if names is None or posixpath.basename(path) in names}
        # An include such as "../a.h" may start from a folder that holds none of the files.
        texts = (Path(path).read_bytes() for path in own & read | {source})
        climbs = names is None or any(_CLIMBING.search(text) for text in texts)
        folders = [each for each in searched if climbs and not posixpath.isabs(each)]
        options = needed_options(request["search"], [*read, *(each + "/" for each in folders)])
        bundle = gzip.compress(pack_bundle(options, folders, read), compresslevel=1, mtime=0)
        return Scanned(bundle, sorted(own.difference(read)))

    def scan(self, request: Request, digests: Mapping[str, str]) -> bytes:
        source = request["source"]
        text = Path(source).read_bytes()

        def answer() -> Scanned:
            if "all_headers" in request:
                return self.for_nvrtc(request, digests, posixpath.dirname(source))
            return _with_compiler(request, digests)

        question = [
            repr({**request, "unused": None}).replace(source, posixpath.dirname(source)),
            [each for each in digests.items() if each[0] != source],
            directives(text),
            embedded(text),
        ]
        scanned = self._remembered(question, answer) if digests else answer()
        Path(request["unused"]).write_bytes("\n".join(scanned.unused).encode())
        return scanned.bundle
