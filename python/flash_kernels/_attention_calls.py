"""Allocates the results of each call and runs the extension, which checks the arguments."""

from flash_kernels._arrays import Array, empty, empty_like, with_dense_rows
from flash_kernels._attention_options import Options
from flash_kernels._extensions import extension


def allocate_results(q: Array, want_lse: bool) -> tuple[Array, Array]:
    """Returns (out, lse). The second is None unless it is wanted."""
    if not want_lse:
        return empty_like(q), None
    shape = q.shape
    return empty_like(q), empty(q, (*shape[:-3], *shape[-2:-1], *shape[-3:-2]), "float32")


def forward(q: Array, k: Array, v: Array, options: Options, want_lse: bool) -> tuple[Array, Array]:
    out, lse = allocate_results(q, want_lse)
    inputs = with_dense_rows(q), with_dense_rows(k), with_dense_rows(v)
    return forward_into(out, lse, *inputs, options)


def forward_into(
    out: Array, lse: Array, q: Array, k: Array, v: Array, options: Options
) -> tuple[Array, Array]:
    extension("_attention").forward(q, k, v, out, lse, *options)
    return out, lse


def forward_kvcache(
    q: Array, k_cache: Array, v_cache: Array, k: Array, v: Array, options: Options, want_lse: bool
) -> tuple[Array, Array]:
    """The caches are paged if the options have a block_table. k and v may both be None."""
    out, lse = allocate_results(q, want_lse)
    q, k, v = with_dense_rows(q), with_dense_rows(k), with_dense_rows(v)
    module = extension("_attention" if options.block_table is None else "_paged")
    module.forward_kvcache(q, k_cache, v_cache, out, lse, k, v, *options)
    return out, lse


def allocate_gradients(q: Array, k: Array, v: Array) -> tuple[Array, Array, Array]:
    return empty_like(q), empty_like(k), empty_like(v)


def backward(
    dout: Array, dlse: Array, out: Array, lse: Array, q: Array, k: Array, v: Array, options: Options
) -> tuple[Array, Array, Array]:
    """`options` are those that `forward` was given."""
    inputs = with_dense_rows(q), with_dense_rows(k), with_dense_rows(v)
    gradients = allocate_gradients(q, k, v)
    extension("_attention").backward(*inputs, out, lse, dout, dlse, *gradients, *options)
    return gradients
