"""Spells `Options` as the flat arguments of a torch op, which cannot take a record."""

from collections.abc import Collection, Iterable
from typing import Any, get_type_hints

from flash_kernels._arrays import Array
from flash_kernels._attention_options import Options

_SCHEMA_TYPES: dict[object, str] = {
    bool: "bool",
    int: "SymInt",
    float: "float",
    float | None: "float?",
    Array | None: "Tensor?",
}
_TYPES = {name: _SCHEMA_TYPES[hint] for name, hint in get_type_hints(Options).items()}


class OpOptions:
    """The options that one op takes: all but those that cannot apply to it, in the same order."""

    def __init__(self, *, without: Collection[str]) -> None:
        self.names = tuple(name for name in Options._fields if name not in without)
        self.tensors = tuple(name for name in self.names if _TYPES[name] == "Tensor?")
        self.scalars = tuple(name for name in self.names if name not in self.tensors)
        self.schema = ", ".join(
            f"{_TYPES[name]} {name}={Options._field_defaults[name]}" for name in self.names
        )

    def flatten(self, options: Options) -> list[Any]:
        return [getattr(options, name) for name in self.names]

    def gather(self, arguments: Iterable[Any]) -> Options:
        """The inverse of `flatten`. torch leaves out the last arguments if they are defaults."""
        return Options(**dict(zip(self.names, arguments, strict=False)))


_PACKING = "cu_seqlens_q", "cu_seqlens_k", "max_seqlen_q", "max_seqlen_k"
_ENTRIES = "cache_batch_idx", "cache_leftpad"
_BACKWARD = "deterministic", "slope_gradient"
_DROPOUT = "dropout_p", "dropout_seeds"
_ROTARY = "rotary_cos", "rotary_sin", "rotary_interleaved"

UNCACHED = OpOptions(without=("cache_seqlens", "num_splits", "block_table", *_ENTRIES, *_ROTARY))
KVCACHE = OpOptions(without=(*_BACKWARD, "block_table", *_PACKING, *_DROPOUT))
PAGES = OpOptions(without=(*_BACKWARD, *_DROPOUT))
