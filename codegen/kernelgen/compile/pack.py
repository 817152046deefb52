"""Puts the cubins and PTX of a device-only unit into an object, as one compressed fat binary."""

import struct
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from kernelgen.model import Request, Target, UserError, kernel_names
from kernelgen.rejections import rejection_in
from kernelgen.shared_bytes import declared_in, symbols_for

_MACHINES = {"aarch64": 183, "x86_64": 62}

_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_DATA, _SYMBOLS, _STRINGS = 1, 2, 3
_ALLOCATED = 2
_GLOBAL_OBJECT, _HIDDEN = 0x11, 2


def data_object(symbol: str, content: bytes, cpu: str, constants: Mapping[str, int]) -> bytes:
    """An ELF object with constants, and `symbol` in the section where CUDA's tools seek code."""
    names = ["", ".nv_fatbin", ".symtab", ".strtab", ".note.GNU-stack", ".rodata"]
    names += [symbol, *constants]
    strings = "\0".join([*names, ""]).encode()
    offsets = [sum(len(name) + 1 for name in names[:index]) for index in range(len(names))]
    definitions = _SYMBOL.pack(offsets[6], _GLOBAL_OBJECT, _HIDDEN, 1, 0, len(content))
    for index, name in enumerate(offsets[7:]):
        definitions += _SYMBOL.pack(name, _GLOBAL_OBJECT, _HIDDEN, 5, 8 * index, 8)
    # Type, flags, link, info, size of an entry, and content. The note says that no stack is needed.
    sections = [
        (_DATA, _ALLOCATED, 0, 0, 0, content),
        (_SYMBOLS, 0, 3, 1, _SYMBOL.size, bytes(_SYMBOL.size) + definitions),
        (_STRINGS, 0, 0, 0, 0, strings),
        (_DATA, 0, 0, 0, 0, b""),
        (_DATA, _ALLOCATED, 0, 0, 0, struct.pack(f"<{len(constants)}Q", *constants.values())),
    ]
    body, table = b"", bytes(_SECTION.size)
    for name, (kind, flags, link, info, entry, data) in zip(offsets[1:], sections, strict=False):
        start = _HEADER.size + len(body)
        table += _SECTION.pack(name, kind, flags, 0, start, len(data), link, info, 8, entry)
        body += data + bytes(-len(data) % 8)
    layout = (0, 0, _HEADER.size + len(body), 0, _HEADER.size, 0, 0, _SECTION.size, 6, 3)
    return _HEADER.pack(b"\x7fELF\2\1\1", 1, _MACHINES[cpu], 1, *layout) + body + table


def _shared_bytes(request: Request, symbols: Iterable[str]) -> dict[str, int]:
    """The constants that hold what the points declare. No host code is compiled to define them."""
    images = {code["name"]: Path(path).read_bytes() for code, path in request["images"]}
    constants: dict[str, int] = {}
    for symbol in symbols:
        counts = {name: declared_in(image, symbol) for name, image in images.items()}
        count, *others = set(counts.values())
        if others:
            found = ", ".join(f"{each} for {name}" for name, each in counts.items())
            raise UserError(
                f"the shared_bytes of {request['description']} are {found}; expected one number. "
                "Declare a point for each arch, with _archs"
            )
        if count is not None:
            constants |= dict.fromkeys(symbols_for(symbol, count), count)
    return constants


def pack(request: Request) -> bytes:
    library = Target(**request["library"])
    symbols = [library.symbol(params) for params in request["members"]]
    if rejection_in(request["rejections"]):
        return data_object(symbols[0] + "_code", b"", request["cpu"], {})
    kernels = [(each, name) for each in symbols for name in kernel_names(each, request["siblings"])]
    options = list(request["fatbinary_options"])
    for code, path in request["images"]:
        is_cubin = code["kind"] == "sm"
        image = Path(path).read_bytes()
        for symbol, name in kernels:
            if (f".nv.constant0.{name}\0" if is_cubin else f".entry {name}(").encode() not in image:
                raise UserError(
                    f"the code of {request['description']} for {code['name']} has no kernel; the "
                    'template must define extern "C" __global__ void '
                    f"{name.replace(symbol, '{{ symbol }}')}(...)"
                )
        options.append(
            f"--image3=kind={'elf' if is_cubin else 'ptx'},sm={code['arch']},file={path}"
        )

    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "fatbin")
        command = [request["fatbinary"], "-64", "--compress-all", f"--create={output}", *options]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            raise UserError(f"could not pack {request['description']}: {result.stderr}")
        constants = _shared_bytes(request, symbols)
        return data_object(symbols[0] + "_code", output.read_bytes(), request["cpu"], constants)
