"""Runs the generator for Bazel, on one parameter file or as a persistent worker."""

import json
import sys
from pathlib import Path

from kernelgen.commands import run
from kernelgen.model import UserError


def handle(line: str) -> str:
    """Carries out one request. Returns the error to show, or nothing."""
    message = json.loads(line)
    try:
        text = run(message["command"], message["request"])
    except UserError as error:
        return f"error: {error}\n"
    Path(message["output"]).write_bytes(text.encode())
    return ""


def main() -> int:
    if "--persistent_worker" not in sys.argv:
        error = handle(Path(sys.argv[1].removeprefix("@")).read_text(encoding="utf-8"))
        sys.stderr.write(error)
        return int(bool(error))
    for line in sys.stdin.buffer:
        request = json.loads(line)
        error = handle(request["arguments"][0])
        reply = {"exitCode": int(bool(error)), "output": error}
        print(json.dumps(reply | {"requestId": request.get("requestId", 0)}), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
