"""Values of another width than the keys, head_dim 512, and latent keys of 576."""

import pytest
from paged_checks import PagedCache
from torch_checks import OPTIONS, check_dense, check_kvcache, check_varlen
from torch_reference import DTYPES, random_qkv, torch

from flash_kernels import flash_attn_func, flash_attn_with_kvcache

# Hopper has no backward pass above 256.
pytestmark = pytest.mark.hopper_may_decline

MIXED = [1, 140, 0, 3, 70], [300, 140, 40, 0, 211]
WIDTHS = [(192, 128), (24, 64), (512, 512), (320, 272), (160, 72), (256, 64), (64, 512)]


def shape_of(widths, **rest):
    return {"head_dim": widths[0], "value_dim": widths[1], **rest}


each_width = pytest.mark.parametrize(
    "widths",
    [pytest.param(x, marks=[pytest.mark.slow] if i > 2 else []) for i, x in enumerate(WIDTHS)],
    ids=str,
)


@each_width
def test_each_function(device, widths):
    shape = shape_of(widths, heads=2, kv_heads=1)
    check_dense(*random_qkv(device, 1, 150, 70, **shape))
    check_varlen(device, *MIXED, shape, causal=True)
    check_kvcache(device, 3, [300, 0, 64], new=3, num_splits=3, shape=shape)
    PagedCache(device, MIXED[1], **shape).check_packed(*MIXED, causal=True)
    PagedCache(device, [300, 9], 2, **shape).check_padded(2, [300, 9], 2, num_splits=2)


@pytest.mark.parametrize("option", ["plain", "causal", "all"])
@pytest.mark.parametrize("widths", [(192, 128), (512, 512)], ids=str)
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_point(cuda, dtype, widths, option):
    shape = shape_of(widths, dtype=dtype)
    check_dense(*random_qkv(cuda, 3, 715, 807, **shape), **OPTIONS[option])
    check_kvcache(cuda, 9, [3000, 0, 64], shape=shape, **OPTIONS[option])
    for kv in None, "e4m3", "e5m2":
        PagedCache(cuda, MIXED[1], kv=kv, **shape).check_packed(*MIXED, **OPTIONS[option])


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_small_backward_tiles_of_512(gpu, monkeypatch, dtype, deterministic):
    monkeypatch.setenv("FLASH_KERNELS_PORTABLE_TILES", "1")
    inputs = random_qkv(gpu, 2, 301, 333, head_dim=512, dtype=dtype)
    check_dense(*inputs, deterministic=deterministic, causal=True)


@pytest.mark.parametrize("widths", [(192, 128), (512, 512)], ids=str)
@pytest.mark.parametrize("queries", [1, 16, 17, 33, 65, 127, 129])
def test_lengths_around_tile_edges(cuda, queries, widths):
    for keys in 1, 15, 16, 17, 31, 33, 95, 97, 127, 128, 129:
        check_dense(*random_qkv(cuda, 2, queries, keys, **shape_of(widths)), causal=True)


def latent(heads, **rest):
    return {"head_dim": 576, "heads": heads, "kv_heads": 1, **rest}


def test_latent_keys(device):
    check_kvcache(device, 2, [70, 0], new=2, shape=latent(3), causal=True)
    PagedCache(device, [70, 9], 1, **latent(3)).check_padded(1, [70, 9], 1)


@pytest.mark.parametrize("num_splits", [0, 1, 3])
@pytest.mark.parametrize("option", ["plain", "all"])
@pytest.mark.parametrize(("queries", "heads"), [(1, 16), (1, 128), (2, 128), (5, 21)])
@pytest.mark.parametrize("dtype", DTYPES)
def test_latent_decoding(cuda, dtype, queries, heads, option, num_splits):
    lengths, shape = [2500, 0, 1, 63, 64, 65, 127, 128, 129, 700], latent(heads, dtype=dtype)
    options = OPTIONS[option] | {"num_splits": num_splits}
    check_kvcache(cuda, queries, lengths, new=queries, shape=shape, **options)
    PagedCache(cuda, lengths, queries, 64, **shape).check_padded(
        queries, lengths, queries, **options
    )


@pytest.mark.parametrize("kv", [None, "e4m3", "e5m2"])
@pytest.mark.parametrize("page_size", [1, 8, 16, 96, 256])
@pytest.mark.parametrize("dtype", DTYPES)
def test_latent_pages(cuda, dtype, page_size, kv):
    shape = latent(8, dtype=dtype) | {"kv_heads": 2}
    PagedCache(cuda, MIXED[1], page_size=page_size, kv=kv, **shape).check_packed(
        *MIXED, causal=True
    )


def test_latent_keys_are_appended_without_values(device):
    q, k, v = random_qkv(device, 1, 1, 9, **latent(2))
    cache = k.clone()
    cache[:, -1] = torch.nan
    out = flash_attn_with_kvcache(q, cache, cache[..., :512], k[:, -1:], cache_seqlens=8)
    assert torch.equal(cache, k) and torch.equal(out, flash_attn_func(q, k, v))
