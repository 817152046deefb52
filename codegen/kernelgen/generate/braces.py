"""Tells C++ braces from jinja's tags. C++ stays as it is, or is refused with its escape."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import jinja2
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream

ESCAPE = (
    "If the braces are C++, put a space after the first, as in { {1, 2} }, write "
    '{{ "{{" }}, or put the code between {% raw %} and {% endraw %}.'
)

_STATEMENTS = (
    "(?:end)?(?:autoescape|block|call|filter|for|if|macro|raw|set|with)"
    "|elif|else|extends|from|import|include|print"
)
# A `{%` that opens no statement, as in inline assembly's {%0, %1} and printf's {%d}. A word that is
# closed like a statement, as in {%endfi%}, is left for jinja to refuse.
_OPERAND = re.compile(
    rf"(?<!\{{)\{{%(?![-+]?(?:\s|(?:{_STATEMENTS})\b)|(?<!%\{{%)[-+]?[A-Za-z_][^{{}}\n]*%\}})"
)
_HIDDEN = "{\ud800"  # UTF-8 text cannot hold this character.

_BEFORE_INITIALISER = re.compile(r"[\w>\])=(,{]")
_AFTER_INITIALISER = re.compile(r"\s*[;,)}{]")
_END_OF_STRING = re.compile(r'[^"\n]*"\s*[,;)]')
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


@dataclass(frozen=True)
class _Tag:
    """An expression or a remark, and the text around it."""

    line: int
    before: str
    text: str
    after: str
    tokens: list[tuple[str, str]]  # The kind and text of each, without spaces and delimiters.


def _tags(environment: jinja2.Environment, source: str, name: str | None) -> Iterator[_Tag]:
    position = start = first_line = 0
    tokens: list[tuple[str, str]] = []
    for line, kind, text in environment.lex(source, name, name):
        position = source.index(text, position)  # The lexer skips the spaces that `-` strips.
        if kind in ("variable_begin", "comment_begin"):
            start, first_line, tokens = position, line, []
        elif kind in ("variable_end", "comment_end"):
            end = position + len(text.rstrip())
            yield _Tag(first_line, source[:start], source[start:end], source[end:], tokens)
        elif kind != "whitespace":
            tokens.append((kind, text))
        position += len(text)


def _is_literal(kind: str, text: str) -> bool:
    if kind == "string":  # One with a brace, or with only spaces and signs, is an escape.
        return not re.search("[{}]", text) and bool(re.search(r"(?<!\\)\w", text))
    return kind in ("integer", "float") or text in ("true", "false")


def _is_initialiser(tag: _Tag) -> bool:
    """Whether an expression is a list such as {{a, b}}, or a constant in C++'s own braces."""
    depth = 0
    for _, text in tag.tokens:
        depth += _DEPTH.get(text, 0)
        if text == "," and depth == 0:
            return True
    operands = [token for token in tag.tokens if token[0] != "operator"]
    if not operands or not all(_is_literal(*token) for token in operands):
        return False
    is_tight = not re.match(r"\{\{[-+]?\s", tag.text)
    is_in_place = bool(
        _BEFORE_INITIALISER.match(tag.before.rstrip()[-1:]) and _AFTER_INITIALISER.match(tag.after)
    )
    if len(operands) == 1:
        return is_tight or is_in_place
    return is_in_place and (is_tight or tag.before[-1].isalnum())


def _swallows_code(tag: _Tag) -> bool:
    """Whether a remark starts at C++, such as a macro's {#x}, and runs on to an unrelated #}."""
    body = tag.text[2:-2]
    line = tag.before.replace("\\\n", " ").rpartition("\n")[2]
    if line.count('"') % 2 and _END_OF_STRING.match(body):
        return True
    if re.match(r"[-+]?\s", body) and not re.match(r"\s*#\s*define\b", line):
        return False
    is_whole_line = not line.strip() and "\n" not in body  # As an editor comments one out.
    return "{#" in body or (body.count("}") > body.count("{") and not is_whole_line)


class CppBraces(Extension):
    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        source = _OPERAND.sub(_HIDDEN, re.sub(r"\r\n?", "\n", source))
        for tag in _tags(self.environment, source, name):
            excerpt = tag.text.partition("\n")[0].replace(_HIDDEN, "{%")
            if tag.text.startswith("{{") and _is_initialiser(tag):
                problem = f"{excerpt} looks like a C++ initialiser, and jinja would drop its braces"
            elif tag.text.startswith("{#") and _swallows_code(tag):
                last = tag.line + tag.text.count("\n")
                problem = f"{excerpt} starts a remark, which would drop the code up to line {last}"
            else:
                continue
            raise jinja2.TemplateSyntaxError(problem, tag.line, name, filename)
        return source

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for token in stream:
            if token.type in ("data", "string"):
                yield token._replace(value=token.value.replace(_HIDDEN, "{%"))
            else:
                yield token
