"""Runs those of the generator's commands that read objects, which alone need pyelftools."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path

from kernelgen.inspect.summary import summarise
from kernelgen.link.device_symbols import check_device_symbols
from kernelgen.model import Request
from kernelgen.protocol import serve


def _report(request: Request) -> str:
    return json.dumps(summarise(request["target"], request["shares"]), indent=1) + "\n"


def handle(message: Request, _digests: Mapping[str, str]) -> str:
    command = {"device_symbols": check_device_symbols, "report": _report}[message["command"]]
    Path(message["output"]).write_bytes(command(message["request"]).encode())
    return ""


if __name__ == "__main__":
    sys.exit(serve(handle))
