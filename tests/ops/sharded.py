"""One of two processes that run ops on DTensors. It takes a file that they share, and its rank."""

import os
import sys

import host_ops
import library_ops
import pytest
import torch
from torch.distributed.tensor import Replicate, Shard, distribute_tensor, init_device_mesh
from torch.distributed.tensor.debug import CommDebugMode
from torch.testing import assert_close

os.environ["GLOO_SOCKET_IFNAME"] = "lo"
torch.distributed.init_process_group(
    "gloo", f"file://{sys.argv[1]}", rank=int(sys.argv[2]), world_size=2
)
mesh = init_device_mesh("cpu", (2,))
torch.manual_seed(0)


def check(function, tensors, placements, is_local=True):
    whole = [x.clone().requires_grad_() for x in tensors]
    sharded = [distribute_tensor(x, mesh, [p]) for x, p in zip(whole, placements, strict=True)]
    with CommDebugMode() as traffic:
        out = function(*sharded)
        gradients = torch.autograd.grad(out, sharded, out.detach())
    assert (traffic.get_total_counts() == 0) == is_local, traffic.get_comm_counts()
    expected = function(*whole)
    expected = expected, *torch.autograd.grad(expected, whole, expected.detach())
    assert_close([x.full_tensor() for x in (out, *gradients)], list(expected))


def norm(x, weight):
    return host_ops.rms_norm(x, weight)[0]


rows = torch.randn(4, 3, 8), torch.randn(8)
compiled = torch.compile(norm, fullgraph=True, backend="aot_eager")
out = compiled(
    *(distribute_tensor(x, mesh, [p]) for x, p in zip(rows, (Shard(0), Replicate()), strict=True))
)
assert out.placements == (Shard(0),)
assert_close(out.full_tensor(), norm(*rows))
for dim in range(3):
    check(norm, rows, [Shard(dim), Replicate()], is_local=dim < 2)

inputs = torch.randn(4, 6, 5), torch.randn(6), torch.randn(6)
for placements in [Shard(0), Replicate(), Replicate()], [Shard(1), Shard(0), Shard(0)]:
    check(lambda *each: library_ops.affine(*each)[0], inputs, placements)
    check(lambda *each: library_ops.affine(*each, want_last=True)[0], inputs[:2], placements[:2])

x, weight, seen = (distribute_tensor(x, mesh) for x in (*inputs[:2], torch.zeros(4, 6).int()))
with pytest.raises(Exception, match="seen is"):
    library_ops.affine(x, weight, seen=seen)
torch.distributed.destroy_process_group()
