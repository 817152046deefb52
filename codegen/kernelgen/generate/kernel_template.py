"""A user's template, with those that it includes."""

import functools
import traceback
from collections.abc import Mapping
from pathlib import Path

import jinja2
from jinja2 import meta, nodes

from kernelgen.generate import origins
from kernelgen.generate.braces import ESCAPE
from kernelgen.generate.environment import Environment
from kernelgen.generate.origins import Line
from kernelgen.generate.printing import UnprintableError
from kernelgen.generate.values import Spelling, spelled
from kernelgen.generate.variables import free_variables
from kernelgen.model import Params, UserError, point_text

Spellings = Mapping[str, Spelling]


class KernelTemplate:
    def __init__(self, name: str, texts: Mapping[str, str]) -> None:
        self._name = name
        self._environment = Environment(texts)
        self._trees: dict[str, nodes.Template] = {}
        try:
            self._parse(name)
            self._template = self._environment.get_template(name)
        except jinja2.TemplateSyntaxError as error:
            hint = "" if isinstance(error, jinja2.TemplateAssertionError) else f"\n{ESCAPE}"
            raise UserError(f"{error.name}:{error.lineno}: {error.message}{hint}") from error
        self._needs = free_variables(self._trees)

    def _parse(self, name: str) -> None:
        texts = self._environment.texts
        self._trees[name] = self._environment.parse(texts[name], name, name)
        for reference in meta.find_referenced_templates(self._trees[name]):
            # A computed name can be any of the templates.
            found = [self._environment.join_path(reference, name)] if reference else list(texts)
            for other in found:
                if other in texts and other not in self._trees:
                    self._parse(other)

    def render(self, params: Params, spellings: Spellings, symbol: str) -> str:
        return self._render(params, spellings, symbol)

    def render_lines(self, params: Params, spellings: Spellings, symbol: str) -> list[Line]:
        """The text of `render`, with the template and the line that each line came from."""
        return origins.lines(self._render(params, spellings, symbol))

    def _render(self, params: Params, spellings: Spellings, symbol: str) -> origins.Traced:
        variables = {axis: spelled(value, spellings.get(axis)) for axis, value in params.items()}
        variables["symbol"] = symbol
        for use in self._needs:
            if use.name not in variables:
                raise UserError(
                    f"{use.template}:{use.line}: unknown variable '{use.name}'; "
                    f"the valid choices are: {', '.join(variables)}\n{ESCAPE}"
                )
        try:
            return origins.join(self._template.generate(variables))
        except Exception as error:  # A template's expressions can raise anything.
            may_be_cpp = isinstance(error, jinja2.UndefinedError | UnprintableError)
            hint = f"\n{ESCAPE}" if may_be_cpp else ""
            raise UserError(f"{self._explain(error)} (point {point_text(params)}){hint}") from error

    def _explain(self, error: Exception) -> str:
        texts = self._environment.texts
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in texts]
        where = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else self._name
        if isinstance(error, jinja2.TemplateNotFound):
            return (
                f"{where}: the template '{error.name}' is not in template_includes; "
                f"the valid choices are: {', '.join(texts)}"
            )
        return f"{where}: {error}"


def _read(name: str, path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{name} is not UTF-8 text: {error}") from error


@functools.lru_cache(maxsize=64)
def _compiled(name: str, texts: tuple[tuple[str, str], ...]) -> KernelTemplate:
    return KernelTemplate(name, dict(texts))


def inline_template(name: str, text: str) -> KernelTemplate:
    """A template that is the value of the attribute `name`."""
    return _compiled(name, ((name, text),))


def load_template(name: str, paths: Mapping[str, str]) -> KernelTemplate:
    """Reads the files every time, and compiles them only if their text is new."""
    return _compiled(name, tuple((each, _read(each, path)) for each, path in paths.items()))
