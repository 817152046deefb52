"""Finds the files that a text depends on without including them, which compilers do not list."""

import posixpath
import re

# `name` is missing if a macro builds it, or if the file is assembly, which may name further files.
_EMBEDDED = [
    re.compile(rb'\.(?i:incbin)\b(?:[ \t]*\\"(?P<name>[^\\">\n%]+)\\")?'),
    re.compile(rb'\.(?i:include)[ \t\\"](?P<name>(?!))?'),
    re.compile(rb'#[ \t]*embed\b(?:[ \t]*[<"](?P<name>[^\\">\n%]+)[">])?'),
]
_ASKED_FOR = re.compile(rb'_(?:has|HAS)_(?:include|INCLUDE)\w*\s*\(\s*[<"](?P<name>[^">\n]+)')
_ASKED_FOR_BY_MACRO = re.compile(rb"#[ \t]*(?:el)?if\b[^\n]*__has_include\s*\(\s*\w")


def mentioned_names(text: bytes, *, is_users: bool) -> frozenset[str] | None:
    """The base names of the files that `text` embeds or tests for, or None if any may be."""
    names = [match["name"] for each in [*_EMBEDDED, _ASKED_FOR] for match in each.finditer(text)]
    if None in names or (is_users and _ASKED_FOR_BY_MACRO.search(text)):
        return None
    return frozenset(posixpath.basename(name.decode(errors="replace")) for name in names)
