"""Compiles one device-only point for one arch. rules/private/compile/device.bzl asks for it."""

import os
import re
import resource
import time
from collections.abc import Mapping
from pathlib import Path

from kernelgen.model import Request, UserError
from kernelgen.toolchain.nvrtc import Compiled, Nvrtc
from kernelgen.toolchain.stage import PRECOMPILED, Stages, write_into

# Warning 630 says that another point's precompiled header does not suit this one.
_PRECOMPILING = ["--pch", f"--pch-dir={PRECOMPILED}", "--pch-messages=false", "--diag-suppress=630"]
_ABOUT_PRECOMPILING = re.compile(r"precompiled header|\bPCH\b|mapped memory")
_RESOURCE_LINE = re.compile(
    r"^ptxas info *: (\d+ bytes gmem|Compiling entry|Function properties|Used \d|Compile time).*\n?"
    r"|^.* bytes stack frame, .*\n?",
    re.MULTILINE,
)

# For may_fail, as in rules/wrapper/rejection.h.
_ERROR_LINE = re.compile(r"^.*\b(error|fatal)\s*[:#].*", re.MULTILINE)
_OTHER_TROUBLE = re.compile(
    "(could not|cannot) open|out of memory|memory allocation|internal (compiler )?error"
    "|no space left|error while writing",
    re.IGNORECASE,
)

# A header of C++, of C or of the system, or what nvcc's own includes bring along from those.
_NEEDS_THE_HOST = re.compile(
    r'open source file "(\w+|sys/.*|(assert|complex|ctype|errno|fenv|float|inttypes|limits|math'
    r'|pthread|std\w+|string|time|unistd|wchar)\.h)"'
    r'|namespace "std" has no member|identifier "u?int(\d+|ptr)_t" is undefined'
)
_HOST_NOTE = (
    "\nnote: NVRTC has no headers of the host, such as <cstdint> and <vector>. Use those of "
    "<cuda/std/...>, or set nvrtc = False."
)


def _lines_of(path: str) -> list[str]:
    return Path(path).read_text(encoding="utf-8").splitlines()


def _with_template_lines(log: str, source: str) -> str:
    """As the wrapper does for other compilers. The file is no input, and may be missing."""
    side_file = os.path.realpath(source) + ".lines"
    origins = dict(enumerate(_lines_of(side_file), 1)) if log and os.path.exists(side_file) else {}

    def mark(message: re.Match[str]) -> str:
        origin = origins.get(int(message[1]))
        return f"{message[0]} [from {origin}]" if origin else message[0]

    return re.sub(rf"(?m)^{re.escape(source)}\((\d+)\): .*", mark, log)


class DeviceCompiler:
    def __init__(self, stages: Stages) -> None:
        self._stages = stages
        self._nvrtc: Nvrtc | None = None

    def _run(self, request: Request, folder: Path, text: bytes, options: list[str]) -> Compiled:
        # Bazel starts another worker when these libraries change.
        self._nvrtc = self._nvrtc or Nvrtc(request["nvrtc"])
        source, home = request["source"], Path.cwd()
        write_into(folder, source, text)
        os.chdir(folder)
        os.environ["PWD"] = "/proc/self/cwd"  # The name of the folder in line tables.
        try:
            return self._nvrtc.compile(source, text, options)
        finally:
            os.unlink(source)
            os.chdir(home)

    def compile(self, request: Request, digests: Mapping[str, str]) -> str:
        start = time.process_time()
        source, bundle = request["source"], Path(request["bundle"]).read_bytes()
        folder, search = self._stages.folder(bundle, request["options"])
        options = request["options"] + search
        text = Path(source).read_bytes()
        compiled = self._run(request, folder, text, options + (_PRECOMPILING if digests else []))
        if digests and _ABOUT_PRECOMPILING.search(compiled.log):
            compiled = self._run(request, folder, text, options)
        messages = _with_template_lines(_RESOURCE_LINE.sub("", compiled.log).strip(), source)
        error = _ERROR_LINE.search(messages) if compiled.has_errors else None
        rejection = ""
        if error and "rejection" in request and not _OTHER_TROUBLE.search(messages):
            works = self._run(request, folder, b"", options).succeeded
            rejection = f"{error[0].strip()}\n{messages}\n" if works else ""
        if not compiled.succeeded and not rejection:
            note = _HOST_NOTE if _NEEDS_THE_HOST.search(messages) else ""
            raise UserError(f"could not compile {request['description']}\n{messages}{note}")

        Path(request["cubin"]).write_bytes(compiled.cubin)
        Path(request["ptx"]).write_bytes(compiled.ptx)
        if "rejection" in request:
            Path(request["rejection"]).write_bytes(rejection.encode())
        # The same format as the wrapper's.
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        cost = f"{time.process_time() - start} {peak}\n{compiled.log}"
        Path(request["cost"]).write_bytes(cost.encode())
        return messages + "\n" if messages and not rejection else ""
