"""What torch is doing around a call, and whether this torch is new enough."""

import torch
from torch import Tensor

# The first version whose custom ops take a rule for vmap.
if torch.__version__ < "2.5":
    raise ImportError(f"flash_kernels needs torch 2.5 or later, and this is {torch.__version__}")


def is_watched(a: Tensor, b: Tensor, c: Tensor) -> bool:
    """Whether torch must see the call as an op, which costs more host time than a launch."""
    return (
        torch.compiler.is_compiling()
        or not (type(a) is type(b) is type(c) is Tensor)
        or a.is_meta
        or torch._C._len_torch_dispatch_stack() > 0
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
    )


def is_transformed() -> bool:
    """Whether a transform of torch.func runs. Its gradients need an autograd.Function."""
    return not torch.compiler.is_compiling() and torch._C._are_functorch_transforms_active()


def wants_gradients(*tensors: Tensor | None) -> bool:
    return torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in tensors)
