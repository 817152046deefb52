"""Finds the declarations at namespace scope in a point's text.

It sees no header, so it goes by the look of a declaration. What it cannot place is `Kind.OTHER`.
"""

import enum
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from kernelgen.generate.tokens import OPENERS, Directive, Token, is_identifier, tokenise

Path = tuple[str, ...]  # A qualified name.

# Each of these may be followed by parentheses that hold no parameters.
_ATTRIBUTE = re.compile(r"__\w+|alignas|decltype|typeof|noexcept|throw|requires|asm|explicit")
_MACRO = re.compile(r"[A-Z_][A-Z0-9_]+")
_AFTER_PARAMETERS = {"const", "noexcept", "override", "final", "try", "requires", "throw"}
_CLASS_KEYS = {"struct", "class", "union", "enum"}


class Kind(enum.Enum):
    TYPE = enum.auto()
    ALIAS = enum.auto()  # May be repeated, if it means the same.
    VARIABLE = enum.auto()
    FUNCTION = enum.auto()
    SPECIALISATION = enum.auto()
    INSTANTIATION = enum.auto()
    USING_NAMESPACE = enum.auto()
    OTHER = enum.auto()


@dataclass(frozen=True)
class Scope:
    path: Path = ()  # An anonymous namespace is an empty string.
    visible: Path = ()  # Without anonymous and inline namespaces.
    has_c_linkage: bool = False


@dataclass(eq=False)
class Declaration:
    tokens: Sequence[Token]
    scope: Scope
    kind: Kind = Kind.OTHER
    names: list[str] = field(default_factory=list)
    qualifier: Path = ()  # What stands before its name and `::`.
    specifiers: frozenset[str] = frozenset()  # Such as "static" and "template".
    is_definition: bool = False
    arguments: Path = ()  # The template arguments after its name.
    parameters: tuple[Path, ...] = ()  # The words of each. Template parameters are left out.
    template_head: Path = ()
    body: int | None = None  # The index of the brace that opens a function's body.

    @functools.cached_property
    def words(self) -> Path:
        return tuple(token.text for token in self.tokens)

    @property
    def paths(self) -> list[Path]:
        named = tuple(filter(None, self.scope.path))
        return [(*named, *self.qualifier, name) for name in self.names]

    @property
    def introduces_names(self) -> bool:
        kinds = (Kind.TYPE, Kind.ALIAS, Kind.VARIABLE, Kind.FUNCTION)
        return self.kind in kinds and not self.qualifier

    @property
    def is_linkable(self) -> bool:
        """Whether it is a function or a variable that other code may expect of this object."""
        if self.kind not in (Kind.FUNCTION, Kind.VARIABLE) or "" in self.scope.path:
            return False
        if self.kind is Kind.VARIABLE and "const" in self.specifiers:
            return "extern" in self.specifiers
        return not self.specifiers & {
            "static",
            "inline",
            "__forceinline__",
            "constexpr",
            "template",
        }

    @property
    def has_c_linkage(self) -> bool:
        return self.is_linkable and (self.scope.has_c_linkage or '"C"' in self.specifiers)


@dataclass(frozen=True)
class Scan:
    declarations: list[Declaration]
    directives: list[Directive]


@dataclass(frozen=True)
class _Piece:
    """A token, or a pair of brackets with all between them."""

    text: str  # The first token.
    start: int
    end: int


class _Scanner:
    def __init__(self, text: str, tokens: list[Token]) -> None:
        self._text = text
        self._tokens = tokens
        self._words = [token.text for token in tokens]
        self._ends: dict[int, int] = {}  # For each opening bracket, the index after its partner.
        opened: list[int] = []
        for index, word in enumerate(self._words):
            if word in OPENERS:
                opened.append(index)
                self._ends[index] = len(tokens)
            elif word in OPENERS.values() and opened:
                self._ends[opened.pop()] = index + 1

    def declarations(self) -> Iterator[Declaration]:
        scopes = [Scope()]
        index = 0
        while index < len(self._words):
            if self._word(index) in (";", "}"):
                if self._word(index) == "}" and len(scopes) > 1:
                    scopes.pop()
                index += 1
            elif entered := self._enter(scopes[-1], index):
                scope, index = entered
                scopes.append(scope)
            else:
                pieces, body = self._statement(index)
                found = Declaration(self._tokens[index : pieces[-1].end], scopes[-1])
                found.body = body - index if body else None
                self._classify(found, pieces)
                yield found
                index = pieces[-1].end

    def _word(self, index: int) -> str:
        return self._words[index] if 0 <= index < len(self._words) else ""

    def _inside(self, piece: _Piece) -> Path:
        return tuple(self._words[piece.start + 1 : piece.end - 1])

    def _piece(self, index: int) -> _Piece:
        word = self._words[index]
        end = self._ends.get(index, index + 1)
        if word == "<" and re.match(r"[^\W\d]", self._word(index - 1)):
            depth, at = 1, end
            while depth and self._word(at) not in ("", ";", ")", "]", "}"):
                depth += (self._words[at] == "<") - (self._words[at] == ">")
                at = self._ends.get(at, at + 1)
            end = end if depth else at
        return _Piece(word, index, end)

    def _pieces(self, index: int, end: int) -> Iterator[_Piece]:
        while index < end:
            yield (piece := self._piece(index))
            index = piece.end

    def _enter(self, outer: Scope, index: int) -> tuple[Scope, int] | None:
        """The scope that a namespace or a linkage block opens, and the index after its brace."""
        first, second, third = (self._word(index + ahead) for ahead in range(3))
        if first == "extern" and second.startswith('"') and third == "{":
            return Scope(outer.path, outer.visible, second == '"C"'), index + 3
        if (second if first == "inline" else first) != "namespace":
            return None
        path, visible = [*outer.path], [*outer.visible]
        for piece in self._pieces(index + (first == "inline") + 1, len(self._words)):
            if piece.text in ("=", ";"):
                break
            if piece.text == "{":
                path += [""] * (len(path) == len(outer.path))
                return Scope(tuple(path), tuple(visible), outer.has_c_linkage), piece.start + 1
            if is_identifier(piece.text) and self._word(piece.end) in ("{", "::"):
                path.append(piece.text)
                visible += [piece.text] * ("inline" not in (first, self._word(piece.start - 1)))
        return None

    def _is_attribute(self, name: _Piece, brackets: _Piece) -> bool:
        following = self._word(brackets.end)
        if _ATTRIBUTE.fullmatch(name.text) and (name.text[0] != "_" or following != "{"):
            return True
        is_macro = _MACRO.fullmatch(name.text) is not None
        return is_macro and is_identifier(following) and following not in _AFTER_PARAMETERS

    def _statement(self, index: int) -> tuple[list[_Piece], int]:
        """Its pieces without attributes, and the index of its function body's brace, or 0."""
        pieces: list[_Piece] = []
        has_parameters = has_value = has_initialisers = False
        body = 0
        for piece in self._pieces(index, len(self._words)):
            before = pieces[-1] if pieces else _Piece("", index, index)
            if piece.text == "}":
                break
            pieces.append(piece)
            if piece.text == ";" or (piece.text == "(" and self._is_macro_line(index, piece)):
                break
            if piece.text == "(" and not body and self._is_attribute(before, piece):
                pieces[-2:] = [_Piece("[[", before.start, piece.end)]
            elif piece.text == "[" and self._word(piece.start + 1) == "[":
                pieces[-1] = _Piece("[[", piece.start, piece.end)
            elif piece.text == "{" and has_parameters and not has_value:
                if has_initialisers and before.text not in ("(", "{", "."):
                    continue
                body = body or piece.start
                if self._word(piece.end) != "catch":
                    break
            else:
                has_parameters |= piece.text == "("
                has_value |= piece.text == "="
                has_initialisers |= piece.text == ":" and has_parameters
        return pieces, body

    def _is_macro_line(self, index: int, brackets: _Piece) -> bool:
        """Whether a statement is one call of a macro, with no semicolon."""
        name, following = self._words[index], self._word(brackets.end)
        if brackets.start != index + 1 or not _MACRO.fullmatch(name) or following in ("", ";", "{"):
            return False
        gap = self._text[self._tokens[brackets.end - 1].end : self._tokens[brackets.end].start]
        return "\n" in gap

    def _classify(self, found: Declaration, pieces: list[_Piece]) -> None:
        pieces = [piece for piece in pieces if piece.text not in ("[[", ";")]
        texts = [piece.text for piece in pieces]
        stop = next((i for i, text in enumerate(texts) if text in ("(", "=", "{")), len(texts))
        # The `const` of `const char* name` is not the variable's.
        star = max((i for i in range(stop) if texts[i] == "*"), default=-1)
        found.specifiers = frozenset(
            text for i, text in enumerate(texts[:stop]) if text != "const" or i > star
        )
        special = None
        if texts[:2] == ["template", "<"]:
            found.template_head = self._inside(pieces[1])
            special = None if found.template_head else Kind.SPECIALISATION
            while [piece.text for piece in pieces[:2]] == ["template", "<"]:
                del pieces[:2], texts[:2]
        elif "template" in texts[:2]:
            special = Kind.INSTANTIATION

        if not texts or texts[0] == "static_assert":
            return
        if texts[:2] == ["using", "namespace"]:
            found.kind, found.qualifier = (
                Kind.USING_NAMESPACE,
                tuple(filter(is_identifier, texts[2:])),
            )
        elif texts[0] in ("using", "namespace"):
            name = texts[1] if "=" in texts[1:] else texts[-1]
            found.kind, found.names = Kind.ALIAS, [name]
        elif not self._read_type(found, pieces):
            self._read_declarators(found, pieces)
        if found.names and (special or found.arguments):
            found.kind = special or Kind.SPECIALISATION

    def _read_name(self, found: Declaration, pieces: list[_Piece]) -> int | None:
        """Takes the name that ends some pieces, and returns how many come before it."""
        at = len(pieces) - 1
        if at > 0 and pieces[at].text == "<":
            found.arguments = self._inside(pieces[at])
            at -= 1
        operators = [i for i, piece in enumerate(pieces) if re.match(r"operator\b", piece.text)]
        at = operators[0] if operators else at
        if at < 0 or not (operators or is_identifier(pieces[at].text)):
            return None
        found.names.append("".join(pieces[at].text.split()))
        at -= at > 0 and pieces[at - 1].text == "~"
        while at > 1 and pieces[at - 1].text == "::":
            at -= 3 if at > 2 and pieces[at - 2].text == "<" else 2
            found.qualifier = (pieces[at].text, *found.qualifier)
        return at

    def _read_type(self, found: Declaration, pieces: list[_Piece]) -> bool:
        texts = [piece.text for piece in pieces]
        key = next((i for i, text in enumerate(texts) if text in _CLASS_KEYS), None)
        brace = texts.index("{") if "{" in texts else len(texts)
        if key is None or key > brace or {"(", "="} & set(texts[:brace]):
            return False
        end = next((i for i in range(key, brace) if texts[i] in (":", "final")), brace)
        head = [piece for piece in pieces[key:end] if piece.text not in _CLASS_KEYS]
        words = [piece.text for piece in head if not _MACRO.fullmatch(piece.text)]
        if "::" not in words and len([word for word in words if word != "<"]) > 1:
            return False  # As in `struct stat status;`.
        found.kind, found.is_definition = Kind.TYPE, brace < len(texts)
        self._read_name(found, head)
        if found.is_definition and texts[key] == "enum" and texts[key + 1] not in _CLASS_KEYS:
            enumerators = self._split(pieces[brace])
            found.names += [each[0] for each in enumerators if is_identifier(each[0])]
        found.names += self._further_names([_Piece(",", 0, 0), *pieces[brace + 1 :]])
        return True

    def _split(self, brackets: _Piece) -> tuple[Path, ...]:
        """The words between each two commas."""
        parts: list[list[str]] = [[]]
        for piece in self._pieces(brackets.start + 1, brackets.end - 1):
            if piece.text == ",":
                parts.append([])
            else:
                parts[-1] += self._words[piece.start : piece.end]
        return tuple(tuple(part) for part in parts if part)

    def _further_names(self, pieces: list[_Piece]) -> list[str]:
        """The declarators that follow commas."""
        names, expects_name = [], False
        for piece in pieces:
            if expects_name and is_identifier(piece.text) and piece.text != "const":
                names.append(piece.text)
            expects_name = piece.text == "," or (expects_name and piece.text in ("*", "&", "const"))
        return names

    def _read_declarators(self, found: Declaration, pieces: list[_Piece]) -> None:
        texts = [*(piece.text for piece in pieces), ";", ";"]
        stop = next(i for i, text in enumerate(texts) if text in ("(", "[", "{", "=", ",", ";"))
        inside = self._inside(pieces[stop]) if texts[stop] in ("(", "[") else ()
        is_function = False
        if texts[stop] == "[" and texts[stop - 1] in ("auto", "&"):
            found.names = list(filter(is_identifier, inside))
        elif (
            texts[stop] == "(" and inside[:1] in (("*",), ("&",)) and texts[stop + 1] in ("(", "[")
        ):
            found.names = [word for word in inside if is_identifier(word) and word != "const"][:1]
            is_function = "(" in inside
        elif self._read_name(found, pieces[:stop]) or found.qualifier:
            if texts[stop] == "(":
                found.parameters = self._split(pieces[stop])
                is_function = found.body is not None or not any(
                    not is_identifier(each[0]) and each[0] not in ("::", "[", ".")
                    for each in found.parameters
                )
        else:
            found.names = []

        if not found.names:
            return
        if found.body is None:
            found.names += self._further_names(pieces[stop:])
        if "typedef" in texts or {"extern", "__shared__"} <= found.specifiers:
            found.kind = Kind.ALIAS
        elif is_function:
            found.kind, found.is_definition = Kind.FUNCTION, found.body is not None
        else:
            found.kind = Kind.VARIABLE
            found.is_definition = "extern" not in found.specifiers or bool({"=", "{"} & set(texts))


def scan(text: str) -> Scan:
    tokens, directives = tokenise(text)
    declarations = list(_Scanner(text, tokens).declarations())

    # `static Table table(kRows);` looks like a prototype. But a static function needs a body, and
    # a parameter does not start with the name of a variable or a function.
    defined = {path for each in declarations if each.body is not None for path in each.paths}
    values: set[str] = {"true", "false", "nullptr", "sizeof"}
    for each in declarations:
        if each.kind is Kind.FUNCTION and each.parameters and each.paths[0] not in defined:
            is_local = "static" in each.specifiers or "" in each.scope.path
            if is_local or any(parameter[0] in values for parameter in each.parameters):
                each.kind, each.is_definition = Kind.VARIABLE, True
        if each.kind in (Kind.VARIABLE, Kind.FUNCTION):
            values.update(each.names)
    return Scan(declarations, directives)
