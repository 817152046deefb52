"""Launches every kernel of every point on small, awkward shapes. test_sanitizer.py runs this."""

import itertools
import os

import torch

from flash_kernels import flash_attn_func, flash_attn_varlen_func, flash_attn_with_kvcache


def run_point(dtype, head_dim, causal):
    def random(*shape):
        return torch.randn(*shape, head_dim, dtype=dtype, device="cuda", requires_grad=True)

    def int32(*values):
        return torch.tensor(values, dtype=torch.int32, device="cuda")

    options = {"causal": causal}
    if causal:
        os.environ["FLASH_KERNELS_PORTABLE_TILES"] = "1" if dtype == torch.float16 else "0"
        slopes = torch.rand(2, device="cuda")
        options |= {"window_size": (150, 0), "softcap": 5.0, "alibi_slopes": slopes}
        packing = int32(0, 131, 131, 140, 145), int32(0, 70, 75, 275, 275), 131, 200
        out = flash_attn_varlen_func(
            random(145, 2), random(275, 1), random(275, 1), *packing, deterministic=True, **options
        )
    else:
        os.environ["FLASH_KERNELS_PORTABLE_TILES"] = "0" if dtype == torch.float16 else "1"
        out = flash_attn_func(random(1, 131, 1), random(1, 195, 1), random(1, 195, 1))
    out.backward(torch.randn_like(out))

    with torch.no_grad():
        inputs = random(2, 3, 2), *(random(2, rows, 1) for rows in (420, 420, 3, 3))
        for splits in 1, 2:
            flash_attn_with_kvcache(
                *inputs,
                cache_seqlens=int32(417, 0),
                cache_batch_idx=int32(1, 0),
                num_splits=splits,
                return_softmax_lse=True,
                **options,
            )


def run_several_key_tiles_in_one_block():
    for head_dim in 64, 128, 256:
        q, k, v = (
            torch.randn(1, rows, 1, head_dim, device="cuda").half().requires_grad_()
            for rows in (70, 2100, 2100)
        )
        flash_attn_func(q, k, v, deterministic=True).sum().backward()


def run_several_tasks_in_one_block():
    """More tiles than an H100 has multiprocessors."""
    for head_dim, causal in (64, True), (128, False), (256, True):
        qkv = torch.randn(3, 70, 200, 1, head_dim, device="cuda").half().requires_grad_()
        flash_attn_func(*qkv, causal=causal).sum().backward()


if __name__ == "__main__":
    hopper = os.environ.get("FLASH_KERNELS_BACKEND") == "hopper"
    head_dims = (64, 128, 192, 256) if hopper else range(32, 257, 32)
    dtypes = torch.float16, torch.bfloat16
    for dtype, head_dim, causal in itertools.product(dtypes, head_dims, (False, True)):
        run_point(dtype, head_dim - 8 * causal, causal)
    run_several_key_tiles_in_one_block()
    if hopper:
        run_several_tasks_in_one_block()
    torch.cuda.synchronize()
    print("workload finished")
