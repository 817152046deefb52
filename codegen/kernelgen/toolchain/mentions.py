"""Finds the files that a text depends on without including them, which compilers do not list."""

import functools
import posixpath
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from kernelgen.toolchain.preprocessor import GAP, spliced

# `name` is missing if a macro builds it, or if the file is assembly, which may name further files.
_EMBEDDED = [
    re.compile(rb'\.(?i:incbin)\b(?:[ \t]*\\"(?P<name>[^\\">\n%]+)\\")?'),
    re.compile(rb'\.(?i:include)[ \t\\"](?P<name>(?!))?'),
    re.compile(rb"(?:#|%:)" + GAP + rb'embed\b(?:[ \t]*[<"](?P<name>[^\\">\n%]+)[">])?'),
]

_OPERATORS = frozenset({b"__has_include", b"__has_include_next", b"__has_embed"})

# The matches overlap, so that what only looks like a directive cannot hide one.
_DIRECTIVE = re.compile(
    rb"(?:#|%:)(?=" + GAP + rb"(?:(?:el)?if\b|define" + GAP + rb"(?P<macro>\w+))"
    rb'(?P<rest>(?:"[^"\n]*"|//.*|/\*(?s:.*?)\*/|.)*))'
)
_STRING_OR_COMMENT = re.compile(rb'("[^"\n]*")|//.*|/\*(?s:.*?)\*/')
_USE = re.compile(rb'(\bdefined[\s(]*)?\b(\w+)(?:\s*\(\s*(?:"([^"]+)"|<([^>]+)>))?')
_HANDS_ON = re.compile(rb"\((\w+)\)\s*\(?(\w+)\(\1\)\)?|\s+(\w+)")


@dataclass(frozen=True)
class Mentions:
    names: frozenset[bytes | None]  # None stands for a name that only the preprocessor knows.
    testers: frozenset[bytes]  # Macros that are other names for `__has_include`.


# Takes the known names of `__has_include`.
Reader = Callable[[frozenset[bytes]], Mentions]


def embedded(text: bytes) -> list[bytes | None]:
    text = spliced(text)
    return [match["name"] for each in _EMBEDDED for match in each.finditer(text)]


def in_text(text: bytes, testers: frozenset[bytes]) -> Mentions:
    text, names, found = spliced(text), embedded(text), set()
    for directive in _DIRECTIVE.finditer(text) if any(each in text for each in testers) else []:
        macro = directive["macro"]
        rest = _STRING_OR_COMMENT.sub(lambda match: match[1] or b" ", directive["rest"]).rstrip()
        if macro and (body := _HANDS_ON.fullmatch(rest)) and (body[2] or body[3]) in testers:
            found.add(macro)
            continue
        for is_defined, word, quoted, bracketed in _USE.findall(rest):
            if word in testers and not is_defined:
                # In a macro, the words between angle brackets may be parameters or macros.
                is_plain = not macro or (bracketed.islower() and not rest.startswith(b"("))
                names.append(quoted or (is_plain and bracketed) or None)
    return Mentions(frozenset(names), frozenset(found))


@functools.lru_cache(maxsize=1 << 15)
def in_file(path: str, _version: object, testers: frozenset[bytes]) -> Mentions:
    return in_text(Path(path).read_bytes(), testers)


def in_options(words: Iterable[str]) -> Reader:
    """Any option may define a macro."""
    return functools.partial(in_text, "".join(f"#if {word}\n" for word in words).encode())


def mentioned_names(readers: Collection[Reader]) -> set[str] | None:
    """The base names of the files that a unit's texts embed or test for, or None if any may be."""
    known: frozenset[bytes] = frozenset()
    testers = _OPERATORS
    while known != testers:
        known, mentions = testers, [read(testers) for read in readers]
        testers = known.union(*(each.testers for each in mentions))
    names = {name for each in mentions for name in each.names}
    # A path that climbs may lead through a folder that holds none of the files.
    if any(name is None or b"../" in name for name in names):
        return None
    return {posixpath.basename(name.decode(errors="replace")) for name in names if name}
