"""Matrix products for torch tensors, by the kernels that the tuner chose."""

import gemm_kernels
import torch


def _multiply(
    a: torch.Tensor, b: torch.Tensor, a_scale: torch.Tensor | None, b_scale: torch.Tensor | None
) -> torch.Tensor:
    out = a.new_empty(a.shape[:1] + b.shape[:1], dtype=torch.bfloat16)
    workspace = a.new_empty(gemm_kernels.workspace_bytes(), dtype=torch.uint8)
    gemm_kernels.multiply(a, b, a_scale, b_scale, out, workspace)
    return out


def matmul(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """`a @ b.T`, in bf16."""
    return _multiply(a, b, None, None)


def scaled_matmul(
    a: torch.Tensor, b: torch.Tensor, a_scale: torch.Tensor, b_scale: torch.Tensor
) -> torch.Tensor:
    """`a @ b.T` in bf16, for FP8 matrices that have a float32 factor for each row."""
    return _multiply(a, b, a_scale, b_scale)
