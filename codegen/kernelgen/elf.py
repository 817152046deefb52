"""Reads 64-bit, little-endian ELF files: the host's objects, and cubins."""

import struct
from typing import NamedTuple

MAGIC = b"\x7fELF\2\1"


class Section(NamedTuple):
    name: int
    kind: int
    offset: int
    size: int
    link: int
    info: int  # For relocations and constants, the section that they belong to.
    entry_size: int


class Symbol(NamedTuple):
    name: int
    kind: int  # The high four bits are its binding, and the low four its type.
    section: int
    value: int
    size: int


class Elf:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self.machine, start, count, names = struct.unpack_from("<H20xQ12xHH", data, 18)
        rows = struct.iter_unpack("<II16xQQII8xQ", data[start : start + count * 64])
        self.sections = [Section(*row) for row in rows]
        self.section_names = [self._text(names, section.name) for section in self.sections]
        self._table = self.sections[self.section_names.index(".symtab")]
        rows = struct.iter_unpack("<IBxHQQ", self.bytes_of(self._table))
        self.symbols = [Symbol(*row) for row in rows]

    def _text(self, section: int, offset: int) -> str:
        start = self.sections[section].offset + offset
        return self._data[start : self._data.index(0, start)].decode(errors="replace")

    def bytes_of(self, section: Section) -> bytes:
        return self._data[section.offset : section.offset + section.size]

    def name_of(self, symbol: Symbol) -> str:
        return self._text(self._table.link, symbol.name)
