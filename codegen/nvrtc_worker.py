"""Compiles device-only points with NVRTC for Bazel."""

import sys

from kernelgen.compile.device import DeviceCompiler
from kernelgen.compile.nvrtc import end_on_signals
from kernelgen.compile.stage import Stages
from kernelgen.protocol import serve

if __name__ == "__main__":
    end_on_signals()
    with Stages() as stages:
        sys.exit(serve(DeviceCompiler(stages).compile))
