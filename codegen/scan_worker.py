"""Finds the headers of units for Bazel."""

import sys
from collections.abc import Mapping
from pathlib import Path

from kernelgen.model import Request
from kernelgen.protocol import serve
from kernelgen.toolchain.scan import Scanner

_scanner = Scanner()


def handle(message: Request, digests: Mapping[str, str]) -> str:
    Path(message["output"]).write_bytes(_scanner.scan(message["request"], digests))
    return ""


if __name__ == "__main__":
    sys.exit(serve(handle))
