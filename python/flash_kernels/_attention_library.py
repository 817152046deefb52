"""The attention calls as torch ops, with fake implementations, vmap rules and FLOP counts."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from flash_kernels import _attention_calls as calls
from flash_kernels import _attention_flops as flops
from flash_kernels._attention_options import Options
from flash_kernels._attention_schema import KVCACHE, PAGES, UNCACHED, OpOptions
from flash_kernels._attention_vmap import vmap_rule
from flash_kernels._runtime.torch_library import count_flops, define


def _define(
    name: str,
    tensors: str,
    takes: OpOptions,
    results: Sequence[str],
    run: Callable[..., Any],
    fake: Callable[..., Any],
    count: Callable[..., int] | None,
) -> Any:
    """Registers an op whose arguments are `tensors`, a part of a schema, and then the options.

    `run`, `fake` and `count` take the tensors and then one `Options`.
    """
    names = [each.split()[1] for each in tensors.split(", ")]

    def with_options(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *flat: function(*flat[: len(names)], takes.gather(flat[len(names) :]))

    schema = f"({tensors}, {takes.schema}) -> ({', '.join(['Tensor'] * len(results))})"
    package = Path(__file__).parent
    op = define("flash_kernels", name, schema, with_options(run), with_options(fake), package)
    op.register_vmap(vmap_rule(op, names, takes, results))
    if count:
        count_flops(op, with_options(count))
    return op


def _fake_results(q: Tensor, k: Tensor, v: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return calls.allocate_out(q, v), calls.allocate_lse(q)


def _define_cache_ops(name: str, takes: OpOptions) -> tuple[Any, Any]:
    """There are two, since only one that appends changes its arguments."""

    def attend(q: Tensor, k_cache: Tensor, v_cache: Tensor, options: Options) -> Any:
        return calls.forward_kvcache(q, k_cache, v_cache, None, None, options, want_lse=True)

    return (
        _define(
            f"attend_{name}",
            "Tensor q, Tensor k_cache, Tensor v_cache",
            takes,
            ["out", "lse"],
            attend,
            _fake_results,
            flops.forward,
        ),
        _define(
            f"append_and_attend_{name}",
            "Tensor q, Tensor(a!) k_cache, Tensor(b!) v_cache, Tensor? k, Tensor? v",
            takes,
            ["out", "lse"],
            lambda *arguments: calls.forward_kvcache(*arguments, True),  # type: ignore[call-arg]
            _fake_results,
            lambda q, k_cache, v_cache, k, v, options: flops.forward(
                q, k_cache, v_cache, options, appended=k.shape[1]
            ),
        ),
    )


forward = _define(
    "forward",
    "Tensor q, Tensor k, Tensor v",
    UNCACHED,
    ["out", "lse"],
    lambda q, k, v, options: calls.forward(q, k, v, options, want_lse=True),
    _fake_results,
    flops.forward,
)
backward = _define(
    "backward",
    "Tensor dout, Tensor? dlse, Tensor out, Tensor lse, Tensor q, Tensor k, Tensor v",
    UNCACHED,
    ["dq", "dk", "dv", "dsinks", "dslopes"],
    lambda *arguments: tuple(calls.backward(*arguments)),
    lambda *arguments: tuple(calls.allocate_gradients(*arguments[4:])),
    lambda *arguments: flops.backward(*arguments[4:]),
)
weights = _define(
    "weights",
    "Tensor q, Tensor k, Tensor v",
    UNCACHED,
    ["weights"],
    calls.weights,
    lambda q, k, v, options: calls.allocate_weights(q, k, options),
    None,
)
KVCACHE_OPS = _define_cache_ops("kvcache", KVCACHE)
PAGES_OPS = _define_cache_ops("pages", PAGES)
