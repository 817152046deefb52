"""Runs the generator for Bazel."""

import sys
from collections.abc import Mapping
from pathlib import Path

from kernelgen.commands import run
from kernelgen.model import Request
from kernelgen.protocol import serve
from kernelgen.toolchain.scan import Scanner

_scanner = Scanner()


def handle(message: Request, digests: Mapping[str, str]) -> str:
    command, request = message["command"], message["request"]
    content = _scanner.scan(request, digests) if command == "scan" else run(command, request)
    Path(message["output"]).write_bytes(content.encode() if isinstance(content, str) else content)
    return ""


if __name__ == "__main__":
    sys.exit(serve(handle))
