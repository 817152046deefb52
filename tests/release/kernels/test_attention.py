"""The released attention functions, on NumPy arrays."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from expected import assert_close, packed, padded

import flash_kernels
from flash_kernels import flash_attn_func, flash_attn_varlen_func, flash_attn_with_kvcache

SLOPES = np.float32([0.5, 0.25, 0.125, 1])
OPTIONS = [
    {},
    {"softmax_scale": -0.3},
    {"softmax_scale": 0.0},
    {"causal": True},
    {"window_size": (2, 1)},
    {"softcap": 0.7},
    {"alibi_slopes": SLOPES},
    dict(softmax_scale=0.4, causal=True, window_size=(3, -1), softcap=1.5, alibi_slopes=SLOPES),
]
each_option = pytest.mark.parametrize("options", OPTIONS, ids=lambda options: "+".join(options))

Q_BOUNDS, K_BOUNDS = np.int32([0, 2, 5]), np.int32([0, 3, 7])
TABLE = np.int32([[4, 1], [0, 3]])


def random(*shape):
    return np.random.default_rng(shape).standard_normal((*shape, 16)).astype(np.float16)


def assert_results(actual, expected):
    assert (actual[0].dtype, actual[1].dtype) == (np.float16, np.float32)
    assert_close(actual[0], expected[0])
    assert_close(actual[1], expected[1])


def gather(pages, lengths):
    return [pages[row].reshape(-1, 2, 16)[:n] for row, n in zip(TABLE, lengths, strict=True)]


@each_option
def test_padded_batches(options):
    q, kv = random(2, 5, 4), random(2, 7, 2, 2)
    k, v = kv[:, :, 0], kv[:, :, 1]
    expected = padded(q, k, v, **options)
    assert_close(flash_attn_func(q, k, v, **options), expected[0])
    rest = {"dropout_p": 0.0, "deterministic": True, "return_attn_probs": True, **options}
    results = flash_attn_func(q=q, k=k, v=v, **rest)
    assert len(results) == 3
    assert_results(results, expected)
    assert_results(flash_kernels.flash_attn_kvpacked_func(q=q, kv=kv, **rest), expected)

    qkv = random(2, 5, 3, 4)
    expected = padded(*np.moveaxis(qkv, 2, 0), **options)
    assert_results(flash_kernels.flash_attn_qkvpacked_func(qkv=qkv, **rest), expected)


@each_option
def test_packed_sequences(options):
    q, kv = random(5, 4), random(7, 2, 2)
    k, v, packing = kv[:, 0], kv[:, 1], (Q_BOUNDS, K_BOUNDS, 3, 4)
    expected = packed(q, k, v, Q_BOUNDS, K_BOUNDS, **options)
    assert_close(flash_attn_varlen_func(q, k, v, *packing, **options), expected[0])
    rest = {"dropout_p": 0.0, "deterministic": True, "return_attn_probs": True, **options}
    assert_results(flash_attn_varlen_func(q, k, v, *packing, **rest), expected)
    assert_results(flash_kernels.flash_attn_varlen_kvpacked_func(q, kv, *packing, **rest), expected)

    qkv = random(5, 3, 4)
    results = flash_kernels.flash_attn_varlen_qkvpacked_func(qkv, Q_BOUNDS, 3, **rest)
    assert_results(results, packed(*np.moveaxis(qkv, 1, 0), Q_BOUNDS, Q_BOUNDS, **options))


def test_options_by_position():
    q, (k, v), options = random(2, 5, 4), random(2, 2, 7, 2), OPTIONS[-1]
    scale, causal, window, softcap, slopes = options.values()
    shared = 0.0, scale, causal, window, softcap, slopes, False, True
    assert_results(flash_attn_func(q, k, v, *shared), padded(q, k, v, **options))
    results = flash_attn_varlen_func(q[0], k[0], v[0], Q_BOUNDS, K_BOUNDS, 3, 4, *shared, None)
    assert_results(results, packed(q[0], k[0], v[0], Q_BOUNDS, K_BOUNDS, **options))
    cache = None, None, None, None, 6, None, None, None
    results = flash_attn_with_kvcache(
        q, k, v, *cache, scale, causal, window, softcap, False, slopes, 2, True
    )
    assert_results(results, padded(q, k[:, :6], v[:, :6], **options))


def test_slopes_for_each_sequence():
    q, (k, v), slopes = random(2, 5, 4), random(2, 2, 7, 2), np.stack([SLOPES, SLOPES[::-1]])
    out = flash_attn_func(q, k, v, alibi_slopes=slopes)
    assert_close(out[1:], padded(q[1:], k[1:], v[1:], alibi_slopes=slopes[1])[0])


def test_a_query_without_keys():
    out, lse, _ = flash_attn_func(
        random(1, 3, 2), *random(2, 1, 1, 2), causal=True, return_attn_probs=True
    )
    assert not out[0, :2].any() and (lse[0, :, :2] == -np.inf).all()


@pytest.mark.parametrize("head_dim", [8, 32, 40, 64, 96, 128, 160, 192, 224, 256])
def test_head_dims(head_dim):
    q, k, v = np.random.default_rng(0).standard_normal((3, 1, 4, 2, head_dim)).astype(np.float16)
    expected = padded(q, k, v)[0]
    assert_close(flash_attn_func(q, k, v), expected)
    assert_close(flash_attn_with_kvcache(q, k, v, block_table=np.int32([[0]])), expected)


@each_option
def test_kv_cache(options):
    q, (k, v), (k_cache, v_cache) = random(2, 2, 4), random(2, 2, 2, 2), random(2, 3, 9, 2)
    lengths = np.int32([4, 6])
    results = flash_attn_with_kvcache(
        q=q,
        k_cache=k_cache,
        v_cache=v_cache,
        k=k,
        v=v,
        cache_seqlens=lengths,
        cache_batch_idx=np.int32([2, 0]),
        cache_leftpad=np.int32([1, 3]),
        num_splits=3,
        return_softmax_lse=True,
        **options,
    )
    assert len(results) == 2 and lengths.tolist() == [4, 6]
    assert (k_cache[2, 4:6] == k[0]).all() and (v_cache[0, 6:8] == v[1]).all()
    used = [[cache[2, 1:6], cache[0, 3:8]] for cache in (k_cache, v_cache)]
    assert_results(results, padded(q, *used, **options))


def test_a_cache_is_full_by_default():
    q, (k, v) = random(2, 1, 4), random(2, 2, 9, 2)
    assert_close(flash_attn_with_kvcache(q, k, v), padded(q, k, v)[0])


@each_option
def test_paged_cache(options):
    q, (k, v), (k_pages, v_pages) = random(2, 2, 4), random(2, 2, 2, 2), random(2, 5, 4, 2)
    cache = {"cache_seqlens": np.int32([3, 5]), "block_table": TABLE, "num_splits": 2}
    results = flash_attn_with_kvcache(
        q, k_pages, v_pages, k, v, return_softmax_lse=True, **cache, **options
    )
    keys, values = gather(k_pages, [5, 7]), gather(v_pages, [5, 7])
    assert (keys[0][3:] == k[0]).all() and (values[1][5:] == v[1]).all()
    assert_results(results, padded(q, keys, values, **options))


@each_option
def test_packed_queries_on_a_paged_cache(options):
    q, pages, bounds = random(5, 4), random(2, 5, 4, 2), np.int32([0, 5, 12])
    results = flash_attn_varlen_func(
        q, *pages, Q_BOUNDS, bounds, 3, 7, return_attn_probs=True, block_table=TABLE, **options
    )
    k, v = (np.concatenate(gather(each, [5, 7])) for each in pages)
    assert_results(results, packed(q, k, v, Q_BOUNDS, bounds, **options))


def test_the_classes_of_errors():
    q = random(1, 3, 2)
    with pytest.raises(ValueError, match="softcap"):
        flash_attn_func(q, q, q, softcap=-1.0)
    with pytest.raises(ValueError, match="num_splits"):
        flash_attn_with_kvcache(q, q, q, num_splits=-1)
    with pytest.raises(TypeError, match="k is a list"):
        flash_attn_func(q, [], q)
    with pytest.raises(TypeError):
        flash_attn_func(q, q, q, softcap="none")


RECORDED = """\
import flash_kernels, numpy
x = numpy.ones((1, 1, 1, 48), "float16")
flash_kernels.flash_attn_func(x, x, x)
flash_kernels.flash_attn_with_kvcache(x, x, x, block_table=numpy.int32([[0]]))
flash_kernels.dequantize_fp4(flash_kernels.quantize_fp4(x[0, 0]))
"""


def test_calls_leave_usage_records(tmp_path):
    usage = tmp_path / "usage.jsonl"
    environment = os.environ | {"KERNELGEN_USAGE_FILE": str(usage)}
    subprocess.run([sys.executable, "-c", RECORDED], env=environment, check=True)
    records = {each["library"]: each for each in map(json.loads, usage.read_text().splitlines())}
    for library, params in {
        "attention:host": {"dtype": "fp16", "head_dim": 64},
        "paged:host": {"dtype": "fp16", "head_dim": 64, "kv_dtype": "fp16"},
        "fp4:host_quantize": {"dtype": "fp16", "format": "nvfp4"},
        "fp4:host_dequantize": {"dtype": "fp32", "format": "nvfp4"},
    }.items():
        record = records[f"@rules_kernelgen//csrc/{library}"]
        assert record["hit"] and record["params"].items() >= params.items()
