"""Launches every kernel of every point of one library on small, awkward shapes.

test_sanitizer.py runs this.
"""

import itertools
import os
import sys

import pytest
import torch

from flash_kernels import (
    dequantize_fp4,
    flash_attn_func,
    flash_attn_varlen_func,
    flash_attn_with_kvcache,
    merge_attention_states,
    quantize_fp4,
    raise_deferred_error,
)

DTYPES = torch.float16, torch.bfloat16
E4M3 = torch.float8_e4m3fn
HOPPER = os.environ.get("FLASH_KERNELS_BACKEND") == "hopper"


def int32(*values):
    return torch.tensor(values, dtype=torch.int32, device="cuda")


def run_point(dtype, head_dim, causal, value_dim=0):
    def random(*shape, columns=head_dim):
        return torch.randn(*shape, columns, dtype=dtype, device="cuda", requires_grad=True)

    def keys_and_values(*shape):
        return random(*shape), random(*shape, columns=value_dim or head_dim)

    options = {"causal": causal}
    if causal:
        os.environ["FLASH_KERNELS_PORTABLE_TILES"] = "1" if dtype == torch.float16 else "0"
        slopes, sinks = torch.rand(2, 2, device="cuda")
        options |= {"window_size": (150, 0), "softcap": 5.0, "alibi_slopes": slopes}
        slopes.requires_grad_()
        options |= {"attention_chunk": 170, "sinks": sinks.requires_grad_()}
        packing = int32(0, 131, 131, 140, 145), int32(0, 70, 75, 275, 275), 131, 200
        out = flash_attn_varlen_func(
            *(random(150, 2), *keys_and_values(280, 1), *packing),
            dropout_p=0.1,
            deterministic=True,
            seqused_q=int32(131, 0, 7, 5),
            seqused_k=int32(70, 3, 190, 0),
            **options,
        )
    else:
        os.environ["FLASH_KERNELS_PORTABLE_TILES"] = "0" if dtype == torch.float16 else "1"
        out = flash_attn_func(random(1, 131, 1), *keys_and_values(1, 195, 1))
    if head_dim <= 256 or not HOPPER:
        out.backward(torch.randn_like(out))

    with torch.no_grad():
        inputs = random(2, 3, 2), *keys_and_values(2, 420, 1), *keys_and_values(2, 3, 1)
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
    for head_dim in 64, 128, 160, 256:
        q, k, v = (
            torch.randn(1, rows, 1, head_dim, device="cuda").half().requires_grad_()
            for rows in (200, 3000, 3000)
        )
        flash_attn_func(q, k, v, deterministic=True).sum().backward()


def run_several_tasks_in_one_block():
    """More tiles than an H100 has multiprocessors."""
    for head_dim, causal in (64, True), (128, False), (256, True):
        qkv = torch.randn(3, 70, 200, 1, head_dim, device="cuda").half().requires_grad_()
        flash_attn_func(*qkv, causal=causal).sum().backward()


def run_lagging_steps():
    for head_dim, keys, causal in (64, 2400, True), (72, 600, True), (128, 600, False):
        q, k = (torch.randn(20000 // keys, n, 1, head_dim, device="cuda") for n in (300, keys))
        q, k = q.half().requires_grad_(), k.half()
        flash_attn_func(q, k, k, causal=causal, deterministic=True).sum().backward()


def run_the_points_of_other_lengths():
    """The tuning tables give these lengths tiles of their own."""
    for head_dim, keys in itertools.product(
        (32, 64, 80, 96, 128, 192, 256), (60, 160, 197, 257, 400, 577, 1000, 3000)
    ):
        q, k = (torch.randn(1, rows, 1, head_dim, device="cuda").bfloat16() for rows in (70, keys))
        flash_attn_func(q.requires_grad_(), k, k).sum().backward()


def run_latent(dtype, kv_dtype=None, table=None):
    q, new = (torch.randn(2, 2, heads, 576, device="cuda").to(dtype) for heads in (35, 1))
    shape = (2, 336) if table is None else (40, 16)
    cache = torch.randn(*shape, 1, 576, device="cuda").to(kv_dtype or dtype)
    for splits in 1, 2:
        options = {"cache_seqlens": int32(3, 301), "block_table": table, "num_splits": splits}
        flash_attn_with_kvcache(q, cache, cache[..., :512], new, **options)


def run_jobs(dtype):
    q, k, v = torch.randn(3, 2, 37, 2, 24, device="cuda").to(dtype)
    out, lse, _ = flash_attn_func(q, k, v, 0.1, causal=True, return_attn_probs=True)
    state = [x.detach().requires_grad_() for x in (out, lse)]
    merge_attention_states(*state, out, lse)[0].sum().backward()
    cos, sin = torch.randn(2, 37, 5, device="cuda").to(dtype)
    flash_attn_with_kvcache(q, k, v, q[:, :2], q[:, :2], cos, sin, 30, causal=True)


def expect_fault(function, *arguments, **options):
    results = function(*arguments, **options)
    torch.cuda.synchronize()
    with pytest.raises(ValueError, match="in an earlier attention call"):
        raise_deferred_error()
    return results


def run_wrong_lengths():
    q, k, v = (torch.randn(300, 2, 64, device="cuda").half().requires_grad_() for _ in range(3))
    for offsets, longest in (int32(0, 9, 300), 128), (int32(-4, 280, 100, 999), 300):
        packing = offsets, offsets, longest, longest
        out = expect_fault(flash_attn_varlen_func, q, k, v, *packing, deterministic=True)
        expect_fault(out.sum().backward)
    q, k, v = (x.detach().view(2, 150, 2, 64) for x in (q, k, v))
    wrong = {"cache_seqlens": int32(149, 3), "cache_batch_idx": int32(0, 2)}
    for queries in 1, 150:
        expect_fault(flash_attn_with_kvcache, q[:, :queries], k, v, q[:, :2], q[:, :2], **wrong)


def run_wrong_pages():
    q = torch.randn(2, 150, 2, 64, device="cuda").half()
    wrong = {"cache_seqlens": int32(20, 31), "block_table": int32(-1, 3, 0, 1).view(2, 2)}
    for queries, dtype in itertools.product((1, 150), (q.dtype, E4M3)):
        caches = torch.randn(2, 3, 16, 2, 64, device="cuda").to(dtype)
        expect_fault(flash_attn_with_kvcache, q[:, :queries], *caches, q[:, :2], q[:, :2], **wrong)


def run_masks(dtype, head_dim):
    q, k, v = (
        torch.randn(2, n, h, head_dim, device="cuda").to(dtype)
        for n, h in [(261, 2), (392, 1), (392, 1)]
    )
    leaves = [x.requires_grad_() for x in (q, k, v)]
    mask = torch.rand(2, 261, 392, device="cuda") < 0.5
    mask[:, :128, :128], mask[:, 128:256], mask[:, :, 256:384] = True, False, False
    bias = torch.randn(261, 392, device="cuda")
    for options in (
        {"mask": mask},
        {"mask": mask[0], "bias": bias.to(dtype), "causal": True},
        {"bias": bias[:1].clone().requires_grad_(), "dropout_p": 0.1},
    ):
        torch.autograd.grad(flash_attn_func(q, k, v, **options).sum(), leaves)
    with torch.no_grad():
        for few in mask[:, :3], mask[0, :3]:
            flash_attn_with_kvcache(
                q[:, :3], k, v, cache_seqlens=int32(9, 391), num_splits=2, mask=few
            )


def run_attention():
    run_wrong_lengths()
    for dtype, head_dim in zip(DTYPES * 2, (64, 120, 256, 256 if HOPPER else 512), strict=True):
        run_masks(dtype, head_dim)
    for dtype in DTYPES:
        run_latent(dtype)
        run_jobs(dtype)
        for causal in False, True:
            run_point(dtype, 192, causal, value_dim=128)
    head_dims = (32, 64, 80, 96, 128, 160, 192, 256, 512) if HOPPER else [*range(32, 257, 32), 512]
    for dtype, head_dim, causal in itertools.product(DTYPES, head_dims, (False, True)):
        run_point(dtype, head_dim - 8 * causal, causal)
    run_several_key_tiles_in_one_block()
    if HOPPER:
        run_several_tasks_in_one_block()
        run_lagging_steps()
        run_the_points_of_other_lengths()


def run_paged():
    kv_dtypes = None, E4M3, torch.float8_e5m2
    table = torch.arange(-2, 40, dtype=torch.int32, device="cuda").view(2, 21).abs()
    run_wrong_pages()
    for dtype, kv_dtype in itertools.product(DTYPES, kv_dtypes):
        run_latent(dtype, kv_dtype, table)
    for dtype, kv_dtype, head_dim in itertools.product(DTYPES, kv_dtypes, (48, 128, 256, 512)):
        if HOPPER and kv_dtype and head_dim == 512:
            continue
        q, new = (torch.randn(2, 35, heads, head_dim, device="cuda").to(dtype) for heads in (2, 1))
        caches = [
            torch.randn(40, 16, 1, head_dim, device="cuda").to(kv_dtype or dtype) for _ in range(2)
        ]
        packing = int32(0, 3, 68), int32(0, 275, 608), 67, 333
        for options in {}, {"k_descale": torch.rand(2, 1, device="cuda"), "batch_invariant": True}:
            flash_attn_varlen_func(
                q.flatten(0, 1), *caches, *packing, block_table=table, causal=True, **options
            )
        if kv_dtype and head_dim == 48:
            many = q.flatten(0, 1).repeat(1, 32, 1)  # These read a wide copy of the cache.
            flash_attn_varlen_func(many, *caches, *packing, block_table=table)
        if kv_dtype == E4M3 and dtype == torch.bfloat16:
            flash_attn_varlen_func(q.flatten(0, 1).to(E4M3), *caches, *packing, block_table=table)
            flash_attn_func(q.to(E4M3), *(x.view(2, 320, 1, head_dim)[:, :300] for x in caches))
        flash_attn_with_kvcache(
            q[:, :1], *caches, new, new, cache_seqlens=int32(3, 301), block_table=table
        )


def run_fp4():
    flags = False, True
    for dtype, format, rht, transpose in itertools.product(
        DTYPES, ("nvfp4", "mxfp4"), flags, flags
    ):
        for rows in 131, 136:
            x = torch.randn((160, rows) if transpose else (rows, 160), device="cuda").to(dtype)
            rule = "mse" if format == "nvfp4" and rows == 131 else "static_6"
            dequantize_fp4(
                quantize_fp4(x, format, rule, rht, transpose), dtype if rht else "float32"
            )


if __name__ == "__main__":
    {"attention": run_attention, "paged": run_paged, "fp4": run_fp4}[sys.argv[1]]()
    torch.cuda.synchronize()
    raise_deferred_error()
    print("workload finished")
