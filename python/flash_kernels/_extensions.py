"""Finds the compiled modules, each of which comes from a Bazel target of its own."""

import functools
import importlib
from types import ModuleType

_TARGETS = {
    "_attention": "//:flash_kernels",
    "_paged": "//:paged_kernels",
    "_fp4": "//:fp4_kernels",
}

loaded_attention: list[ModuleType] = []


@functools.cache
def extension(name: str) -> ModuleType:
    module = f"flash_kernels.{name}"
    try:
        loaded = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        raise ImportError(f"{module} was not built; depend on {_TARGETS[name]}") from None
    if name != "_fp4":
        # A call into either module raises what a kernel of the other has found.
        loaded_attention.append(loaded)
        loaded.share_fault_report(loaded_attention[0].share_fault_report(None))
    return loaded
