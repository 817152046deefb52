"""Decides what the points of a batch must keep apart, and what they need only once."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from kernelgen.generate.member import Member, conditions_of, with_conditions
from kernelgen.generate.scanner import Declaration, Kind, Path
from kernelgen.generate.tokens import Directive
from kernelgen.model import UserError

Uses = list[tuple[Member, Declaration]]

_QUALIFIERS = {"const", "volatile", "struct", "typename", "std", "::", "__grid_constant__"}
_BUILTIN_TYPE = re.compile(r"void|bool|char|short|int|long|float|double|(un)?signed|\w+\d_t|size_t")


def _repeats(keys: Iterable[tuple[Member, object]]) -> bool:
    """Whether two points have one key."""
    owners: dict[object, Member] = {}
    return any(owners.setdefault(key, member) is not member for member, key in keys)


def _head(function: Declaration) -> Path:
    parameters = (word for each in function.parameters for word in (*each, ","))
    return (*function.template_head, *function.arguments, *parameters)


def _may_be_found_by_arguments(function: Declaration) -> bool:
    """Whether a header's template could call it through argument-dependent lookup."""
    types = [next((w for w in each if w not in _QUALIFIERS), "") for each in function.parameters]
    is_kernel = "__global__" in function.specifiers
    return not is_kernel and not all(map(_BUILTIN_TYPE.fullmatch, types))


def _guards(member: Member) -> dict[str, Directive]:
    """The outermost #ifs that define the macro that they test, by that macro."""
    return {
        each.macro: each.conditions[0]
        for each in member.scan.directives
        if each.macro and len(each.conditions) == 1 and each.macro in each.conditions[0].words
    }


class Clashes:
    def __init__(self, members: Sequence[Member]) -> None:
        self._members = members
        # The guards of the blocks that a template has, on purpose, once for all its points.
        self._shared_guards = set(self._find_shared_guards(members))
        self._uses: dict[Path, Uses] = {}
        for member in members:
            for each in member.scan.declarations:
                if not self.is_shared(member, each):
                    for path in each.paths:
                        self._uses.setdefault(path, []).append((member, each))

        # Otherwise equal words may stand for different macros of the headers.
        self._reads_alike = all(member.includes == members[0].includes for member in members)
        once = self._needed_once()
        # The names that go into a namespace for each point.
        self.moved = {path for path in self._uses if path not in once and self._clashes(path)}
        while followers := [path for path in self._uses if self._follows(path)]:
            self.moved.update(followers)
        # The declarations that an earlier point has made already.
        self.dropped = self._find_repeated(once - self.moved)
        self._check_specialisations()

    def is_shared(self, member: Member, part: Declaration | Directive) -> bool:
        return any((member, guard) in self._shared_guards for guard in conditions_of(part)[:1])

    def moves(self, member: Member, declaration: Declaration) -> bool:
        if declaration.qualifier or self.is_shared(member, declaration):
            return False
        return not self.moved.isdisjoint(declaration.paths)

    def hooks(self) -> set[str]:
        """The moved functions that a header may have been meant to find."""
        return {
            path[-1]
            for path in self.moved
            for member, each in self._uses[path]
            if each.kind is Kind.FUNCTION
            and _may_be_found_by_arguments(each)
            and not self._takes_moved_type(member, each)
        }

    @staticmethod
    def _find_shared_guards(members: Sequence[Member]) -> list[tuple[Member, Directive]]:
        blocks: dict[str, dict[Member, Directive]] = {}
        for member in members:
            for macro, guard in _guards(member).items():
                blocks.setdefault(macro, {})[member] = guard
        shared: list[tuple[Member, Directive]] = []
        for guards in blocks.values():
            meanings, macros = set(), set()
            for member, guard in guards.items():
                parts: list[Declaration | Directive] = [*member.scan.directives]
                parts = [p for p in parts + member.scan.declarations if guard in conditions_of(p)]
                meanings.add(member.meaning([word for part in parts for word in part.words]))
                macros |= {part.macro for part in parts if isinstance(part, Directive)}
            others = (member for member in members if member not in guards)
            if len(meanings) == 1 and all(macros.isdisjoint(other.words) for other in others):
                shared += guards.items()
        return shared

    def _clashes(self, path: Path) -> bool:
        uses = [(member, each) for member, each in self._uses[path] if each.introduces_names]
        if not _repeats((member, None) for member, _ in uses):
            return False
        if any(each.has_c_linkage for _, each in uses):
            return False
        if self._is_specialised_differently(path):
            return True
        aliases = {m.meaning(each.words) for m, each in uses if each.kind is Kind.ALIAS}
        definitions = [(member, each) for member, each in uses if each.is_definition]
        return len(aliases) > 1 or _repeats((m, self._identity(m, d)) for m, d in definitions)

    @staticmethod
    def _identity(member: Member, definition: Declaration) -> Path:
        """Two definitions of a name can stay side by side only if this differs."""
        head = _head(definition) if definition.kind is Kind.FUNCTION else ()
        if definition.is_linkable:
            conditions = [word for each in conditions_of(definition) for word in each.words]
            return member.meaning([*conditions, *head])
        if head and _may_be_found_by_arguments(definition):
            return member.meaning(head, only_macros=True)
        return ()

    def _is_specialised_differently(self, path: Path) -> bool:
        uses = [(m, each) for m, each in self._uses[path] if each.kind is Kind.SPECIALISATION]
        bodies: dict[Path, set[Path]] = {}
        for member, each in uses:
            if each.is_definition:
                head = member.meaning(_head(each))
                bodies.setdefault(head, set()).add(member.meaning(with_conditions(each), True))
        return any(len(texts) > 1 for texts in bodies.values())

    def _needed_once(self) -> set[Path]:
        """Equal constants, which a header may need, and equal templates that others link to."""
        once: set[Path] = set()
        for path, uses in self._uses.items() if self._reads_alike else ():
            is_constant = all(
                each.kind is Kind.VARIABLE and "constexpr" in each.specifiers for _, each in uses
            )
            is_instantiated = any(each.kind is Kind.INSTANTIATION for _, each in uses)
            if len(uses) < len(self._members) or not (is_constant or is_instantiated):
                continue
            needs = [each for each in uses[0][0].needs(path[-1:]) if isinstance(each, Declaration)]
            is_alike = len({member.meaning(path[-1:]) for member in self._members}) == 1
            if is_alike and all(map(self._can_be_dropped, needs)):
                once.update(path for each in needs for path in each.paths)
        return once

    @staticmethod
    def _can_be_dropped(declaration: Declaration) -> bool:
        """It must be there whatever the macros are, and must hold no state."""
        if any(token.conditions for token in declaration.tokens):
            return False
        if declaration.kind is Kind.VARIABLE:
            return "constexpr" in declaration.specifiers
        words = declaration.words
        return not any(
            word in ("static", "thread_local")
            and not {"constexpr", "const"} & {*words[at : at + 3]}
            for at, word in enumerate(words)
            if at > (declaration.body or 0) and declaration.kind is not Kind.SPECIALISATION
        )

    def _moved_needs(self, member: Member, words: Sequence[str]) -> list[Declaration]:
        needs = member.needs(words)
        return [
            each for each in needs if isinstance(each, Declaration) and self.moves(member, each)
        ]

    def _takes_moved_type(self, member: Member, function: Declaration) -> bool:
        return any(each.kind is Kind.TYPE for each in self._moved_needs(member, _head(function)))

    def _follows(self, path: Path) -> bool:
        """Whether a name must move because others do."""
        if path in self.moved or not self.moved:
            return False
        for member, each in self._uses[path]:
            if self.moves(member, each):
                return True
            if not each.introduces_names or each.has_c_linkage:
                continue
            if each.kind is Kind.FUNCTION:
                if member.symbol not in path[-1] and self._takes_moved_type(member, each):
                    return True
            elif not each.is_linkable and self._moved_needs(member, each.words):
                return True
        return False

    def _find_repeated(self, once: set[Path]) -> set[Declaration]:
        dropped = set()
        owners: dict[Path, Member] = {}
        for member in self._members if self._reads_alike else ():
            for each in member.scan.declarations:
                is_explicit = each.kind in (Kind.INSTANTIATION, Kind.SPECIALISATION)
                if not is_explicit and once.isdisjoint(each.paths):
                    continue
                if any(token.conditions for token in each.tokens) or self.moves(member, each):
                    continue
                # Each point's specialisation of a template is among what its name needs.
                words = [word for word in each.words if not is_explicit or word not in each.names]
                if any(other.kind is not Kind.ALIAS for other in self._moved_needs(member, words)):
                    continue
                key = (*each.paths[0], *member.meaning(words))
                if owners.setdefault(key, member) is not member:
                    dropped.add(each)
        return dropped

    def _check_specialisations(self) -> None:
        """A specialisation that one point has, where another has none, would serve both."""
        counts = Counter(
            member
            for member in self._members
            for each in member.scan.declarations
            if each.kind is Kind.SPECIALISATION
        )
        for path, uses in self._uses.items():
            owners = {member: each for member, each in uses if each.kind is Kind.SPECIALISATION}
            for owner, each in owners.items() if path not in self.moved else ():
                if self._moved_needs(owner, _head(each)):
                    continue
                names = {*each.template_head, *(p[-1] for p in each.parameters if len(p) > 1)}
                arguments = {word for word in _head(each) if word[0].isalnum()} - names
                for other in self._members:
                    if other in owners or counts[other] >= counts[owner]:
                        continue
                    if arguments <= {w for part in other.scan.declarations for w in part.words}:
                        raise UserError(
                            f"the point ({owner.point}) specialises {'::'.join(path)}"
                            f"<{' '.join(each.arguments)}> and ({other.point}) does not, but in "
                            "one batch both would get it. Give the specialisation an argument "
                            "that only its own point uses, or take the axis out of `batch`"
                        )
