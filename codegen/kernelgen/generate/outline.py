"""Cuts a point's text into pieces at its directives and outermost brackets.

It looks up no name and expands no macro. A piece has a kind only if its first words leave no doubt.
"""

import enum
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

_COMMENT = r"//(?:\\\r?\n|[^\n])*|/\*.*?(?:\*/|\Z)"
_LITERAL = (
    r'(?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\(.*?(?:\)(?P=fence)"|\Z)'
    r"""|(?:u8|[uUL])?(?:"(?:\\\r?\n|\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?)"""
    r"|\d(?:'\w|[\w.])*"
)
_TOKEN = re.compile(
    rf"(?P<blank>{_COMMENT}|\\\r?\n)|{_LITERAL}|[\w$]+|::|->|[<>=!]=|\n|\S", re.DOTALL
)
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_OPENING = re.compile(r'namespace( \w+( :: \w+)*)? \{|extern "C(\+\+)?" \{')
_ATTRIBUTE = re.compile(r"\b(__\w+|alignas|decltype) \( \)")


class Kind(enum.Enum):
    """Each value is a pattern for a piece's `shape`, in which @ is a name with the symbol in it."""

    DIRECTIVE = r"#.*"
    BOUNDARY = _OPENING.pattern + r"|\}|;"
    OWN_NAMESPACE = r"namespace @ \{ \}( ;)?"
    INSTANTIATION = r"template (?!<).* ;"
    ALIAS = r"using \w+ = .* ;"
    SPECIALISATION = r"template < > (?!struct|class|union)[^=]* \( \)[^=]*"
    OWN_NAME = (
        r"[^(={]* @ \( \)[^,=]*"
        r"|(?!.*(\b(using|enum|namespace)\b| : ))[^(={,]* @( \[ \])*( = [^,]*| \{ \})? ;"
    )
    OTHER = r".*"


@dataclass(frozen=True)
class Token:
    text: str  # A directive is one token, without its comments.
    start: int
    end: int

    @property
    def is_line(self) -> bool:
        return self.text.startswith("#")

    @property
    def directive(self) -> str:
        """Such as `define`, or an empty string for any other token."""
        found = re.match(r"#\s*(\w+)", self.text)
        return found[1] if found else ""


@dataclass(frozen=True)
class Piece:
    tokens: list[Token]
    shape: str  # Its words with spaces between them, and with nothing in its brackets.
    within: tuple[str, ...]  # The namespaces and the #if lines that are open after it.

    @property
    def words(self) -> list[str]:
        return [token.text for token in self.tokens]

    @property
    def kind(self) -> Kind:
        return next(kind for kind in Kind if re.fullmatch(kind.value, self.shape, re.DOTALL))


class UnevenBracketsError(Exception):
    """Brackets do not pair up, in the whole text or in one branch of an #if."""

    def __init__(self, token: Token) -> None:
        self.token = token


@dataclass
class _Condition:
    """An open #if. A state is the number of open brackets, and that of open namespaces."""

    line: str
    start: tuple[int, int]
    end: tuple[int, int] | None = None
    has_else: bool = False

    def end_branch(self, token: Token, state: tuple[int, int]) -> int:
        """Returns the brackets open after `token`. Only within brackets may branches open more."""
        self.end = self.end or state
        self.has_else |= token.directive == "else"
        is_last = token.directive == "endif"
        may_differ = self.start[0] and state[0] and (self.has_else or not is_last)
        if state != self.end or (state != self.start and not may_differ):
            raise UnevenBracketsError(token)
        return state[0] if is_last else self.start[0]


def tokens_of(text: str) -> Iterator[Token]:
    line: list[re.Match[str]] = []  # The directive that is being read.
    for match in _TOKEN.finditer(text + "\n\n"):
        if match["blank"]:
            continue
        if match[0] == "\n" and line:
            gaps = [" " * (a.end() < b.start()) for a, b in itertools.pairwise(line)]
            words = (gap + each[0] for gap, each in zip(["", *gaps], line, strict=True))
            yield Token("".join(words), line[0].start(), line[-1].end())
            line = []
        elif line or match[0] == "#":
            line.append(match)
        elif match[0] != "\n":
            yield Token(match[0], *match.span())


def outline(text: str, symbol: str) -> list[Piece]:
    pieces: list[Piece] = []
    tokens = list(tokens_of(text))
    namespaces: list[str] = []
    conditions: list[_Condition] = []
    words: list[str] = []
    start = depth = 0
    for at, token in enumerate(tokens):
        is_last = False
        if token.is_line:
            if token.directive.startswith("if"):
                conditions.append(_Condition(token.text, (depth, len(namespaces))))
            elif token.directive.startswith(("el", "endif")):
                if not conditions:
                    raise UnevenBracketsError(token)
                depth = conditions[-1].end_branch(token, (depth, len(namespaces)))
                if token.directive == "endif":
                    conditions.pop()
            if at == start:
                words, is_last = [token.text], True
        elif token.text == "}" and at == start and namespaces:
            namespaces.pop()
            words, is_last = ["}"], True
        else:
            outer, depth = depth, depth + _DEPTH.get(token.text, 0)
            if depth < 0:
                raise UnevenBracketsError(token)
            if not outer or not depth:
                words.append("@" if symbol in token.text and token.text[-1] != '"' else token.text)
            if token.text == "{" and not outer and _OPENING.fullmatch(" ".join(words)):
                namespaces.append(" ".join(words))
                depth, is_last = 0, True
            elif not depth and token.text in (";", "}"):
                is_last = token.text == ";" or at + 1 == len(tokens) or tokens[at + 1].text != ";"
        if is_last or at + 1 == len(tokens):
            within = (*namespaces, *(condition.line for condition in conditions))
            shape = _ATTRIBUTE.sub(r"\1", " ".join(words))
            pieces.append(Piece(tokens[start : at + 1], shape, within))
            start, words = at + 1, []
    if depth or namespaces or conditions:
        raise UnevenBracketsError(tokens[-1])
    return pieces
