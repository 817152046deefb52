"""Checks that a device link will not give one point another point's code.

The device linker keeps one copy of each template instantiation and inline function. The wrapper
cannot make those private, as it does on the host, so all copies have to be equal.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from kernelgen.fatbin import images_in
from kernelgen.model import Request, UserError

_LOCAL, _WEAK = 0, 2


class _Section(NamedTuple):
    name: int
    offset: int
    size: int
    link: int
    info: int  # For relocations and constants, the section that they belong to.
    entry_size: int


class _Symbol(NamedTuple):
    name: int
    kind: int  # The high four bits are its binding.
    section: int
    value: int
    size: int


class _Cubin:
    """An ELF file of relocatable device code."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        start, count, names = struct.unpack_from("<Q12xHH", data, 40)
        rows = struct.iter_unpack("<I20xQQII8xQ", data[start : start + count * 64])
        self._sections = [_Section(*row) for row in rows]
        self._names = [self._text(names, section.name) for section in self._sections]
        self._table = self._sections[self._names.index(".symtab")]
        rows = struct.iter_unpack("<IBxHQQ", self._bytes(self._table))
        self._symbols = [_Symbol(*row) for row in rows]

    def _text(self, section: int, offset: int) -> str:
        start = self._sections[section].offset + offset
        return self._data[start : self._data.index(0, start)].decode()

    def _bytes(self, section: _Section) -> bytes:
        return self._data[section.offset : section.offset + section.size]

    def _definition(self, symbol: _Symbol, callers: frozenset[_Symbol]) -> list[object]:
        """Its bytes and its constants, and the definitions of the private symbols that it uses."""
        home = self._names[symbol.section]
        parts: list[object] = [symbol.size]
        if home != ".nv.global" and not home.startswith(".nv.shared"):  # These store no bytes.
            parts.append(self._bytes(self._sections[symbol.section])[symbol.value :][: symbol.size])
        for section, name in zip(self._sections, self._names, strict=True):
            if section.info != symbol.section or not home.startswith(".text"):
                continue
            if name.startswith(".nv.constant"):
                parts.append(self._bytes(section))
            for start in range(0, section.size, section.entry_size) if name[:4] == ".rel" else []:
                used = self._symbols[struct.unpack_from("<12xI", self._bytes(section), start)[0]]
                if used.kind >> 4 != _LOCAL:
                    parts.append(self._text(self._table.link, used.name))
                elif used not in callers:
                    parts.append(self._definition(used, callers | {used}))
        return parts

    def weak_definitions(self) -> Iterator[tuple[str, list[object]]]:
        for symbol in self._symbols:
            if symbol.kind >> 4 == _WEAK and 0 < symbol.section < len(self._sections):
                name = self._text(self._table.link, symbol.name)
                yield name, self._definition(symbol, frozenset([symbol]))


def check_device_symbols(request: Request) -> str:
    first: dict[tuple[str, str], tuple[object, str]] = {}
    for path, point in request["objects"].items():
        for arch, image in images_in(Path(path).read_bytes()):
            for name, definition in _Cubin(image).weak_definitions() if arch[:2] == "sm" else []:
                earlier, owner = first.setdefault((arch, name), (definition, point))
                if earlier != definition:
                    raise UserError(
                        f"{owner} and {point} define {name} differently for {arch}, and a device "
                        "link would keep only one. Make it static, put it in an anonymous "
                        "namespace, or make what differs a template argument"
                    )
    return ""
