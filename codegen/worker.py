"""Runs the generator for Bazel."""

import sys
from collections.abc import Mapping
from pathlib import Path

from kernelgen.commands import run
from kernelgen.model import Request
from kernelgen.protocol import serve


def handle(message: Request, _digests: Mapping[str, str]) -> str:
    content = run(message["command"], message["request"])
    Path(message["output"]).write_bytes(content.encode() if isinstance(content, str) else content)
    return ""


if __name__ == "__main__":
    sys.exit(serve(handle))
