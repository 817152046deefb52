"""flash_attn_func against plain PyTorch: output, log-sum-exp and gradients."""

import pytest
from torch_checks import OPTIONS, check_dense
from torch_reference import (
    DTYPES,
    HEAD_DIMS,
    attention,
    gradients,
    random_qkv,
    slow_above_64,
    torch,
)

import flash_kernels
from flash_kernels import flash_attn_func


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("head_dim", HEAD_DIMS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_point(cuda, dtype, head_dim, causal):
    check_dense(*random_qkv(cuda, 2, 515, 707, 6, 6, head_dim, dtype), causal=causal)


@pytest.mark.parametrize("option", ["plain", "all"])
@pytest.mark.parametrize("head_dim", HEAD_DIMS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_tiles_for_cards_with_99_kb(gpu, monkeypatch, dtype, head_dim, option):
    monkeypatch.setenv("FLASH_KERNELS_BACKEND", "portable")
    monkeypatch.setenv("FLASH_KERNELS_PORTABLE_TILES", "1")
    kv_heads = 4 if option == "plain" else 2
    check_dense(*random_qkv(gpu, 2, 301, 333, 4, kv_heads, head_dim, dtype), **OPTIONS[option])


@pytest.mark.parametrize("head_dim", [d for d in range(8, 257, 8) if d % 32])
def test_head_dim_rounds_up(device, head_dim):
    check_dense(*random_qkv(device, 1, 130, 150, 2, 2, head_dim), causal=True)


@pytest.mark.parametrize("head_dim", slow_above_64([64, 128, 256]))
@pytest.mark.parametrize("lengths", [(200, 331), (331, 200), (9, 300)], ids=str)
@pytest.mark.parametrize("option", OPTIONS)
def test_options(device, option, lengths, head_dim):
    check_dense(*random_qkv(device, 2, *lengths, head_dim=head_dim), **OPTIONS[option])


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("head_dim", [64, 128, 256])
@pytest.mark.parametrize("queries", [1, 15, 16, 17, 63, 64, 65, 127, 128, 129, 193, 257])
def test_lengths_around_tile_edges(cuda, queries, head_dim, causal):
    for keys in [
        1,
        *(edge + offset for edge in (48, 64, 80, 96, 128, 256) for offset in (-1, 0, 1)),
    ]:
        check_dense(*random_qkv(cuda, 3, queries, keys, 4, 4, head_dim), causal=causal)


@pytest.mark.parametrize("lengths", [(300, 7), (513, 130), (20, 3)], ids=str)
def test_more_queries_than_keys_under_causal(device, lengths):
    check_dense(*random_qkv(device, 2, *lengths), causal=True)


@pytest.mark.parametrize("window", [(0, 0), (1, 0), (0, 1), (2**40, 2**31), (299, 299)], ids=str)
def test_extreme_windows(device, window):
    check_dense(*random_qkv(device, 2, 300, 300), window_size=window)


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize(
    ("batch", "heads", "kv_heads"), [(1, 8, 1), (2, 15, 5), (40, 12, 2), (130, 16, 8)]
)
def test_grouped_query_heads(cuda, batch, heads, kv_heads, deterministic):
    """The larger batches make one backward block take several heads, and then a whole group."""
    inputs = random_qkv(cuda, batch, 260, 390, heads, kv_heads, 128, torch.bfloat16)
    check_dense(*inputs, deterministic=deterministic, **OPTIONS["all"])


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("head_dim", [128, 160, 256])
def test_long_causal_sequences_share_their_groups(cuda, head_dim, deterministic):
    inputs = random_qkv(cuda, 12, 1030, 1030, 16, 4, head_dim, torch.bfloat16)
    check_dense(*inputs, deterministic=deterministic, causal=True)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("lengths", [(4099, 4099), (100, 20000), (1, 50000)], ids=str)
def test_long_sequences(cuda, lengths, causal):
    check_dense(*random_qkv(cuda, 1, *lengths, 6, 3, 128, torch.bfloat16), causal=causal)


@pytest.mark.parametrize(
    "sizes", [(0, 5, 5), (2, 0, 5), (2, 5, 0), (2, 200, 0), (2, 0, 0)], ids=str
)
@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.hopper_may_decline
def test_empty(device, sizes, deterministic):
    check_dense(*random_qkv(device, *sizes), deterministic=deterministic)


@pytest.mark.parametrize("head_dim", [64, 96, 128, 160, 256])
@pytest.mark.parametrize("kv_heads", [1, 4])
@pytest.mark.parametrize("causal", [False, True])
def test_deterministic_gradients_are_bit_identical(cuda, causal, kv_heads, head_dim):
    inputs = random_qkv(cuda, 2, 2500, 2500, 4, kv_heads, head_dim)
    check_dense(*inputs, deterministic=True, causal=causal)
    dout = torch.randn_like(inputs[0])

    def run(*qkv):
        return [flash_attn_func(*qkv, causal=causal, deterministic=True)]

    first = gradients(run, inputs, dout)
    for _ in range(10):
        assert all(map(torch.equal, gradients(run, inputs, dout), first))


@pytest.mark.parametrize("head_dim", [64, 72, 80])
@pytest.mark.parametrize("length", [197, 256, 257, 400, 480, 577, 729])
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_lengths_of_vision_models(cuda, dtype, length, head_dim):
    """The tuning table has tiles of their own for these."""
    check_dense(*random_qkv(cuda, 9, length, length, 16, 16, head_dim, dtype))


def test_gradient_through_the_log_sum_exp(device):
    inputs = random_qkv(device, 2, 70, 90)
    dlse = torch.randn(2, 4, 70, device=device)
    ours = gradients(lambda *qkv: flash_attn_func(*qkv, return_attn_probs=True)[1:], inputs, dlse)
    exact = gradients(
        lambda *qk: attention(*qk, inputs[2].float())[1:], [x.float() for x in inputs[:2]], dlse
    )
    torch.testing.assert_close([x.float() for x in ours[:2]], list(exact), atol=2e-3, rtol=2e-3)
    assert not ours[2].any()


@pytest.mark.parametrize("stacked", ["qkv", "kv"])
def test_packed_wrappers(device, stacked):
    inputs = random_qkv(device, 2, 80, 80, kv_heads=4)
    options = {"causal": True, "softcap": 3.0, "deterministic": True}

    def packed(q, k, v):
        if stacked == "qkv":
            return [flash_kernels.flash_attn_qkvpacked_func(torch.stack([q, k, v], 2), **options)]
        return [flash_kernels.flash_attn_kvpacked_func(q, torch.stack([k, v], 2), **options)]

    def separate(*qkv):
        return [flash_attn_func(*qkv, **options)]

    dout = torch.randn_like(inputs[0])
    assert torch.equal(packed(*inputs)[0], separate(*inputs)[0])
    assert all(map(torch.equal, gradients(packed, inputs, dout), gradients(separate, inputs, dout)))
