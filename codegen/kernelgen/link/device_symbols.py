"""Checks that a device link will not give one point another point's code.

The device linker keeps one copy of each template instantiation and inline function. The wrapper
cannot make those private, as it does on the host, so all copies have to be equal.
"""

import struct
from collections.abc import Iterator
from pathlib import Path

from kernelgen.fatbin import images_in
from kernelgen.model import Request, UserError

_SECTION = struct.Struct("<4xI16xQQI20x")  # Type, offset, size, link.
_SYMBOL = struct.Struct("<IBxHQQ")  # Name, binding and type, section, value, size.
_SYMBOL_TABLE, _NO_BITS, _WEAK = 2, 8, 2


def _weak_definitions(cubin: bytes) -> Iterator[tuple[str, tuple[int, bytes]]]:
    """The name of each, with its size and its bytes."""
    (table,), (count,) = struct.unpack_from("<Q", cubin, 40), struct.unpack_from("<H", cubin, 60)
    sections = list(_SECTION.iter_unpack(cubin[table : table + count * _SECTION.size]))
    for kind, offset, size, link in sections:
        symbols = cubin[offset : offset + size] if kind == _SYMBOL_TABLE else b""
        for name, info, index, value, length in _SYMBOL.iter_unpack(symbols):
            if info >> 4 == _WEAK and 0 < index < count:
                start = sections[link][1] + name
                home_kind, home, _, _ = sections[index]
                is_stored = home_kind != _NO_BITS
                content = cubin[home + value : home + value + length] if is_stored else b""
                yield cubin[start : cubin.index(0, start)].decode(), (length, content)


def check_device_symbols(request: Request) -> str:
    first: dict[tuple[str, str], tuple[object, str]] = {}
    for path, point in request["objects"].items():
        for arch, image in images_in(Path(path).read_bytes()):
            for name, definition in _weak_definitions(image) if image[:4] == b"\x7fELF" else []:
                earlier, owner = first.setdefault((arch, name), (definition, point))
                if earlier != definition:
                    raise UserError(
                        f"{owner} and {point} define {name} differently for {arch}, and a device "
                        "link would keep only one. Make it static, put it in an anonymous "
                        "namespace, or make what differs a template argument"
                    )
    return ""
