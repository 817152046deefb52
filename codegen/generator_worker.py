"""Renders sources for Bazel with a user's function. Each kernel_generator is a binary of this."""

import functools
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from kernelgen.generate.source import source
from kernelgen.generate.user_generator import UserGenerator
from kernelgen.missing.part import kit_part
from kernelgen.model import Request, UserError
from kernelgen.protocol import serve

_RUNFILES = Path(os.path.abspath(__file__)).parents[2]


# Bazel starts another worker when any of the user's files changes.
@functools.cache
def _generator(script: str, function: str) -> UserGenerator:
    return UserGenerator(_RUNFILES, script, function)


def handle(message: Request, digests: Mapping[str, str]) -> str:
    request = message["request"]
    if message["command"] == "kit_part":
        content = kit_part(request, digests, _generator(**request["render"]["generator"]))
    else:
        try:
            content = source(request, _generator(**request["generator"])).encode()
        except UserError as error:
            raise UserError(f"{request['library']['label']}: {error}") from error
    Path(message["output"]).write_bytes(content)
    return ""


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    # Bazel's replies keep the standard output. Programs that the user's code starts get the other.
    with open(os.dup(1), "w", encoding="utf-8") as sys.stdout:
        os.dup2(2, 1)
        sys.exit(serve(handle))
