"""Tells which kernels of a batch's object belong to which point.

A kernel is often a header's template, whose name says nothing of the point. So this follows the
host code, from the point's function to the stubs that launch its kernels.
"""

import bisect
import io
import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import Symbol, SymbolTableSection

_X86_RELATIVE = {2, 4, 9, 41, 42}  # These count from the end of their four bytes.
_X86_REFERENCE = re.compile(
    rb"(?=(?:[\xe8\xe9]|\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d])(.{4})|\xeb(.))", re.DOTALL
)  # call, jmp, lea and a short jmp.
_STUB = re.compile(r"(\d+)__device_stub__")
_STUB_PREFIX = len("__device_stub__")

_Place = tuple[int, int]  # A section, and an offset in it.


def _place(symbol: Symbol) -> _Place:
    """The section is 0 if the symbol is in none."""
    return symbol["st_shndx"] if isinstance(symbol["st_shndx"], int) else 0, symbol["st_value"]


class _HostCode:
    """An object's functions and variables, each known by its place, and what each refers to."""

    def __init__(self, data: bytes) -> None:
        elf = ELFFile(io.BytesIO(data))
        self._is_x86 = elf["e_machine"] == "EM_X86_64"
        self._sections = list(elf.iter_sections())
        (table,) = (each for each in self._sections if isinstance(each, SymbolTableSection))
        self._symbols = list(table.iter_symbols())
        self.names: dict[_Place, list[str]] = defaultdict(list)
        self._sizes: dict[_Place, int] = {}
        self._references: dict[_Place, list[_Place]] = defaultdict(list)
        for symbol in self._symbols:
            kind, place, size = symbol["st_info"]["type"], _place(symbol), symbol["st_size"]
            # A store to a single byte seems to refer to the byte before it.
            if place[0] and (kind == "STT_FUNC" or (kind == "STT_OBJECT" and size > 1)):
                self.names[place].append(symbol.name)
                self._sizes[place] = size
                if kind == "STT_FUNC":
                    self._references[place] += self._nearby(place)
        self._add_relocations()

    def _nearby(self, place: _Place) -> Iterator[_Place]:
        """What a function refers to in its own section, which needs no relocation."""
        section, start = place
        code = self._sections[section].data()[start : start + self._sizes[place]]
        if self._is_x86:
            for match in _X86_REFERENCE.finditer(code):
                group = 1 if match[1] else 2
                if distance := int.from_bytes(match[group], "little", signed=True):
                    yield section, start + match.end(group) + distance
            return
        for index, (word,) in enumerate(struct.iter_unpack("<I", code[: len(code) // 4 * 4])):
            if word >> 26 & 31 == 5:  # b and bl of aarch64.
                yield section, start + 4 * (index + (word & 0x1FFFFFF) - (word & 0x2000000))

    def _add_relocations(self) -> None:
        places = sorted(self._sizes)
        for table in self._sections:
            for row in table.iter_relocations() if isinstance(table, RelocationSection) else []:
                section, offset = table["sh_info"], row["r_offset"]
                owner = places[bisect.bisect(places, (section, offset)) - 1]
                if owner[0] != section or not 0 <= offset - owner[1] < self._sizes[owner]:
                    continue
                symbol = self._symbols[row["r_info_sym"]]
                target, start = _place(symbol)
                if symbol["st_info"]["type"] == "STT_SECTION":
                    is_relative = self._is_x86 and row["r_info_type"] in _X86_RELATIVE
                    start += row["r_addend"] + 4 * is_relative
                self._references[owner].append((target, start))

    def reached_from(self, word: str) -> set[str]:
        """The names of all that is used, directly or not, by symbols that have `word` in them."""
        pending = [place for place, names in self.names.items() if word in " ".join(names)]
        seen = set(pending)
        while pending:
            found = {each for each in self._references[pending.pop()] if each in self._sizes}
            pending += found - seen
            seen |= found
        return {name for place in seen for name in self.names[place]}


def _device_names(host_name: str) -> Iterator[str]:
    """What the kernel would be called that a host's symbol stands for."""
    name = host_name.partition(".")[0]
    yield name.removeprefix("__device_stub__")
    if stub := _STUB.search(name):
        length = int(stub[1]) - _STUB_PREFIX
        yield "_" + name[stub.end() :][:length]  # nvcc names a stub after the mangled kernel.
        yield f"{name[: stub.start()]}{length}{name[stub.end() :]}"  # clang renames the kernel.


def kernels_by_point(
    data: bytes, symbols: Sequence[str], kernels: Sequence[str]
) -> dict[str, set[str]]:
    """The kernels of each point, by its symbol. One that is traced to no point counts for all."""
    if len(symbols) == 1 or not kernels:
        return {symbol: set(kernels) for symbol in symbols}
    try:
        code = _HostCode(data)
    except (ELFError, IndexError, ValueError):  # Another compiler's objects may be anything.
        code = None
    owned = {}
    for symbol in symbols:
        reached = code.reached_from(symbol) if code else set()
        names = {each for name in reached for each in _device_names(name)}
        owned[symbol] = {kernel for kernel in kernels if symbol in kernel or kernel in names}
    untraced = set(kernels).difference(*owned.values())
    return {
        symbol: own | untraced if own or untraced else set(kernels) for symbol, own in owned.items()
    }
