"""Checks that a device link will not give one point another point's code.

The device linker keeps one copy of each template instantiation and inline function. The wrapper
cannot make those private, as it does on the host, so all copies have to be equal.
"""

import io
from collections.abc import Iterator
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

from kernelgen.fatbin import images_in
from kernelgen.model import Request, UserError


class _Cubin:
    """An ELF file of relocatable device code."""

    def __init__(self, image: bytes) -> None:
        self._sections = list(ELFFile(io.BytesIO(image)).iter_sections())
        (table,) = (each for each in self._sections if isinstance(each, SymbolTableSection))
        self._symbols = list(table.iter_symbols())

    def _definition(self, index: int, callers: frozenset[int]) -> list[object]:
        """A symbol's bytes and constants, and the definitions of the private ones that it uses."""
        symbol = self._symbols[index]
        if not isinstance(symbol["st_shndx"], int):
            return [symbol.name]
        home = self._sections[symbol["st_shndx"]]
        parts: list[object] = [symbol["st_size"]]
        if home.name != ".nv.global" and not home.name.startswith(".nv.shared"):  # They store none.
            parts.append(home.data()[symbol["st_value"] :][: symbol["st_size"]])
        for section in self._sections if home.name.startswith(".text") else []:
            if section["sh_info"] != symbol["st_shndx"]:
                continue
            if section.name.startswith(".nv.constant"):
                parts.append(section.data())
            if isinstance(section, RelocationSection):
                for used in (each["r_info_sym"] for each in section.iter_relocations()):
                    if self._symbols[used]["st_info"]["bind"] != "STB_LOCAL":
                        parts.append(self._symbols[used].name)
                    elif used not in callers:
                        parts.append(self._definition(used, callers | {used}))
        return parts

    def weak_definitions(self) -> Iterator[tuple[str, list[object]]]:
        for index, symbol in enumerate(self._symbols):
            if symbol["st_info"]["bind"] == "STB_WEAK" and isinstance(symbol["st_shndx"], int):
                yield symbol.name, self._definition(index, frozenset([index]))


def check_device_symbols(request: Request) -> str:
    first: dict[tuple[str, str], tuple[object, str]] = {}
    for path, point in request["objects"].items():
        for arch, image in images_in(Path(path).read_bytes()):
            for name, definition in _Cubin(image).weak_definitions() if arch[:2] == "sm" else []:
                earlier, owner = first.setdefault((arch, name), (definition, point))
                if earlier != definition:
                    raise UserError(
                        f"{request['target']}: {owner} and {point} define {name} differently for "
                        f"{arch}, and a device link would keep only one. Make it static, put it in "
                        "an anonymous namespace, or make what differs a template argument"
                    )
    return ""
