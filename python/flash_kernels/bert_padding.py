"""Turns padded batches into packed sequences and back, as flash-attn's module of this name does."""

import torch
from torch import Tensor
from torch.nn.functional import pad


def index_first_axis(input: Tensor, indices: Tensor) -> Tensor:
    return input.index_select(0, indices)


def index_first_axis_residual(input: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
    return input.index_select(0, indices), input


def index_put_first_axis(values: Tensor, indices: Tensor, first_axis_dim: int) -> Tensor:
    """The rows that `indices` does not name are zero."""
    return values.new_zeros((first_axis_dim, *values.shape[1:])).index_put((indices,), values)


def _packed(padded: Tensor, kept: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor, Tensor, int]:
    if kept.shape != padded.shape[:2]:
        raise ValueError(
            f"the mask has shape {tuple(kept.shape)}; expected {tuple(padded.shape[:2])}, the "
            "first two dimensions of hidden_states"
        )
    (indices,) = kept.flatten().nonzero(as_tuple=True)
    bounds = pad(lengths.cumsum(0, dtype=torch.int32), (1, 0))
    return (
        padded.flatten(0, 1).index_select(0, indices),
        indices,
        bounds,
        int(pad(lengths, (1, 0)).max()),
    )


def unpad_input(
    hidden_states: Tensor, attention_mask: Tensor, unused_mask: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor, int, Tensor]:
    """Keeps the rows of (batch, seqlen, ...) that either mask marks. It waits for the GPU.

    Returns:
        Those rows, their indices among all rows, cu_seqlens, max_seqlen, and how many rows of each
        sequence `attention_mask` marks.
    """
    used = attention_mask != 0
    kept = used if unused_mask is None else used | (unused_mask != 0)
    return *_packed(hidden_states, kept, kept.sum(1)), used.sum(1, dtype=torch.int32)


def unpad_input_for_concatenated_sequences(
    hidden_states: Tensor, attention_mask_in_length: Tensor
) -> tuple[Tensor, Tensor, Tensor, int]:
    """The same for several sequences in a row. The mask has their lengths, and then zeros."""
    lengths = attention_mask_in_length
    kept = torch.arange(lengths.shape[1], device=lengths.device) < lengths.sum(1, keepdim=True)
    return _packed(hidden_states, kept, lengths[lengths != 0])


def pad_input(hidden_states: Tensor, indices: Tensor, batch: int, seqlen: int) -> Tensor:
    """The inverse of `unpad_input`, with zeros as the padding."""
    rows = index_put_first_axis(hidden_states, indices, batch * seqlen)
    return rows.view(batch, seqlen, *hidden_states.shape[1:])
