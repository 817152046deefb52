"""The names, order and defaults of the released parameters. Later ones need a default."""

import inspect

import pytest

import flash_kernels

REQUIRED = inspect.Parameter.empty


def required(*names):
    return dict.fromkeys(names, REQUIRED)


SCORES = {"softmax_scale": None, "causal": False, "window_size": (-1, -1), "softcap": 0.0}
SHARED = {
    "dropout_p": 0.0,
    **SCORES,
    "alibi_slopes": None,
    "deterministic": False,
    "return_attn_probs": False,
}
PACKING = required("cu_seqlens_q", "cu_seqlens_k", "max_seqlen_q", "max_seqlen_k")

POSITIONAL = {
    "flash_attn_func": required("q", "k", "v") | SHARED,
    "flash_attn_qkvpacked_func": required("qkv") | SHARED,
    "flash_attn_kvpacked_func": required("q", "kv") | SHARED,
    "flash_attn_varlen_func": required("q", "k", "v") | PACKING | SHARED | {"block_table": None},
    "flash_attn_varlen_qkvpacked_func": required("qkv", "cu_seqlens", "max_seqlen") | SHARED,
    "flash_attn_varlen_kvpacked_func": required("q", "kv") | PACKING | SHARED,
    "flash_attn_with_kvcache": {
        **required("q", "k_cache", "v_cache"),
        **dict.fromkeys(["k", "v", "rotary_cos", "rotary_sin"]),
        **dict.fromkeys(["cache_seqlens", "cache_batch_idx", "cache_leftpad", "block_table"]),
        **SCORES,
        "rotary_interleaved": True,
        "alibi_slopes": None,
        "num_splits": 0,
        "return_softmax_lse": False,
    },
    "quantize_fp4": {
        "x": REQUIRED,
        "format": "nvfp4",
        "scale_rule": "static_6",
        "rht": False,
        "transpose": False,
    },
    "dequantize_fp4": {"quantized": REQUIRED, "dtype": "float32"},
    "QuantizedFp4": required("values", "scales", "amax", "format", "scale_rule"),
}


@pytest.mark.parametrize("name", POSITIONAL)
def test_positional_parameters(name):
    assert name in flash_kernels.__all__
    parameters = list(inspect.signature(getattr(flash_kernels, name)).parameters.values())
    released, later = parameters[: len(POSITIONAL[name])], parameters[len(POSITIONAL[name]) :]
    assert [(each.name, each.default) for each in released] == list(POSITIONAL[name].items())
    assert {each.kind for each in released} == {inspect.Parameter.POSITIONAL_OR_KEYWORD}
    assert [each.name for each in later if each.default is REQUIRED] == []


@pytest.mark.parametrize("name", ["flash_attn_varlen_func", "flash_attn_with_kvcache"])
def test_descales(name):
    parameters = inspect.signature(getattr(flash_kernels, name)).parameters
    assert (parameters["k_descale"].default, parameters["v_descale"].default) == (None, None)
