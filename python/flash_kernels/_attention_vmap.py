"""The rule by which torch.vmap runs an attention op: the samples become one larger batch."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from flash_kernels._attention_schema import OpOptions

_ROWS = "q", "k", "v", "out", "dout"
_CACHES = "k_cache", "v_cache"
_BY_SEQUENCE = "seqused_q", "seqused_k", "cache_seqlens", "cache_leftpad", "dropout_seeds"


class _Samples:
    """The arguments of one call under vmap. Its methods replace them by those of the whole batch.

    Packed samples are laid end to end. Each gains a last sequence of length 0, which takes the rows
    between its own sequences and those of the next sample.
    """

    def __init__(self, count: int, values: dict[str, Any], dims: dict[str, int | None]) -> None:
        self.count, self.values, self.dims = count, values, dims
        self.packed = values.get("cu_seqlens_q") is not None
        q = self.stacked("q")
        self.device, self.heads = q.device, q.shape[-2]
        self.sequences = self.stacked("cu_seqlens_q").shape[1] - 1 if self.packed else q.shape[1]

    def given(self, *names: str) -> list[str]:
        return [name for name in names if self.values.get(name) is not None]

    def is_mapped(self, *names: str) -> bool:
        return any(self.dims.get(name) is not None for name in names)

    def stacked(self, name: str) -> Tensor:
        """The argument, with the samples as its first dimension."""
        tensor: Tensor = self.values[name]
        dim = self.dims[name]
        return tensor.expand(self.count, *tensor.shape) if dim is None else tensor.movedim(dim, 0)

    def by_sequence(self, stacked: Tensor) -> Tensor:
        if self.packed:
            stacked = pad(stacked, [0, 0] * (stacked.ndim - 2) + [0, 1])
        return stacked.flatten(0, 1).contiguous()

    def shifted(self, indices: Tensor, extent: int) -> Tensor:
        """Makes each sample's indices into `extent` items count those of all samples."""
        first = extent * torch.arange(self.count, dtype=torch.int32, device=self.device)
        moved = indices + first.view(-1, *[1] * (indices.ndim - 1))
        # An index that is out of range stays so.
        return torch.where(indices < 0, indices, torch.where(indices < extent, moved, 2**31 - 1))

    def folded(self) -> dict[str, Any]:
        if self.is_mapped("rotary_cos", "rotary_sin"):
            raise ValueError("rotary_cos and rotary_sin must be the same for all samples of vmap")
        new = {name: self.stacked(name).flatten(0, 1) for name in self.given(*_ROWS)}
        for name in self.given("lse", "dlse"):
            stacked = self.stacked(name)
            new[name] = stacked.transpose(0, 1).flatten(1) if self.packed else stacked.flatten(0, 1)
        for name in self.given(*_BY_SEQUENCE):
            new[name] = self.by_sequence(self.stacked(name))
        keys = self.stacked("k_cache" if "k_cache" in self.values else "k")
        for name in self.given("alibi_slopes", "sinks", "q_descale", "k_descale", "v_descale"):
            stacked = self.stacked(name)
            heads = keys.shape[-2] if name.endswith("descale") else self.heads
            stacked = stacked if stacked.ndim == 3 else stacked.reshape(self.count, 1, -1)
            new[name] = self.by_sequence(stacked.expand(-1, self.sequences, heads))
        if self.packed:
            new |= self.packing("q", self.stacked("q").shape[1]) | self.packing("k", keys.shape[1])
        if "k_cache" in self.values:
            new |= self.caches(keys.shape[1])
        return self.values | new

    def packing(self, side: str, rows: int) -> dict[str, Tensor]:
        bounds = self.stacked(f"cu_seqlens_{side}")
        paged = side == "k" and self.given("block_table")
        used = bounds.diff()
        if self.given(f"seqused_{side}"):
            used = self.stacked(f"seqused_{side}")
        first = rows * torch.arange(self.count, dtype=torch.int32, device=self.device)
        starts = bounds + first[:, None]
        if not paged:  # An offset that is out of range stays so.
            starts = torch.where((bounds >= 0) & (bounds <= rows), starts, -1)
        starts = starts.flatten()
        return {
            f"cu_seqlens_{side}": torch.cat([starts, starts[-1:]]),
            f"seqused_{side}": self.by_sequence(used),
        }

    def caches(self, entries: int) -> dict[str, Tensor]:
        """A cache that all samples share is not copied."""
        paged = bool(self.given("block_table"))
        separate = self.is_mapped(*_CACHES) or (self.packed and not paged)
        if self.given("k") and not all(map(self.is_mapped, _CACHES)):
            raise ValueError("under vmap, each sample must append to caches of its own")
        new = {name: self.stacked(name).flatten(0, 1) for name in _CACHES if separate}
        if paged:
            table = self.stacked("block_table")
            new["block_table"] = self.by_sequence(
                self.shifted(table, entries) if separate else table
            )
            entries = table.shape[1]
        if self.given("cache_batch_idx"):
            indices = self.stacked("cache_batch_idx")
        elif paged or self.packed:
            return new
        else:
            own = torch.arange(self.sequences, dtype=torch.int32, device=self.device)
            indices = own.expand(self.count, -1)
        indices = self.shifted(indices, entries) if separate or paged else indices
        return new | {"cache_batch_idx": self.by_sequence(indices)}

    def unfolded(self, name: str, result: Tensor) -> Tensor:
        if self.packed and name == "lse":
            return result.unflatten(1, (self.count, -1)).transpose(0, 1)  # type: ignore[no-any-return]
        result = result.unflatten(0, (self.count, -1))
        return result[:, : self.sequences] if name in ("dsinks", "dslopes", "weights") else result


def vmap_rule(
    op: Any, tensors: Sequence[str], takes: OpOptions, results: Sequence[str]
) -> Callable[..., Any]:
    """`tensors` and `results` are the names of the op's first arguments and of its results."""
    names = *tensors, *takes.names

    def rule(info: Any, in_dims: Sequence[int | None], *flat: Any) -> Any:
        # torch leaves out the last arguments if they are defaults.
        whole = *flat[: len(tensors)], *takes.flatten(takes.gather(flat[len(tensors) :]))
        values = dict(zip(names, whole, strict=True))
        samples = _Samples(info.batch_size, values, dict(zip(names, in_dims, strict=False)))
        folded = samples.folded()
        outputs = op(*folded.values())
        if samples.given("k_cache") and samples.given("k"):
            for name in _CACHES:
                cache = samples.stacked(name)
                if cache.stride(0) != cache.shape[1] * cache.stride(1):  # Folding may have copied.
                    cache.copy_(samples.unfolded(name, folded[name]).clone())
        if len(results) == 1:
            return samples.unfolded(results[0], outputs), 0
        return tuple(map(samples.unfolded, results, outputs)), (0,) * len(results)

    return rule
