"""jinja, set up for users' templates."""

import posixpath
from collections.abc import Mapping, MutableMapping
from typing import Any

import jinja2

from kernelgen.generate import functions, origins, printing
from kernelgen.generate.braces import CppBraces
from kernelgen.generate.untyped import guard_conversion
from kernelgen.generate.values import is_exactly, unspelled


class _Loader(jinja2.BaseLoader):
    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts

    def load(
        self,
        environment: jinja2.Environment,
        name: str,
        globals: MutableMapping[str, Any] | None = None,
    ) -> jinja2.Template:
        if name not in self._texts:
            raise jinja2.TemplateNotFound(name)
        tree = environment.parse(self._texts[name], name, name)
        functions.add_functions(tree)
        printing.add_checks(tree)
        origins.add_tracing(tree, name)
        tree.set_environment(environment)
        code = environment.compile(tree, name, name)
        return environment.template_class.from_code(environment, code, globals or {})


def _refuse_random(_items: object) -> None:
    raise ValueError("the filter random would make each build differ; choose the item by an axis")


class Environment(jinja2.Environment):
    """Sees only the declared templates, so that no edit to one can go unnoticed by the build."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        super().__init__(
            loader=_Loader(texts),
            undefined=jinja2.StrictUndefined,
            extensions=[CppBraces],
            keep_trailing_newline=True,
        )
        self.texts = texts
        self.concat = origins.join  # type: ignore[method-assign]
        self.globals.clear()
        self.filters["random"] = _refuse_random
        self.filters.update(printing.FILTERS)
        self.filters.update(
            {name: guard_conversion(self.filters[name]) for name in ("int", "float")}
        )
        self.filters[functions.FILTER] = functions.function
        self.filters[origins.TRACE_FILTER] = origins.trace
        self.filters["value"] = unspelled
        self.tests["true"] = lambda value: is_exactly(True, value)
        self.tests["false"] = lambda value: is_exactly(False, value)
        self.tests["none"] = lambda value: unspelled(value) is None
        self.tests["boolean"] = lambda value: isinstance(unspelled(value), bool)

    def join_path(self, template: str, parent: str) -> str:
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(parent), template))
        return beside if beside in self.texts else template
