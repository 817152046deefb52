"""The two files beside a source, both of which //rules/compile reads.

`declarations` is an input of the compile, so it depends on the rendered text alone. Each line has a
kind and up to two fields, with tabs between them:

    name     NAME                  The text defines this qualified name.
    setting  WORD  DIGEST          A header may see this macro or name of the text's.
    point    POINT WORDS           A point of a batch starts, and has these identifiers.
    include  HEADER certain|maybe  The last point includes this.
    macro    MACRO DIGEST          The point has set this macro by its last #include.
    moved    NAME                  Each point of the batch has this name in its own namespace.
    hook     WORD                  A header could have found this moved function by its arguments.
"""

import hashlib
import re
from collections.abc import Iterator, Sequence

from kernelgen.generate.batch import Joined
from kernelgen.generate.member import Member
from kernelgen.generate.scanner import Kind
from kernelgen.generate.tokens import is_identifier

Row = tuple[str, ...]


def _digest(words: Sequence[str]) -> str:
    return hashlib.sha256("\n".join(words).encode()).hexdigest()[:16]


def _names(member: Member) -> Iterator[Row]:
    """Leaves out the names that are unique anyway, and those that replace the system's."""
    for each in member.scan.declarations:
        if each.introduces_names and each.is_definition and "" not in each.scope.path:
            for path in each.paths:
                if member.symbol not in path[-1] and not re.match(r"_|operator\b|main$", path[-1]):
                    yield "name", "::".join(path)


def _settings(member: Member) -> Iterator[Row]:
    scan = member.scan
    includes = [each.start for each in scan.directives if each.keyword.startswith("include")]
    # A header's macro that is called at namespace scope may declare something too.
    others = [each.tokens[0] for each in scan.declarations if each.kind is Kind.OTHER]
    calls = [first.start for first in others if first.text != "static_assert"]
    last_reader = max(includes + calls, default=0)
    words = [each.macro for each in scan.directives if each.macro and each.start < last_reader]
    last_include = max((start for start in includes if start < len(member.own_text)), default=0)
    for each in scan.declarations:
        if each.introduces_names and each.tokens[0].start < last_include:
            words += filter(is_identifier, each.names)
    for word in words:
        yield "setting", word, _digest(member.meaning([word]))


def _batch(members: Sequence[Member], joined: Joined) -> Iterator[Row]:
    for member in members:
        yield "point", member.point, " ".join(sorted(member.words))
        for include in member.includes:
            yield "include", include.name, "certain" if include.is_certain else "maybe"
            for macro, definition in include.macros.items():
                yield "macro", macro, _digest([definition])
    yield from sorted(("moved", "::".join(p)) for p in joined.moved if is_identifier(p[-1]))
    yield from sorted(("hook", name) for name in joined.hooks if is_identifier(name))


def declarations(members: Sequence[Member], joined: Joined) -> str:
    rows = sorted({row for member in members for row in [*_names(member), *_settings(member)]})
    if len(members) > 1:
        rows += _batch(members, joined)
    return "".join("\t".join(re.sub(r"\s", " ", field) for field in row) + "\n" for row in rows)


def lines(joined: Joined) -> str:
    """The template's file and line for each line of the source, unless that numbers its own."""
    if re.search(r"^[ \t]*#[ \t]*(line\b|\d)", joined.text, re.MULTILINE):
        return ""
    return "".join(f"{origin}\n" for origin in joined.origins)
