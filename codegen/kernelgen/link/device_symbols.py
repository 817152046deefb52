"""Checks that a device link will not give one point another point's code.

The device linker keeps one copy of each template instantiation and inline function. The wrapper
cannot make those private, as it does on the host, so all copies have to be equal.
"""

import struct
from collections.abc import Iterator
from pathlib import Path

from kernelgen.elf import Elf, Symbol
from kernelgen.fatbin import images_in
from kernelgen.model import Request, UserError

_LOCAL, _WEAK = 0, 2


class _Cubin(Elf):
    """An ELF file of relocatable device code."""

    def _definition(self, symbol: Symbol, callers: frozenset[Symbol]) -> list[object]:
        """Its bytes and its constants, and the definitions of the private symbols that it uses."""
        home = self.section_names[symbol.section]
        parts: list[object] = [symbol.size]
        if home != ".nv.global" and not home.startswith(".nv.shared"):  # These store no bytes.
            parts.append(
                self.bytes_of(self.sections[symbol.section])[symbol.value :][: symbol.size]
            )
        for section, name in zip(self.sections, self.section_names, strict=True):
            if section.info != symbol.section or not home.startswith(".text"):
                continue
            if name.startswith(".nv.constant"):
                parts.append(self.bytes_of(section))
            for start in range(0, section.size, section.entry_size) if name[:4] == ".rel" else []:
                used = self.symbols[struct.unpack_from("<12xI", self.bytes_of(section), start)[0]]
                if used.kind >> 4 != _LOCAL:
                    parts.append(self.name_of(used))
                elif used not in callers:
                    parts.append(self._definition(used, callers | {used}))
        return parts

    def weak_definitions(self) -> Iterator[tuple[str, list[object]]]:
        for symbol in self.symbols:
            if symbol.kind >> 4 == _WEAK and 0 < symbol.section < len(self.sections):
                name = self.name_of(symbol)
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
