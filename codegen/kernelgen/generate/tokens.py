"""Splits C++ text into tokens and directives. It accepts any text, and expands no macro."""

import re
from dataclasses import dataclass
from typing import NamedTuple

_COMMENT = r"//(?:\\\r?\n|[^\n])*|/\*.*?(?:\*/|\Z)"
_LITERAL = (
    r'(?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\(.*?(?:\)(?P=fence)"|\Z)'
    r"""|(?:u8|[uUL])?(?:"(?:\\\r?\n|\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?)"""
    r"|\.?\d(?:[eEpP][-+]|'\w|[\w.])*"
)
_TOKEN = re.compile(
    rf"(?P<comment>{_COMMENT})|{_LITERAL}"
    r"|operator\s*(?:\(\s*\)|\[\s*\]|/=?(?![/*])|[-+*%^&|~!=<>,]+)"
    r"|[\w$]+|::|->|<<|[<=!]=|\\\r?\n|\n|\S",
    re.DOTALL,
)
_IDENTIFIER = re.compile(r"(?!\d)[\w$]+")

OPENERS = {"(": ")", "[": "]", "{": "}"}


class Token(NamedTuple):
    text: str
    start: int
    end: int
    conditions: tuple["Directive", ...] = ()  # The #if, #elif and #else lines that it is under.


@dataclass(frozen=True)
class Directive:
    words: tuple[str, ...]  # Its tokens after the `#`.
    start: int
    end: int
    conditions: tuple["Directive", ...]

    @property
    def keyword(self) -> str:
        return self.words[0] if self.words else ""

    @property
    def macro(self) -> str | None:
        """The macro that it defines or removes."""
        sets_macro = self.keyword in ("define", "undef") and len(self.words) > 1
        return self.words[1] if sets_macro and is_identifier(self.words[1]) else None


def is_identifier(text: str) -> bool:
    return _IDENTIFIER.fullmatch(text) is not None


@dataclass
class _Conditional:
    """An #if whose #endif is still to come."""

    outer: tuple[Directive, ...]
    was_skipping: bool
    depth: int  # Of brackets, at its start.


class _Lexer:
    def __init__(self) -> None:
        self.tokens: list[Token] = []
        self.directives: list[Directive] = []
        self._open: list[_Conditional] = []
        self._conditions: tuple[Directive, ...] = ()
        self._is_skipping = False
        self._depth = 0

    def add_token(self, text: str, start: int, end: int) -> None:
        if not self._is_skipping:
            self._depth += (text in OPENERS) - (text in OPENERS.values())
            self.tokens.append(Token(text, start, end, self._conditions))

    def add_directive(self, words: list[str], start: int, end: int) -> None:
        directive = Directive(tuple(words), start, end, self._conditions)
        keyword = directive.keyword
        if not self._is_skipping:
            self.directives.append(directive)
        if keyword.startswith("if"):
            self._open.append(_Conditional(self._conditions, self._is_skipping, self._depth))
            self._is_skipping |= words == ["if", "0"]
            self._conditions += (directive,)
        elif keyword.startswith("el") and self._open:
            # If each branch opens a bracket that is closed after them, only the first can count.
            self._is_skipping = self._open[-1].was_skipping or self._depth != self._open[-1].depth
            self._conditions += (directive,)
        elif keyword == "endif" and self._open:
            closed = self._open.pop()
            self._conditions, self._is_skipping = closed.outer, closed.was_skipping


def tokenise(text: str) -> tuple[list[Token], list[Directive]]:
    lexer = _Lexer()
    words: list[str] | None = None  # Those of the directive that is being read.
    start = 0
    for match in _TOKEN.finditer(text):
        word = match[0]
        if word == "\n" and words is not None:
            lexer.add_directive(words, start, match.start())
            words = None
        elif match["comment"] or word in ("\n", "\\\n", "\\\r\n"):
            continue
        elif words is not None:
            words.append(word)
        elif word == "#":
            words, start = [], match.start()
        else:
            lexer.add_token(word, *match.span())
    if words is not None:
        lexer.add_directive(words, start, len(text))
    return lexer.tokens, lexer.directives
