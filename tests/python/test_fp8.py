"""Queries, keys and values in e4m3. The plain reference rounds its weights to e4m3 too."""

import pytest
import torch_reference
from torch_checks import OPTIONS, with_tensors
from torch_reference import assert_accurate, attention, bounds, int32, random_qkv, torch

from flash_kernels import flash_attn_func, flash_attn_varlen_func, flash_attn_with_kvcache

E4M3 = torch.float8_e4m3fn


def random_fp8(device, *sizes, **shape):
    return [x.to(E4M3) for x in random_qkv(device, *sizes, **shape)]


def assert_attended(out, lse, inputs, **options):
    q, k, v = (x.float() for x in inputs)
    exact, exact_lse = attention(q, k, v, **options)
    product = torch_reference.product

    def rounding_weights(equation, a, b):
        if equation.startswith("bhqk") and a.numel():
            unit = a.amax(-1, keepdim=True).clamp(min=1e-30) / 256
            a = (a / unit).to(E4M3).float() * unit
        return product(equation, a, b)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch_reference, "product", rounding_weights)
        plain = attention(q, k, v, **options)[0].bfloat16()
    assert_accurate("out", out, exact, plain)
    # The tensor cores keep about 14 bits of an 8-bit dot product.
    torch.testing.assert_close(lse, exact_lse, atol=3e-3, rtol=1e-3)


def check(inputs, **options):
    options = with_tensors(options, len(inputs[0]), inputs[0].shape[2], inputs[0].device)
    out, lse, _ = flash_attn_func(*inputs, return_attn_probs=True, **options)
    assert_attended(out, lse, inputs, **options)


@pytest.mark.parametrize("queries", [3, 70])
def test_dense(device, queries):
    check(random_fp8(device, 2, queries, 90), causal=True)


@pytest.mark.parametrize("head_dim", [48, 64, 96, 128, 208, 256, 512])
@pytest.mark.parametrize("option", OPTIONS)
def test_options(cuda, option, head_dim):
    check(random_fp8(cuda, 2, 331, 707, head_dim=head_dim), **OPTIONS[option])


@pytest.mark.parametrize("head_dim", [64, 128, 256])
@pytest.mark.parametrize("queries", [63, 65, 129, 193])
def test_lengths_around_tile_edges(cuda, queries, head_dim):
    for keys in 1, *(edge + offset for edge in (96, 128, 160, 192, 256) for offset in (-1, 0, 1)):
        check(random_fp8(cuda, 3, queries, keys, head_dim=head_dim), causal=True)


@pytest.mark.parametrize("head_dim", [64, 128, 256])
def test_many_more_tiles_than_multiprocessors(cuda, head_dim):
    check(random_fp8(cuda, 23, 450, 700, 14, 7, head_dim), causal=True)


@pytest.mark.parametrize("head_dim", [64, 128, 256])
def test_logits_that_are_all_negative(cuda, head_dim):
    q, k, v = random_qkv(cuda, 2, 331, 707, head_dim=head_dim)
    q[:, ::2, :, -1], k[..., -1] = -16, 8
    check([x.to(E4M3) for x in (q, k, v)], softmax_scale=0.04)


def test_asking_for_the_log_sum_exp_leaves_the_output_alone(cuda):
    inputs = random_fp8(cuda, 2, 331, 707)
    assert flash_attn_func(*inputs).equal(flash_attn_func(*inputs, return_attn_probs=True)[0])


def test_narrower_values(cuda):
    check(random_fp8(cuda, 2, 331, 707, head_dim=192, value_dim=128), causal=True)


@pytest.mark.parametrize("head_dim", [64, 128, 256])
@pytest.mark.parametrize("paged", [False, True])
def test_packed_sequences_amid_nan_with_descales(device, paged, head_dim):
    q_lengths, k_lengths, room = [1, 140, 0, 70], [100, 140, 40, 211], 224
    q, k, v = random_qkv(device, 4, 140, room, head_dim=head_dim)
    for index, length in enumerate(k_lengths):
        k[index, length:] = v[index, length:] = torch.nan
    q, k, v = (x.to(E4M3) for x in (q, k, v))
    descales = {f"{x}_descale": 0.5 + torch.rand(4, 2, device=device) for x in "qkv"}
    table = int32(range(4 * room // 16), device).view(4, -1) if paged else None
    out, lse, _ = flash_attn_varlen_func(
        torch.cat([x[:length] for x, length in zip(q, q_lengths, strict=True)]),
        *(x.view(-1, 16, 2, head_dim) if paged else x.flatten(0, 1) for x in (k, v)),
        *(int32(bounds(x), device) for x in (q_lengths, [room] * 4)),
        140,
        room,
        causal=True,
        return_attn_probs=True,
        block_table=table,
        seqused_k=int32(k_lengths, device),
        **descales,
    )
    q, k, v = (
        x.float() * factor.repeat_interleave(x.shape[2] // 2, 1)[:, None, :, None]
        for x, factor in zip((q, k, v), descales.values(), strict=True)
    )
    for index, results in enumerate(
        zip(out.split(q_lengths), lse.split(q_lengths, 1), strict=True)
    ):
        inputs = q[index, : q_lengths[index]], *(x[index, : k_lengths[index]] for x in (k, v))
        assert_attended(*(x[None] for x in results), [x[None] for x in inputs], causal=True)


def test_a_long_sum_of_one_sign_loses_nothing(cuda):
    """The tensor cores' own sums would stop growing."""
    q, k, v = random_qkv(cuda, 1, 128, 100000, head_dim=128)
    check([x.to(E4M3) for x in (q, k, v + 3)])


def test_one_large_logit_does_not_erase_the_others(cuda):
    """Each other weight is 2^-20 of the first, and together they make a tenth of the result."""
    q, k, v = (x.zero_() for x in random_qkv(cuda, 1, 128, 2**17))
    q[..., 0], k[:, 0, :, 0], v[:, 1:] = 1, 14, 1
    out = flash_attn_func(*(x.to(E4M3) for x in (q, k, v)), softmax_scale=1.0)
    expected = attention(q.float(), k.float(), v.float(), softmax_scale=1.0)[0]
    torch.testing.assert_close(out.float(), expected, atol=0, rtol=0.01)


def test_pages_beyond_32_bit_offsets(cuda):
    if torch.cuda.mem_get_info()[0] < 6 << 30:
        pytest.skip("needs 6 GB of free device memory")
    q, k, v = random_qkv(cuda, 1, 100, 64, dtype=torch.bfloat16)
    pool = torch.empty(2**20 + 2, 2, 16, 2, 64, dtype=E4M3, device=cuda)
    for queries in q, q.to(E4M3):
        near, far = (
            flash_attn_with_kvcache(
                queries, *pool.unbind(1), k, v, cache_seqlens=0, block_table=int32([pages], cuda)
            )
            for pages in ([0, 1, 2, 3], [2**20 + 1, 2**19, 2**20, 2**18])
        )
        assert torch.equal(near, far)
    del pool
    torch.cuda.empty_cache()


def test_compile(device):
    inputs = random_fp8(device, 1, 70, 70)
    compiled = torch.compile(flash_attn_func, fullgraph=True, backend="aot_eager")
    assert torch.equal(compiled(*inputs), flash_attn_func(*inputs))


def test_8_bit_queries_need_keys_of_their_type():
    q, k, v = random_qkv("cpu", 1, 5, 5)
    with pytest.raises(ValueError, match="expected float8_e4m3fn"):
        flash_attn_func(q.to(E4M3), *(x.to(torch.float8_e5m2) for x in (k, v)))
    with pytest.raises(ValueError, match="float8_e4m3fn"):
        flash_attn_func(q.to(E4M3), k, v)
