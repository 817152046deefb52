"""Compiles device-only points with NVRTC for Bazel."""

import sys

from kernelgen.protocol import serve
from kernelgen.toolchain.device import DeviceCompiler
from kernelgen.toolchain.nvrtc import end_on_signals
from kernelgen.toolchain.stage import Stages

if __name__ == "__main__":
    end_on_signals()
    with Stages() as stages:
        sys.exit(serve(DeviceCompiler(stages).compile))
