import torch


def inputs(dtype, n):
    a, b = torch.randn(2, n, device="cuda").to(torch.half if dtype == "fp16" else torch.bfloat16)
    return a, b


def reference(a, b):
    return torch.nn.functional.silu(a.double()) * b
