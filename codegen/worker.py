"""Runs the generator for Bazel."""

import sys
from collections.abc import Mapping
from pathlib import Path

from kernelgen.commands import run
from kernelgen.missing.kit import write_kit
from kernelgen.missing.part import kit_part
from kernelgen.model import Request
from kernelgen.protocol import serve


def handle(message: Request, digests: Mapping[str, str]) -> str:
    command, request = message["command"], message["request"]
    output = Path(message["output"])
    if command == "kit":
        write_kit(request, output)
    elif command == "kit_part":
        output.write_bytes(kit_part(request, digests))
    else:
        content = run(command, request)
        output.write_bytes(content.encode() if isinstance(content, str) else content)
    return ""


if __name__ == "__main__":
    sys.exit(serve(handle))
