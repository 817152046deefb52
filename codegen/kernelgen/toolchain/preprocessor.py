"""Asks a compiler which files a source reads."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

_WORD = re.compile(r"(?:\\[ #]|\\(?!\r?\n)|[^\s\\])+")
_LINE_THAT_COUNTS = re.compile(rb"#(?!pragma unroll)|%:|/\*|\*/|_Pragma")

# What may stand between the words of a directive.
GAP = rb"(?:[ \t]|/\*(?:[^*]|\*(?!/))*\*/)*"


def spliced(text: bytes) -> bytes:
    """With each line that ends in a backslash joined to the next."""
    return re.sub(rb"\\[ \t]*\r?\n", b"", text)


def prerequisites(rule: str) -> list[str]:
    """The words after the colon of a rule in Make's syntax."""
    words = _WORD.findall(rule.partition(":")[2])
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]


def directives(text: bytes) -> bytes:
    """Enough of a source to decide what it includes. The points of a library often agree in it."""
    if b'R"' in text:
        return text  # A raw string can hide what looks like a directive.
    lines = spliced(text).splitlines()
    return b"\n".join(line for line in lines if _LINE_THAT_COUNTS.search(line))


def files_read(argv: Sequence[str], env: Mapping[str, str], lists: Sequence[str]) -> list[str]:
    """The files, as the compiler spells them. There are none if it fails or says nothing clear.

    `argv` writes the files in `lists`: a rule in Make's syntax, then any with a path on each line.
    `%{scratch}` stands for an empty folder, and `%{cwd}` for the working directory.
    """
    with tempfile.TemporaryDirectory() as scratch:

        def filled(word: str) -> str:
            return word.replace("%{scratch}", scratch).replace("%{cwd}", os.getcwd())

        try:
            command = [filled(word) for word in argv]
            subprocess.run(
                command, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True
            )
            rule, *logs = (os.fsdecode(Path(filled(each)).read_bytes()) for each in lists)
        except (OSError, subprocess.CalledProcessError):
            return []  # The compile will say what is wrong.
    paths = prerequisites(rule) + [path for log in logs for path in log.splitlines()]
    return list(dict.fromkeys(paths)) if all(map(os.path.isfile, paths)) else []
