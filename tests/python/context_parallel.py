"""One of two processes that share a sequence. It takes a file that they share, and its rank."""

import os
import sys

import torch
from torch.distributed import _functional_collectives as collectives
from torch.distributed.tensor import init_device_mesh
from torch.distributed.tensor.experimental import context_parallel
from torch.distributed.tensor.experimental._attention import context_parallel_unshard
from torch.nn import functional

import flash_kernels

os.environ |= {"GLOO_SOCKET_IFNAME": "lo", "LOCAL_RANK": "0"}
torch.distributed.init_process_group(
    "gloo", f"file://{sys.argv[1]}", rank=int(sys.argv[2]), world_size=2
)
torch.cuda.set_device(0)
mesh = init_device_mesh("cuda", (2,))


def through_the_host(collective):
    """NCCL refuses two processes on one GPU, and gloo lacks these collectives there."""
    return lambda x, *others, **options: (collective(x.cpu(), *others, **options) + 0).cuda()


for name in "all_gather_single", "all_gather_tensor", "permute_tensor":
    if hasattr(collectives, name):
        setattr(collectives, name, through_the_host(getattr(collectives, name)))

flash_kernels.sdpa.activate()
torch.manual_seed(0)


def both_passes(q, k, v, dout):
    leaves = [x.detach().requires_grad_() for x in (q, k, v)]
    out = functional.scaled_dot_product_attention(*leaves, is_causal=True)
    return [out.detach(), *torch.autograd.grad(out, leaves, dout)]


tensors = [torch.randn(2, 4, 1024, 64, dtype=torch.half, device="cuda") for _ in range(4)]
expected = both_passes(*tensors)
with (
    torch.profiler.profile() as profile,
    context_parallel(mesh, buffers=tensors, buffer_seq_dims=[2] * 4),
):
    parts = both_passes(*tensors)
assert any("kg_flash_" in each.key for each in profile.key_averages())
torch.testing.assert_close(
    context_parallel_unshard(mesh, parts, [2] * 4), expected, atol=5e-3, rtol=5e-3
)
torch.distributed.destroy_process_group()
