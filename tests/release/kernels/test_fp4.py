"""The released FP4 functions and the bytes that they write, on NumPy arrays."""

import numpy as np
import pytest

from flash_kernels import QuantizedFp4, dequantize_fp4, quantize_fp4

# Every code in order, twice, and the bytes that hold them.
NUMBERS = np.float16([0, 0.5, 1, 1.5, 2, 3, 4, 6])
ROW = np.tile(np.concatenate([NUMBERS, -NUMBERS]), 2)
CODES = [0x10, 0x32, 0x54, 0x76, 0x98, 0xBA, 0xDC, 0xFE] * 2


def test_nvfp4_is_the_default():
    x = np.stack([ROW, ROW / 2])
    quantized = quantize_fp4(x)
    assert isinstance(quantized, QuantizedFp4)
    values, scales, amax, format, scale_rule = quantized
    assert (format, scale_rule) == (quantized.format, quantized.scale_rule) == ("nvfp4", "static_6")
    assert values is quantized.values and scales is quantized.scales and amax is quantized.amax
    assert (values.dtype, values.tolist()) == (np.uint8, [CODES, CODES])
    assert (amax.dtype, amax.tolist()) == (np.float32, [6])
    expected = np.zeros(512, np.uint8)
    expected[[0, 1, 16, 17]] = 0x7E, 0x7E, 0x76, 0x76  # 448 and 224.
    assert scales.shape == (128, 4) and (scales.ravel() == expected).all()
    rounded = dequantize_fp4(quantized)
    assert rounded.dtype == np.float32
    np.testing.assert_allclose(rounded, x, rtol=1e-6)


def test_mxfp4():
    quantized = quantize_fp4(x=ROW[None] * 4, format="mxfp4")
    assert quantized.amax is None and quantized.values.tolist() == [CODES]
    assert quantized.scales[0, 0] == 127 + 2
    rebuilt = QuantizedFp4(quantized.values, quantized.scales, None, "mxfp4", "static_6")
    rounded = dequantize_fp4(quantized=rebuilt, dtype="float16")
    assert rounded.dtype == np.float16 and (rounded == ROW * 4).all()


@pytest.mark.parametrize(
    ("format", "rule", "first_byte"),
    [
        ("nvfp4", "static_6", 0x67),
        ("nvfp4", "static_4", 0x56),
        ("nvfp4", "mse", 0x56),
        ("nvfp4", "mae", 0x56),
        ("nvfp4", "abs_max", 0x56),
        ("mxfp4", "static_6", 0x56),
        ("mxfp4", "static_4", 0x56),
    ],
)
def test_scale_rules(format, rule, first_byte):
    """4 and 3 are exact if the block's largest maps to 4, and become 6 and 4 if it maps to 6."""
    quantized = quantize_fp4(np.tile(np.float16([[4, 3]]), 16), format, scale_rule=rule)
    assert (quantized.scale_rule, quantized.values[0, 0]) == (rule, first_byte)


def test_the_transform_and_the_transpose():
    signs = np.float16([1, 1, 1, -1, 1, -1, -1, -1, -1, -1, -1, 1, -1, 1, -1, -1])
    expected = np.float32([[4] + [0] * 15])
    for quantized in [
        quantize_fp4(signs[None], rht=True),
        quantize_fp4(signs[:, None].copy(), "nvfp4", "static_6", True, True),
        quantize_fp4(expected.T.astype(np.float16), transpose=True),
    ]:
        np.testing.assert_allclose(dequantize_fp4(quantized), expected, rtol=1e-6)


def test_a_bad_argument_is_a_value_error():
    with pytest.raises(ValueError, match="format"):
        quantize_fp4(ROW[None], "fp4")
