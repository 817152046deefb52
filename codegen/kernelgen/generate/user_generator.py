"""The user's own Python function in place of a template.

Bazel runs it again only when its declared files change, so its text must depend on nothing else.
Each call therefore starts from the state that the import left, and may read no other file of the
user's repository.
"""

import contextlib
import functools
import importlib.machinery
import importlib.util
import io
import json
import os
import random
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from kernelgen.model import Params, UserError, as_value, point_text


class UndeclaredFileError(BaseException):
    """Not an Exception, which a script might catch and go on without the file."""


class _FileGuard:
    """Python runs from links to the declared files, and code can follow a link to their folder."""

    def __init__(self, runfiles: Path, script: Path) -> None:
        self._runfiles = runfiles
        inside = script.relative_to(runfiles).parts[1:]
        real = script.resolve()
        is_link = real.parts[-len(inside) :] == inside
        self._repository = real.parents[len(inside) - 1] if is_link else runfiles
        self._exempt = [runfiles, *(Path(each).resolve() for each in (sys.prefix, sys.base_prefix))]
        self._is_on = False
        sys.addaudithook(self._audit)

    @functools.cached_property
    def _declared(self) -> set[Path]:
        walk = os.walk(self._runfiles, followlinks=True)
        return {Path(folder, name).resolve() for folder, _, names in walk for name in names}

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_on or event != "open" or isinstance(arguments[0], int):
            return
        path = Path(os.path.abspath(os.fsdecode(arguments[0])))
        if path.parent.name == "__pycache__":
            path = path.parent.with_name(path.name.partition(".")[0] + ".py")
        if any(map(path.is_relative_to, self._exempt)):
            return
        real = path.resolve()
        if real.is_relative_to(self._repository) and real.is_file() and real not in self._declared:
            raise UndeclaredFileError(
                f"it reads {real.relative_to(self._repository)}, which the build does not know of; "
                "add it to the srcs, deps or data of the kernel_generator"
            )

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        self._is_on = True
        try:
            yield
        finally:
            self._is_on = False


class UserGenerator:
    def __init__(self, runfiles: Path, script: str, function: str) -> None:
        """`script` is a path from `runfiles`, which starts with the folder of its repository."""
        self._repository, _, self.name = script.partition("/")
        self._runfiles = runfiles
        self._script = runfiles / script
        self._function_name = function
        self._guard = _FileGuard(runfiles, self._script)

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        """Surrounds the user's code. What that prints is for the user, and not for Bazel."""
        home = Path.cwd()
        os.chdir(self._runfiles / self._repository)
        try:
            with contextlib.redirect_stdout(sys.stderr), self._guard.watching():
                yield
        except SystemExit as error:
            raise UserError(
                f"{self.name} exits, with {error.code!r}; "
                'keep what it does as a script under if __name__ == "__main__"'
            ) from error
        except UndeclaredFileError as error:
            raise UserError(f"{self.name}: {error}") from error
        except Exception as error:
            raise UserError(f"{self.name} failed:\n{self._trace(error)}") from error
        finally:
            os.chdir(home)

    def _trace(self, error: Exception) -> str:
        trace = traceback.TracebackException.from_exception(error)
        ours = (__file__, contextlib.__file__, "<frozen importlib")
        trace.stack[:] = [frame for frame in trace.stack if not frame.filename.startswith(ours)]
        text = "".join(trace.format()).replace(f"{self._runfiles / self._repository}/", "")
        if isinstance(error, ModuleNotFoundError | FileNotFoundError):
            text += "note: it sees only the srcs, deps and data of the kernel_generator"
        return text.rstrip()

    @functools.cached_property
    def _function(self) -> Callable[[Params], object]:
        sys.path.insert(0, str(self._script.parent))  # As when it runs as a script.
        loader = importlib.machinery.SourceFileLoader(self._script.stem, str(self._script))
        spec = importlib.util.spec_from_loader(loader.name, loader)
        assert spec
        module = importlib.util.module_from_spec(spec)
        sys.modules.setdefault(loader.name, module)
        random.seed(0)
        with self._running():
            loader.exec_module(module)
        functions: dict[str, Callable[[Params], object]] = {
            name: each for name, each in vars(module).items() if callable(each)
        }
        if self._function_name not in functions:
            own = [n for n, f in functions.items() if getattr(f, "__module__", "") == loader.name]
            raise UserError(
                f"{self.name} has no function {self._function_name!r}; "
                f"the valid choices for `function` are: {', '.join(own) or '(none)'}"
            )
        return functions[self._function_name]

    def _call(self, function: Callable[[Params], object], point: Params) -> str:
        random.seed(str(point["symbol"]))
        with self._running():
            text = function(point)
        if not isinstance(text, str):
            raise UserError(
                f"{self._function_name} of {self.name} returned {text!r:.80}; expected the text"
            )
        return text

    def render(self, params: Params, symbol: str) -> str:
        """Calls the function in a process of its own, so that it leaves no trace for the next."""
        function = self._function
        point = {axis: as_value(value) for axis, value in params.items()} | {"symbol": symbol}
        reading, writing = os.pipe()
        if (child := os.fork()) == 0:
            try:
                printed = sys.stderr = io.StringIO()
                try:
                    result = {"text": self._call(function, point)}
                except UserError as error:
                    result = {"problem": str(error)}
                with open(writing, "w", encoding="utf-8") as pipe:
                    json.dump(result | {"printed": printed.getvalue()}, pipe)
            finally:
                os._exit(0)
        os.close(writing)
        with open(reading, encoding="utf-8") as pipe:
            reply = pipe.read()
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        result = json.loads(reply) if reply else {"problem": f"{self.name} died, with {status}"}
        sys.stderr.write(result.get("printed", ""))
        if "problem" in result:
            raise UserError(f"{result['problem']}\n(point {point_text(params)})")
        return result["text"]
