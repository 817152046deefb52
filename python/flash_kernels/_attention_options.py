"""The record that carries the options of an attention call from the API to the kernels."""

from typing import NamedTuple, get_type_hints

from flash_kernels._arrays import Array


class Options(NamedTuple):
    """Everything that a call takes besides its queries, keys and values.

    The schemas of the torch ops, and what autograd saves, follow from these fields and their types.
    The extensions receive them in this order, which `for_each_option` in csrc/attention/binding.h
    must have too. A new option goes last, so that a program traced earlier still runs.
    """

    softmax_scale: float | None = None
    causal: bool = False
    window_left: int = -1
    window_right: int = -1
    softcap: float = 0.0
    alibi_slopes: Array | None = None

    cu_seqlens_q: Array | None = None
    cu_seqlens_k: Array | None = None
    max_seqlen_q: int = 0
    max_seqlen_k: int = 0

    deterministic: bool = False

    cache_seqlens: Array | None = None
    cache_batch_idx: Array | None = None
    cache_leftpad: Array | None = None
    num_splits: int = 0

    block_table: Array | None = None
    k_descale: Array | None = None
    v_descale: Array | None = None

    dropout_p: float = 0.0
    dropout_seeds: Array | None = None

    rotary_cos: Array | None = None
    rotary_sin: Array | None = None
    rotary_interleaved: bool = True

    sinks: Array | None = None
    attention_chunk: int = 0
    seqused_q: Array | None = None
    seqused_k: Array | None = None
    batch_invariant: bool = False
    q_descale: Array | None = None

    slope_gradient: bool = False


ARRAYS = tuple(name for name, hint in get_type_hints(Options).items() if hint == Array | None)
_PLACES = tuple(map(Options._fields.index, ARRAYS))


def arrays_of(options: Options) -> list[Array]:
    return [options[i] for i in _PLACES]
