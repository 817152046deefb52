"""Finds the device code in an object."""

import re
import struct
from collections.abc import Iterator

# A fat binary starts with a magic number, version 1 and the size of this header.
_FATBIN_START = re.compile(re.escape(struct.pack("<IHH", 0xBA55ED50, 1, 16)) + b"(.{8})", re.DOTALL)
_FATBIN_ENTRY = struct.Struct("<H2xIQ12xI8xQ")  # Kind, header size, payload size, arch, flags.
_KINDS = {1: "compute", 2: "sm"}
_SUFFIXES = {1 << 20: "a", 1 << 21: "f"}


def images_in(code: bytes) -> Iterator[tuple[str, bytes]]:
    """Each cubin and PTX, as a name such as sm_90a and its bytes, which may be compressed."""
    for start in _FATBIN_START.finditer(code):
        position = start.end()
        end = min(position + int.from_bytes(start[1], "little"), len(code))
        while position + _FATBIN_ENTRY.size <= end:
            kind, header, payload, arch, flags = _FATBIN_ENTRY.unpack_from(code, position)
            if kind in _KINDS:
                suffix = "".join(text for flag, text in _SUFFIXES.items() if flags & flag)
                yield (
                    f"{_KINDS[kind]}_{arch}{suffix}",
                    code[position + header : position + header + payload],
                )
            position += max(header + payload, _FATBIN_ENTRY.size)
