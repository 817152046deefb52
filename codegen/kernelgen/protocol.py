"""Serves Bazel: one request from a parameter file, or many as a persistent worker."""

import contextlib
import io
import json
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from kernelgen.model import Request, UserError

# Takes a request and the digest of each input, which only a persistent worker is told. Returns
# what to show the user, after what it has printed to sys.stderr.
Handler = Callable[[Request, Mapping[str, str]], str]


def _answer(handler: Handler, line: str, digests: Mapping[str, str]) -> tuple[int, str]:
    with contextlib.redirect_stderr(io.StringIO()) as printed:
        try:
            status, output = 0, handler(json.loads(line), digests)
        except UserError as error:
            status, output = 1, f"error: {error}\n"
    return status, printed.getvalue() + output


def serve(handler: Handler) -> int:
    if "--persistent_worker" not in sys.argv:
        text = Path(sys.argv[1].removeprefix("@")).read_text(encoding="utf-8")
        status, output = _answer(handler, text, {})
        sys.stderr.write(output)
        return status
    for line in sys.stdin.buffer:
        work = json.loads(line)
        digests = {each["path"]: each.get("digest", "") for each in work.get("inputs", [])}
        status, output = _answer(handler, work["arguments"][0], digests)
        reply = {"exitCode": status, "output": output, "requestId": work.get("requestId", 0)}
        print(json.dumps(reply), flush=True)
    return 0
