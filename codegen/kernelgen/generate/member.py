"""One point of a translation unit, and what its text declares."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kernelgen.generate.scanner import Declaration, Kind, Path, Scan, scan
from kernelgen.generate.tokens import Directive, is_identifier


@dataclass(frozen=True)
class Include:
    name: str  # Empty if a header's macro gives it.
    is_certain: bool
    macros: dict[str, str]  # The definitions that the point's text has given by then.


@dataclass(frozen=True, eq=False)
class Member:
    symbol: str
    point: str  # For messages.
    own_text: str  # What the template gives.
    entry: str | None = None  # What the dispatcher needs after it.
    origins: Sequence[str] = ()  # The template's file and line, for each line of `own_text`.

    @functools.cached_property
    def text(self) -> str:
        return self.own_text if self.entry is None else f"{self.own_text}\n{self.entry}"

    @functools.cached_property
    def scan(self) -> Scan:
        return scan(self.text)

    @functools.cached_property
    def words(self) -> set[str]:
        """The identifiers in the text."""
        parts: list[Declaration | Directive] = [*self.scan.declarations, *self.scan.directives]
        return set(filter(is_identifier, {word for part in parts for word in part.words}))

    @functools.cached_property
    def includes(self) -> list[Include]:
        includes = []
        macros: dict[str, str] = {}
        bodies: dict[str, Path] = {}
        for directive in self.scan.directives:
            if macro := directive.macro:
                bodies[macro] = () if directive.conditions else directive.words[2:]
                earlier = macros.get(macro, "") if directive.conditions else ""
                macros[macro] = earlier + " ".join(with_conditions(directive))
            elif directive.keyword.startswith("include"):
                words = directive.words[1:]
                name = "".join(bodies.get(words[0], words) if words else ())
                name = name[1:-1] if name.startswith(('"', "<")) else ""
                includes.append(Include(name, not directive.conditions, dict(macros)))
        return includes

    @functools.cached_property
    def _by_name(self) -> dict[str, list[Declaration | Directive]]:
        found: dict[str, list[Declaration | Directive]] = {}
        for directive in self.scan.directives:
            if directive.macro:
                found.setdefault(directive.macro, []).append(directive)
        for each in self.scan.declarations:
            if each.kind is not Kind.INSTANTIATION:
                # A member's definition belongs to its class, if that is one of the text's own.
                for name in [*each.names, *filter(found.__contains__, each.qualifier)]:
                    found.setdefault(name, []).append(each)
        return found

    def needs(
        self, words: Iterable[str], only_macros: bool = False
    ) -> list[Declaration | Directive]:
        """The text's declarations and macros that some words refer to, directly or not."""
        pending, found = list(words), []
        seen: set[str] = set()
        while pending:
            if (word := pending.pop()) in seen:
                continue
            seen.add(word)
            for each in self._by_name.get(word, []):
                if isinstance(each, Directive) or not only_macros:
                    found.append(each)
                    pending += with_conditions(each)
        return found

    def meaning(self, words: Sequence[str], only_macros: bool = False) -> Path:
        """Equal for two points if the words mean the same in both, as far as their texts tell."""
        needed = self.needs(words, only_macros)
        return (*words, *sorted({" ".join(with_conditions(each)) for each in needed}))


def conditions_of(part: Declaration | Directive) -> tuple[Directive, ...]:
    return part.conditions if isinstance(part, Directive) else part.tokens[0].conditions


def with_conditions(part: Declaration | Directive) -> Path:
    return (*(word for each in conditions_of(part) for word in each.words), *part.words)
