"""Quantisation to 4-bit floats with block scales. docs/fp4.md defines the formats."""

from typing import NamedTuple

from flash_kernels._arrays import Array, check_array, empty, is_torch, with_dense_rows
from flash_kernels._extensions import extension

_BLOCK_SIZES = {"nvfp4": 16, "mxfp4": 32}
_DTYPES = "float16", "bfloat16", "float32"


class QuantizedFp4(NamedTuple):
    """A quantised matrix of (rows, columns)."""

    values: Array
    """(rows, columns / 2), uint8. An even column takes the low four bits."""
    scales: Array
    """uint8, one for each block, padded and tiled for Blackwell's matrix products."""
    amax: Array | None
    """(1,), float32: the largest magnitude. None for MXFP4."""
    format: str
    scale_rule: str


def quantize_fp4(
    x: Array,
    format: str = "nvfp4",
    scale_rule: str = "static_6",
    rht: bool = False,
    transpose: bool = False,
) -> QuantizedFp4:
    """Quantises a matrix in blocks along its rows. No gradients.

    Args:
        x: (rows, columns), float16 or bfloat16. The block size divides columns.
        format: "nvfp4", with blocks of 16, or "mxfp4", with blocks of 32.
        scale_rule: "static_6" or "static_4" maps a block's largest magnitude to 6 or to 4. For
            NVFP4, "mse", "mae" and "abs_max" take whichever of the two has the smaller error.
        rht: First applies a Hadamard transform with fixed signs to each 16 elements.
        transpose: Quantises the transpose of x, which is then (columns, rows).
    """
    check_array("x", x)
    if format not in _BLOCK_SIZES:
        raise ValueError(f'format is "{format}"; expected nvfp4 or mxfp4')
    if x.ndim != 2:
        raise ValueError(f"x has shape {tuple(x.shape)}; expected (rows, columns)")
    if is_torch(x) and x.requires_grad:
        x = x.detach()
    rows, columns = x.shape[::-1] if transpose else x.shape
    blocks = columns // _BLOCK_SIZES[format]
    result = QuantizedFp4(
        empty(x, (rows, columns // 2), "uint8"),
        empty(x, (rows + -rows % 128, blocks + -blocks % 4), "uint8"),
        empty(x, (1,), "float32") if format == "nvfp4" else None,
        format,
        scale_rule,
    )
    extension("_fp4").quantize(with_dense_rows(x), *result, bool(rht), bool(transpose))
    return result


def dequantize_fp4(quantized: QuantizedFp4, dtype: object = "float32") -> Array:
    """Returns the matrix that was rounded: after the transpose and the transform, if any.

    Args:
        quantized: What `quantize_fp4` returned.
        dtype: "float16", "bfloat16" or "float32", or the torch dtype of that name.
    """
    if not isinstance(quantized, QuantizedFp4):
        raise TypeError(f"quantized is a {type(quantized).__name__}; expected a QuantizedFp4")
    values = quantized.values
    check_array("values", values)
    name = str(dtype).removeprefix("torch.")
    if name not in _DTYPES:
        raise ValueError(f"dtype is {dtype}; expected {' or '.join(_DTYPES)}")
    if values.ndim != 2:
        raise ValueError(f"values has shape {tuple(values.shape)}; expected (rows, columns / 2)")
    out = empty(values, (values.shape[0], 2 * values.shape[1]), name)
    extension("_fp4").dequantize(out, *quantized)
    return out
