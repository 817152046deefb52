"""Reads C++ sources for comparison."""

import re
from pathlib import Path

_COMMENT = r"//[^\n]*|/\*.*?\*/"
_TOKEN = r'"[^"\n]*"|\w+|\S'


def tokens(path):
    """The file's code, without its comments and white space."""
    found = re.findall(f"{_COMMENT}|({_TOKEN})", path.read_text(), re.DOTALL)
    return [token for token in found if token]


def by_name(paths):
    return {path.name: path for path in map(Path, paths)}
