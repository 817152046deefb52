"""What the ops count for in torch's FLOP counter.

As for torch's own attention, a mask saves nothing. Lengths on the device count where they can be
read, and the longest that they may be stands in for them while torch traces.
"""

import itertools

from torch import Tensor

from flash_kernels._attention_calls import batch_size
from flash_kernels._attention_options import Options


def _readable(tensor: Tensor | None) -> list[int] | None:
    return tensor.tolist() if type(tensor) is Tensor and not tensor.is_meta else None


def _lengths(used: Tensor | None, bounds: Tensor | None) -> list[int] | None:
    starts = _readable(bounds)
    steps = starts and [end - start for start, end in itertools.pairwise(starts)]
    return _readable(used) or steps


def _scores(q: Tensor, k: Tensor, options: Options, appended: int) -> int:
    """How many dot products the call has."""
    most_queries, most_keys = q.shape[-3], k.shape[-3]
    if options.cu_seqlens_q is not None:
        most_queries, most_keys = options.max_seqlen_q, options.max_seqlen_k
    elif options.block_table is not None:
        most_keys *= options.block_table.shape[1]

    batch = batch_size(q, options)
    used_k = options.seqused_k if options.cache_seqlens is None else options.cache_seqlens
    queries = _lengths(options.seqused_q, options.cu_seqlens_q)
    keys = _lengths(used_k, options.cu_seqlens_k)
    if queries is None and keys is None:
        return batch * q.shape[-2] * most_queries * most_keys
    return q.shape[-2] * sum(
        rows * (min(columns + appended, most_keys) - skipped)
        for rows, columns, skipped in zip(
            queries or [most_queries] * batch,
            keys or [most_keys] * batch,
            _readable(options.cache_leftpad) or [0] * batch,
            strict=True,
        )
    )


def forward(q: Tensor, k: Tensor, v: Tensor, options: Options, appended: int = 0) -> int:
    return 2 * _scores(q, k, options, appended) * (q.shape[-1] + v.shape[-1])


def backward(q: Tensor, k: Tensor, v: Tensor, options: Options) -> int:
    return 2 * _scores(q, k, options, 0) * (3 * q.shape[-1] + 2 * v.shape[-1])
