"""What the command says on its standard error. Its standard output holds only paths."""

import sys


def say(message: str) -> None:
    print(f"kernelgen: {message}", file=sys.stderr)


def warn(message: str) -> None:
    say(f"warning: {message}")
