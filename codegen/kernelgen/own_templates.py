"""Renders the generator's own templates."""

import functools
import hashlib
import re
from pathlib import Path

import jinja2

from kernelgen.model import finalize

_SPECIAL = re.compile(rb'[^ -~]|["\\?]')


def string_literal(text: str) -> str:
    """Escapes every byte that could mean something else, in octal, which has a fixed length."""
    return '"' + _SPECIAL.sub(lambda byte: b"\\%03o" % byte[0][0], text.encode()).decode() + '"'


def _integer(number: int) -> str:
    """C++ has no literal for the least int64_t: it is the negation of one that is too large."""
    return "INT64_MIN" if number == -(2**63) else str(number)


def _id(axis: str) -> str:
    return f"0x{hashlib.sha256(axis.encode()).hexdigest()[:16]}u"


def _include(header: str) -> str:
    return f"#include {header}" if header.startswith("<") else f'#include "{header}"'


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        autoescape=jinja2.select_autoescape(["html.j2"]),
        finalize=finalize,
        keep_trailing_newline=True,
        lstrip_blocks=True,
        trim_blocks=True,
    )
    environment.filters.update(literal=string_literal, include=_include, integer=_integer, id=_id)
    return environment


def render(template: str, **variables: object) -> str:
    return _environment().get_template(template).render(variables)
