"""Joins the texts of several points into one file, as docs/symbols.md describes.

The text with which all points begin is the *prelude*, and is written once. The rest of each is its
*body*. No code is moved, so it means what it means alone, provided that no body leaves anything
behind for the next. A body that might is refused.
"""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NoReturn

from kernelgen.generate.outline import Kind, Piece, Token, UnevenBracketsError, outline, tokens_of
from kernelgen.model import UserError

# The shapes of pieces that define no variable: types, constants, declarations and functions.
_STATELESS = re.compile(
    r"(using|typedef|static_assert) .*|[^=]*\bconstexpr .*"
    r"|extern [^={]* ;|template < [^(=]* \( \) ;"
    r"|(template < .* > )?(struct|class|union|enum) ([^(={]* \{ \}|\w+) ;"
    r"|(template < .* > )?[^=]* \( \)[^=]* \{ \}( ;)?"
)
# The words of a function's declaration that cannot be a variable's, as `Table t(kRows);` can.
_PROTOTYPE = re.compile(
    r"[^(={,]* \( ((const|void|bool|char|short|int|long|unsigned|float|double) [^({]*)?\) ;"
)
_LASTING_PRAGMA = re.compile(
    r'(#\s*pragma\s+|_Pragma\s*\(\s*)(?![\s"]*((no)?unroll|omp (parallel|for|simd|atomic|critical)'
    r"|(GCC|clang) (unroll|ivdep|loop|diagnostic)|nv_diag|nv_exec_check|hd_warning|message))"
)
_OWN_NAMESPACE = (
    "Put the code after the includes between `namespace {{ symbol }}_own {` and `}`, or have "
    "{{ symbol }} in each name that it defines. A declaration that all points share can go "
    "before the first line in which they differ, with `extern` if it has no body"
)


@dataclass(frozen=True)
class Member:
    symbol: str
    point: str  # For messages.
    text: str
    origins: Sequence[str] = ()  # The template's file and line, for each line of `text`.
    entry: str = ""  # What the dispatcher needs after the text.

    def lines(self, text: str, start: int = 0) -> list[tuple[str, str]]:
        """The lines of `text`, which stands for the member's own from `start` on, with origins."""
        origins = iter(self.origins[self.text.count("\n", 0, start) :])
        return [(line, next(origins, "")) for line in text.split("\n")]

    def refuse(self, token: Token, problem: str, advice: str) -> NoReturn:
        line, origin = self.lines(self.text[token.start :], token.start)[0]
        raise UserError(
            f"{origin and origin + ': '}the point ({self.point}) cannot be batched: "
            f"`{line.strip()[:80]}` {problem}. {advice}. Taking the axis out of `batch` helps too. "
            "See docs/symbols.md of rules_kernelgen"
        )

    def pieces(self) -> list[Piece]:
        try:
            return outline(self.text, self.symbol)
        except UnevenBracketsError as error:
            advice = f"Close each bracket in the branch of the #if that opens it. {_OWN_NAMESPACE}"
            self.refuse(error.token, "comes after brackets that do not pair up", advice)


def _is_stateless(piece: Piece) -> bool:
    words = piece.words
    inner = words[words.index("{") :] if "{" in words else []
    if re.search(r"\b(static|thread_local)\b(?! constexpr)", " ".join(inner)):
        return False
    if piece.kind is not Kind.OTHER:
        return True
    return bool(_STATELESS.fullmatch(piece.shape) or _PROTOTYPE.fullmatch(" ".join(words)))


def _prelude_length(outlines: Sequence[Sequence[Piece]]) -> int:
    length = 0
    for count, (first, *others) in enumerate(zip(*outlines, strict=False), 1):
        if any(other.words != first.words for other in others) or not _is_stateless(first):
            break
        if not first.within:
            length = count
    return length


def _check_directives(member: Member, body: Sequence[Piece]) -> None:
    tokens = [token for piece in body for token in piece.tokens]
    for at, token in enumerate(tokens):
        if token.directive.startswith(("include", "import")):
            member.refuse(
                token,
                "is not in the text with which all points of the batch begin, and a file reads its "
                "headers once for all",
                "Move the includes to the top, above any variable and any line that depends on "
                "the axis, and give the header what differs as a template argument",
            )
        operator = "".join(each.text for each in tokens[at : at + 3])
        if _LASTING_PRAGMA.match(operator) or (
            token.is_line and _LASTING_PRAGMA.search(token.text)
        ):
            advice = "Move it to the top for all points, or use an attribute in its place"
            member.refuse(token, "would also reach the points after it", advice)


def _check_kinds(members: Sequence[Member], bodies: Sequence[Sequence[Piece]]) -> None:
    kinds = [[piece.kind for piece in body] for body in bodies]
    has_own_code = any({Kind.OWN_NAME, Kind.OWN_NAMESPACE} & {*each} for each in kinds)
    counts = {each.count(Kind.SPECIALISATION) for each in kinds}
    for member, body in zip(members, bodies, strict=True):
        for piece in body:
            kind, first = piece.kind, piece.tokens[0]
            if kind is Kind.SPECIALISATION:
                is_refused = has_own_code or len(counts) > 1
            else:
                is_refused = kind is Kind.OTHER and piece.shape.startswith("template < >")
            if is_refused and not re.match(r"template < > [^({<]*< @", piece.shape):
                member.refuse(
                    first,
                    "is a specialisation that the other points could use too",
                    "Make its first argument a type of `namespace {{ symbol }}_own`",
                )
            if kind is Kind.ALIAS and (has_own_code or counts != {0}):
                advice = f"Write the type out where it is used. Or else: {_OWN_NAMESPACE}"
                member.refuse(first, "would be seen by the points after it", advice)
            if kind is Kind.OTHER and not is_refused:
                member.refuse(first, "may be seen by the points after it", _OWN_NAMESPACE)


class _Body:
    def __init__(self, member: Member, pieces: Sequence[Piece]) -> None:
        self._member, self._pieces = member, pieces
        tokens = (token for piece in pieces for token in piece.tokens)
        self._directives = [each for each in tokens if each.is_line and each.directive != "pragma"]
        self._aliases: dict[str, str] = {}

    def _renamed(self, text: str) -> str:
        """Gives the aliases their names in the batch, except after `::`."""
        parts, copied, before = [], 0, ""
        for token in tokens_of(text) if self._aliases else ():
            if token.text in self._aliases and before not in ("::", ".", "->"):
                parts += [text[copied : token.start], self._aliases[token.text]]
                copied = token.end
            before = token.text
        return "".join(parts) + text[copied:]

    def _meaning(self, piece: Piece) -> str:
        """Equal for two points only if the piece means the same in both."""
        words = self._renamed(" ".join(piece.words))
        return repr([words, piece.within, self._directives and self._member.symbol])

    def _with_own_macros(self, lines: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
        setters = (re.match(r"#\s*(?:define|undef)\s+(\w+)", d.text) for d in self._directives)
        macros = sorted({found[1] for found in setters if found})
        yield from ((f'#pragma push_macro("{macro}")', "") for macro in macros)
        yield from lines
        yield from ((f'#pragma pop_macro("{macro}")', "") for macro in macros)

    def code(self, start: int, instantiated: set[str]) -> Iterator[tuple[str, str]]:
        """The text from `start` on, less the instantiations that earlier points have made."""
        text, parts, copied = self._member.text, [], start
        for piece in self._pieces:
            begin, end = piece.tokens[0].start, piece.tokens[-1].end
            if piece.kind is Kind.ALIAS:
                digest = hashlib.sha256(self._meaning(piece).encode()).hexdigest()
                self._aliases[piece.words[1]] = f"{piece.words[1]}_{digest[:12]}"
            written = self._renamed(text[begin:end])
            if piece.kind is Kind.INSTANTIATION:
                if self._meaning(piece) in instantiated:
                    written = "\n" * written.count("\n")
                instantiated.add(self._meaning(piece))
            parts += [text[copied:begin], written]
            copied = end
        return self._with_own_macros(self._member.lines("".join(parts) + text[copied:], start))

    def entry(self) -> Iterator[tuple[str, str]]:
        """It follows all the bodies, so the point's directives come again before it."""
        if not self._member.entry:
            return iter([])
        text = "\n".join([*(d.text for d in self._directives), self._renamed(self._member.entry)])
        return self._with_own_macros([(line, "") for line in text.split("\n")])


def join(members: Sequence[Member], includes: str = "") -> list[tuple[str, str]]:
    """Each line of the file, with its origin or an empty string. The entries need `includes`."""
    first = members[0]
    before_entries = [(line, "") for line in includes.splitlines()]
    if len(members) == 1:
        entry = [(line, "") for line in first.entry.split("\n") if first.entry]
        return first.lines(first.text) + before_entries + entry

    outlines = [member.pieces() for member in members]
    length = _prelude_length(outlines)
    for member, pieces in zip(members, outlines, strict=True):
        _check_directives(member, pieces[length:])
    _check_kinds(members, [pieces[length:] for pieces in outlines])

    starts = [pieces[length - 1].tokens[-1].end if length else 0 for pieces in outlines]
    bodies = [_Body(m, pieces[length:]) for m, pieces in zip(members, outlines, strict=True)]
    lines = first.lines(first.text[: starts[0]]) if length else []
    instantiated: set[str] = set()
    for body, start in zip(bodies, starts, strict=True):
        lines += body.code(start, instantiated)
    return lines + before_entries + [line for body in bodies for line in body.entry()]


def text_of(lines: Sequence[tuple[str, str]]) -> str:
    return "\n".join(line for line, _ in lines)
