"""Allocates the results of each call and runs the extension, which checks the arguments.

A function that takes `out` writes to it if the kernels can, and otherwise returns a new array.
"""

from flash_kernels._arrays import (
    Array,
    empty,
    empty_like,
    has_aligned_rows,
    is_torch,
    may_share_memory,
    with_aligned_rows,
    with_width,
    zeros,
)
from flash_kernels._attention_options import Options
from flash_kernels._extensions import extension
from flash_kernels._runtime.numpy_arrays import shareable


def is_paged(k: Array, options: Options) -> bool:
    """Whether the module `_paged` serves the call. It has the kernels for 8-bit keys too."""
    return options.block_table is not None or k.dtype.itemsize == 1


def batch_size(q: Array, options: Options) -> int:
    """A wrong rank is left to the extension to report."""
    if options.cu_seqlens_q is None:
        return sum(q.shape[:1])
    return max(sum(options.cu_seqlens_q.shape[:1]) - 1, 0)


def allocate_lse(q: Array) -> Array:
    shape = q.shape
    return empty(q, (*shape[:-3], *shape[-2:-1], *shape[-3:-2]), "float32")


def allocate_out(q: Array, v: Array) -> Array:
    return with_width(
        q,
        v.shape[-1] if v.ndim else 0,
        "bfloat16" if q.dtype.itemsize == 1 and is_torch(q) else None,
    )


def _results(want_lse: bool, out: Array, q: Array, v: Array, *others: Array) -> tuple[Array, Array]:
    inputs = q, v, *others
    if out is None or not has_aligned_rows(out) or any(may_share_memory(out, x) for x in inputs):
        out = allocate_out(q, v)
    return out, allocate_lse(q) if want_lse else None


def forward(
    q: Array, k: Array, v: Array, options: Options, want_lse: bool, out: Array = None
) -> tuple[Array, Array]:
    q, k, v = with_aligned_rows(q), with_aligned_rows(k), with_aligned_rows(v)
    out, lse = _results(want_lse, out, q, v, k)
    extension("_attention").forward(q, k, v, out, lse, *options)
    return out, lse


def check_appendable(**caches: Array) -> None:
    for name, cache in caches.items():
        shareable(name, cache, "appending")


def forward_kvcache(
    q: Array,
    k_cache: Array,
    v_cache: Array,
    k: Array,
    v: Array,
    options: Options,
    want_lse: bool,
    out: Array = None,
) -> tuple[Array, Array]:
    """k and v may be None."""
    q, k, v = with_aligned_rows(q), with_aligned_rows(k), with_aligned_rows(v)
    if not is_torch(q):
        k_cache, v_cache = shareable("k_cache", k_cache), shareable("v_cache", v_cache)
    out, lse = _results(want_lse, out, q, v_cache, k_cache, k, v)
    module = extension("_paged" if is_paged(k_cache, options) else "_attention")
    module.forward_kvcache(q, k_cache, v_cache, out, lse, k, v, *options)
    return out, lse


def allocate_gradients(q: Array, k: Array, v: Array, options: Options) -> list[Array]:
    """Returns dq, dk and dv, and then the gradients of each sequence's sinks and slopes.

    Those two have no columns where they are not wanted.
    """
    by_head = [
        empty(q, (batch_size(q, options), q.shape[-2] if is_wanted else 0), "float32")
        for is_wanted in (options.sinks is not None, options.slope_gradient)
    ]
    return [empty_like(q), empty_like(k), empty_like(v), *by_head]


def backward(
    dout: Array,
    dlse: Array,
    out: Array,
    lse: Array,
    q: Array,
    k: Array,
    v: Array,
    options: Options,
    gradients: list[Array] | None = None,
) -> list[Array]:
    """`options` are those that `forward` was given."""
    gradients = gradients or allocate_gradients(q, k, v, options)
    # The Hopper back end would decline an expanded dout, which autograd often passes.
    dout = with_aligned_rows(dout.contiguous() if 0 in dout.stride() else dout)
    inputs = map(with_aligned_rows, (q, k, v, out))
    extension("_attention").backward(*inputs, lse, dout, dlse, *gradients, *options)
    return gradients


def allocate_weights(q: Array, k: Array, options: Options) -> Array:
    dense = options.cu_seqlens_q is None
    lengths = (q.shape[1], k.shape[1]) if dense else (options.max_seqlen_q, options.max_seqlen_k)
    rounded = [(length + 127) // 128 * 128 for length in lengths]
    return zeros(q, (batch_size(q, options), q.shape[-2], *rounded))


def weights(q: Array, k: Array, v: Array, options: Options) -> Array:
    """The matrix that flash-attn returns for `return_attn_probs`."""
    matrix = allocate_weights(q, k, options)
    inputs = map(with_aligned_rows, (q, k, v))
    extension("_attention").weights(
        *inputs, allocate_out(q, v), None, matrix, _block_keys(q), *options
    )
    return matrix


def _block_keys(q: Array) -> int:
    """The tile of keys of flash-attn 2.8 under dropout, by which its matrix is normalised."""
    head_dim = q.shape[-1]
    return 128 if head_dim <= 32 else 32 if 96 < head_dim <= 128 else 64


def merge_states(out_a: Array, lse_a: Array, out_b: Array, lse_b: Array) -> tuple[Array, Array]:
    out, lse = empty_like(out_a), allocate_lse(out_a)
    out_a, out_b = with_aligned_rows(out_a), with_aligned_rows(out_b)
    extension("_attention").merge_states(out_a, lse_a, out_b, lse_b, out, lse)
    return out, lse
