"""The dimensions along which an op is independent."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Shape = Sequence[Any]
Split = dict[str, int]  # For each tensor or result that is cut, the dimension, counted from 0.


class Independent(NamedTuple):
    """One size. A tensor without it is shared by all slices, and a result is their sum."""

    is_batch: bool
    dimensions: Mapping[str, int]  # Counted back from -1, with a batch as one dimension.

    def splits(self, shapes: Mapping[str, Shape]) -> list[Split]:
        """A batch has one for each of its dimensions."""
        last = {
            name: len(shapes[name]) + d for name, d in self.dimensions.items() if name in shapes
        }
        if not self.is_batch:
            return [last] if last else []
        return [dict.fromkeys(last, d) for d in range(min(last.values()) + 1)]

    def joined(self, name: str, samples: Any, library: Any) -> Any:
        """One tensor for the samples in dimension 0. `library` is torch or jax.numpy."""
        if self.is_batch:
            return samples
        shape, d = samples.shape[1:], samples.ndim - 1 + self.dimensions[name]
        together = *shape[:d], samples.shape[0] * shape[d], *shape[d + 1 :]
        return library.moveaxis(samples, 0, d).reshape(together)

    def parted(self, name: str, result: Any, count: int, library: Any) -> Any:
        """The inverse of `joined`."""
        if self.is_batch:
            return result
        shape, d = result.shape, result.ndim + self.dimensions[name]
        apart = *shape[:d], count, shape[d] // count, *shape[d + 1 :]
        return library.moveaxis(result.reshape(apart), d, 0)
