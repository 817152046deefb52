from typing import Any

import torch
import torch.nn.functional as F  # noqa: F401 (Upstream's references are appended to this file.)
from causal_conv1d._ops import conv, update_state


def causal_conv1d_fn(
    x: Any,
    weight: Any,
    bias: Any = None,
    seq_idx: Any = None,
    initial_states: Any = None,
    return_final_states: bool = False,
    final_states_out: Any = None,
    activation: str | None = None,
) -> Any:
    first = None if initial_states is None else initial_states.mT
    options = activation, return_final_states, torch.are_deterministic_algorithms_enabled()
    out, last = conv(x, weight, bias, seq_idx, first, *options)
    if last is None:
        return out
    return out, last.mT if final_states_out is None else final_states_out.copy_(last.mT)


@torch.no_grad()
def causal_conv1d_update(x: Any, *arguments: Any, **options: Any) -> Any:
    return update_state(torch.atleast_3d(x), *arguments, **options).reshape(x.shape)
