"""Joins the texts of several points, so that each means what it would mean alone.

A name that several points define goes into a namespace for each of them. What must stay outside,
such as `{{ symbol }}` or a specialisation of a header's template, is made to see those namespaces.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from kernelgen.generate.clashes import Clashes
from kernelgen.generate.member import Member
from kernelgen.generate.scanner import Declaration, Kind, Path, Scope
from kernelgen.generate.tokens import is_identifier

# These words may come before a name that is being used. Any other is the type in its declaration.
_BEFORE_A_USE = {
    *("return", "case", "else", "new", "delete", "throw", "sizeof", "typename", "template"),
    *("const", "constexpr", "volatile", "static", "inline", "extern", "typedef", "friend"),
    *("public", "protected", "private", "virtual", "struct", "class", "enum", "namespace"),
    *("and", "or", "not", "requires"),
}


@dataclass(frozen=True)
class Joined:
    text: str
    origins: list[str]  # For each line, the template's file and line, or nothing.
    moved: set[Path] = field(default_factory=set)
    hooks: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class _Edit:
    start: int
    end: int
    text: str


def _insert(at: int, text: str) -> _Edit:
    return _Edit(at, at, text)


def _declares_locally(words: Path, name: str) -> bool:
    """Whether a class or a function has a member or a parameter that hides the name."""
    for before, word, after in zip(words, words[1:], words[2:], strict=False):
        if word != name:
            continue
        if before in ("struct", "class", "enum", "typename") and after in ("{", ":", "=", ",", ">"):
            return True
        if is_identifier(before) and before not in _BEFORE_A_USE and after in [*"=;,)([{>"]:
            return True
    return False


class _Separator:
    """Works out the edits to one point's text."""

    def __init__(self, member: Member, clashes: Clashes) -> None:
        self._member = member
        self._clashes = clashes
        self._spaces: dict[Path, tuple[Scope, str]] = {}  # Those opened so far, by their scope.
        self._homes: dict[str, dict[Path, str]] = {}  # For a moved name, its space in each scope.
        self._used: list[Path] = []  # The namespaces that using-directives have named.
        self._preamble = ""
        self.overruled: set[Path] = set()  # A plain name meant one of these, if a header has it.

    def edits(self) -> list[_Edit]:
        edits = [*self._separate_names(), *self._restore_macros()]
        return [_insert(0, self._preamble), *edits]

    def _separate_names(self) -> Iterator[_Edit]:
        for each in self._member.scan.declarations:
            start, end = each.tokens[0].start, each.tokens[-1].end
            if each in self._clashes.dropped:
                yield _Edit(start, end, "\n" * self._member.text.count("\n", start, end))
            elif each.kind is Kind.USING_NAMESPACE:
                self._used.append(each.qualifier)
            elif self._clashes.moves(self._member, each):
                self._add_space(each)
                yield self._open(each)
                yield from self._qualify(each, 0)
                yield _insert(end, " }")
            elif self._spaces and not self._clashes.is_shared(self._member, each):
                yield from self._qualify(each, each.body or len(each.tokens))
                if each.body is not None:
                    yield _insert(each.tokens[each.body].end, self._directives(each))

    def _add_space(self, declaration: Declaration) -> None:
        scope = declaration.scope
        if scope.path in self._spaces:
            return
        name = f"{self._member.symbol}_space{len(self._spaces) or ''}"
        self._spaces[scope.path] = scope, name
        if declaration.tokens[0].conditions:  # Later code names it, even if the #if is not taken.
            inline = {each for each in scope.path if each and each not in scope.visible}
            nest = [f"{'inline ' * (each in inline)}namespace {each} {{" for each in scope.path]
            self._preamble += " ".join([*nest, f"namespace {name} {{}}", *"}" * len(nest)]) + "\n"

    def _open(self, declaration: Declaration) -> _Edit:
        scope, name = self._spaces[declaration.scope.path]
        for each in declaration.names:
            self._homes.setdefault(each, {})[scope.visible] = name
        opening = f"namespace {name} {{{self._directives(declaration, but=name)}"

        # Some of nvcc's pragmas belong to the declaration that follows them.
        start = declaration.tokens[0].start
        for directive in self._member.scan.directives:
            is_pragma = directive.words[1:2] in (
                ("nv_exec_check_disable",),
                ("hd_warning_disable",),
            )
            if is_pragma and self._member.text[directive.end : start].isspace():
                return _insert(directive.start, opening + "\n")
        return _insert(start, opening + " ")

    def _sees(self, declaration: Declaration, scope: Path) -> bool:
        own = (*declaration.scope.visible, *declaration.qualifier)
        is_used = any(used and scope[-len(used) :] == used for used in self._used)
        return own[: len(scope)] == scope or is_used

    def _directives(self, declaration: Declaration, but: str = "") -> str:
        return "".join(
            f" using namespace ::{'::'.join([*filter(None, scope.path), name])};"
            for scope, name in self._spaces.values()
            if name != but and self._sees(declaration, scope.visible)
        )

    def _qualify(self, declaration: Declaration, head: int) -> Iterator[_Edit]:
        """Points qualified names at their new namespaces, and plain ones among the first tokens."""
        words = declaration.words
        for at, word in enumerate(words):
            homes = self._homes.get(word, {})
            before = words[at - 1] if at else ""
            if not homes or before in (".", "->", "~"):
                continue
            if before == "::":
                scopes = [scope for scope in homes if _is_written_before(words, at, scope)]
            elif at < head and not _declares_locally(words[:head], word):
                scopes = [scope for scope in homes if self._sees(declaration, scope)]
            else:
                continue
            if not scopes:
                continue
            scope = max(scopes, key=len)
            yield _insert(declaration.tokens[at].start, homes[scope] + "::")
            inner = (*declaration.scope.visible, *declaration.qualifier)
            if before != "::":
                self.overruled |= {(*inner[: n + 1], word) for n in range(len(scope), len(inner))}

    def _restore_macros(self) -> Iterator[_Edit]:
        saved: dict[str, None] = {}
        for each in self._member.scan.directives:
            macro = each.macro
            if macro and macro not in saved and not self._clashes.is_shared(self._member, each):
                saved[macro] = None
                start = (*each.conditions, each)[0].start
                yield _insert(start, f'#pragma push_macro("{macro}")\n')
        for macro in saved:
            yield _insert(len(self._member.text), f'\n#pragma pop_macro("{macro}")')


def _is_written_before(words: Path, at: int, scope: Path) -> bool:
    """Whether the qualifier of the name at a position can mean a scope."""
    written: Path = ()
    while at > 1 and words[at - 1] == "::":
        before = words[at - 2]
        if before == ">":
            return False
        if not is_identifier(before) or before in _BEFORE_A_USE or before == "using":
            break
        written, at = (before, *written), at - 2
    return scope == written if words[at - 1] == "::" else scope[-len(written) :] == written


def _edited(member: Member, edits: Sequence[_Edit]) -> tuple[str, list[str]]:
    text = member.text
    origins = [*member.origins]
    origins += [""] * (text.count("\n") + 1 - len(origins))
    pieces, copied, line = [], 0, 0
    for edit in sorted(edits, key=lambda edit: edit.start):
        pieces += [text[copied : edit.start], edit.text]
        line += pieces[-2].count("\n")
        added = edit.text.count("\n") - text.count("\n", edit.start, edit.end)
        origins[line:line] = [origins[line]] * added
        line += edit.text.count("\n")
        copied = max(copied, edit.end)
    return "".join(pieces) + text[copied:], origins


def join(members: Sequence[Member]) -> Joined:
    if len(members) == 1:
        return Joined(*_edited(members[0], []))
    clashes = Clashes(members)
    parts, moved = [], set(clashes.moved)
    for member in members:
        separator = _Separator(member, clashes)
        parts.append(_edited(member, separator.edits()))
        moved |= separator.overruled
    text = "\n".join(text for text, _ in parts)
    origins = [origin for _, origins in parts for origin in origins]
    return Joined(text, origins, moved, clashes.hooks())


def join_texts(texts: Mapping[str, str]) -> str:
    """The source of a file, given the text of each of its points by the point's symbol."""
    return join([Member(symbol, symbol, text) for symbol, text in texts.items()]).text
