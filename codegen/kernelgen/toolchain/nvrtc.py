"""NVIDIA's run-time compiler, as a Python class."""

import ctypes
import os
import signal
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelgen.model import UserError

# Address space for precompiled headers. Only what they fill becomes memory.
_HEAP_BYTES = 2 << 30

_ERROR_COMPILATION = 6


def end_on_signals() -> None:
    """Keeps the signals that stop a worker from NVRTC, whose own handlers can hang for ever."""
    stopping = {signal.SIGINT, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, stopping)
    threading.Thread(target=lambda: os._exit(128 + signal.sigwait(stopping)), daemon=True).start()


@dataclass(frozen=True)
class Compiled:
    succeeded: bool
    has_errors: bool  # It failed for what the source says, and not for its options or for memory.
    log: str
    cubin: bytes
    ptx: bytes


class Nvrtc:
    def __init__(self, libraries: Sequence[str]) -> None:
        """`libraries` has libnvrtc and libnvrtc-builtins, which that one asks for by name."""
        try:
            ordered = sorted(libraries, key=lambda path: "builtins" not in Path(path).name)
            *_, self._library = (ctypes.CDLL(str(Path(path).absolute())) for path in ordered)
            self._library.nvrtcSetPCHHeapSize(ctypes.c_size_t(_HEAP_BYTES))
        except (AttributeError, OSError, ValueError) as error:
            raise UserError(
                f"cannot load NVRTC from {list(libraries)} ({error}); expected libnvrtc and "
                "libnvrtc-builtins of CUDA 12.8 or later"
            ) from error

    def _result(self, program: ctypes.c_void_p, name: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(self._library, f"nvrtcGet{name}Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value + 1)
        getattr(self._library, f"nvrtcGet{name}")(program, buffer)
        return buffer.raw[: size.value]

    def compile(self, name: str, text: bytes, options: Sequence[str]) -> Compiled:
        program = ctypes.c_void_p()
        self._library.nvrtcCreateProgram(ctypes.byref(program), text, name.encode(), 0, None, None)
        words = (ctypes.c_char_p * len(options))(*map(str.encode, options))
        status = self._library.nvrtcCompileProgram(program, len(options), words)
        log, cubin, ptx = (self._result(program, each) for each in ["ProgramLog", "CUBIN", "PTX"])
        self._library.nvrtcDestroyProgram(ctypes.byref(program))
        shown = log.rstrip(b"\0").decode(errors="replace")
        return Compiled(status == 0, status == _ERROR_COMPILATION, shown, cubin, ptx.rstrip(b"\0"))
