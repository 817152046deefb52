"""quantize_fp4 and dequantize_fp4 against the NumPy reference, on the host and on the GPU."""

import re

import fp4_reference as reference
import numpy as np
import pytest
from fp4_reference import BLOCK_SIZES, round_to, unpack_values, untile_scales

from flash_kernels import _fp4, dequantize_fp4, quantize_fp4

STATIC = [(format, rule) for format in BLOCK_SIZES for rule in ("static_6", "static_4")]
RULES = STATIC + [("nvfp4", rule) for rule in reference.ERRORS]


class Place:
    """Turns float32 NumPy arrays into inputs of one library, device and dtype."""

    def __init__(self, device, dtype):
        self.device, self.dtype = device, dtype

    def __call__(self, x, dtype=None):
        dtype = dtype or self.dtype
        if self.device == "numpy":
            return np.array(x, dtype)
        torch = pytest.importorskip("torch")
        return torch.tensor(np.array(x)).to(self.device, getattr(torch, dtype))

    def random(self, rows, columns, spread=6):
        """Normal numbers, with magnitudes that differ between rows and between columns."""
        generator = np.random.default_rng(rows + columns)
        sizes = [2 ** generator.uniform(-spread, 2, shape) for shape in ((rows, 1), columns)]
        return round_to(
            self.dtype, generator.standard_normal((rows, columns)) * sizes[0] * sizes[1]
        )


FLOAT16_PLACES = ["numpy-float16", pytest.param("cuda-float16", marks=pytest.mark.gpu)]
BFLOAT16_PLACES = [
    pytest.param("cpu-bfloat16", marks=pytest.mark.torch),
    pytest.param("cuda-bfloat16", marks=pytest.mark.gpu),
]


@pytest.fixture(params=FLOAT16_PLACES + BFLOAT16_PLACES)
def place(request):
    device, dtype = request.param.split("-")
    return Place(request.getfixturevalue("gpu") if device == "cuda" else device, dtype)


def fetch(x):
    return x if isinstance(x, np.ndarray) else x.cpu().numpy()


def check(place, x, format, rule, rht=False, transpose=False, placed=None):
    result = quantize_fp4(place(x) if placed is None else placed, format, rule, rht, transpose)
    x = reference.prepare(x, place.dtype, rht, transpose)
    expected = reference.quantize(x, format, rule)
    rows, blocks = expected[0].scales.shape

    codes = unpack_values(fetch(result.values), BLOCK_SIZES[format])
    scales = untile_scales(fetch(result.scales))
    assert not scales[rows:].any() and not scales[:, blocks:].any()
    matches = [(codes == e.codes).all(-1) & (scales[:rows, :blocks] == e.scales) for e in expected]
    wrong = np.argwhere(~(matches[0] | matches[1]))
    assert not wrong.size, f"{len(wrong)} blocks differ, the first at {wrong[0]}"
    if format == "nvfp4":
        assert fetch(result.amax).tolist() == [np.abs(x).max()]
    decoded = np.where(matches[0][..., None], expected[0].decoded, expected[1].decoded)
    np.testing.assert_allclose(
        fetch(dequantize_fp4(result)), decoded.reshape(x.shape), rtol=3e-7, atol=1e-44
    )


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("rht", [False, True])
@pytest.mark.parametrize(("format", "rule"), RULES)
def test_every_point(place, format, rule, rht, transpose):
    shape = (416, 264) if transpose else (264, 416)
    check(place, place.random(*shape), format, rule, rht, transpose)


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("rows", [1, 7, 127, 128, 129])
@pytest.mark.parametrize(("format", "columns"), [("nvfp4", 16), ("nvfp4", 144), ("mxfp4", 32)])
def test_any_row_count(place, format, columns, rows, transpose):
    shape = (columns, rows) if transpose else (rows, columns)
    check(place, place.random(*shape), format, "static_6", True, transpose)


@pytest.mark.parametrize("transpose", [False, True])
def test_a_view_amid_nan(place, transpose):
    x = place.random(64, 96)
    start = 3 if transpose else 8
    around = place(np.pad(x, [(1, 1), (start, 16 - start)], constant_values=np.nan))
    check(place, x, "nvfp4", "mse", False, transpose, around[1:-1, start : start + 96])


@pytest.mark.parametrize("format", BLOCK_SIZES)
def test_ties_go_to_the_even_code(place, format):
    ties = [0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, 6]
    rounded = [0, 1, 1, 2, 2, 4, 4, 6]
    x = np.zeros((2, 32))
    x[0, :16] = *ties, *np.negative(ties)
    x[1, 0] = 6 * 448  # Makes NVFP4's global scale 1.
    decoded = fetch(dequantize_fp4(quantize_fp4(place(x), format)))
    assert decoded[0, :16].tolist() == [*rounded, *np.negative(rounded)]


@pytest.mark.parametrize(("format", "rule"), STATIC)
def test_every_finite_input(place, format, rule):
    bits = np.arange(0x7C00 if place.dtype == "float16" else 0x7E80, dtype=np.uint32)
    x = (
        bits.astype(np.uint16).view(np.float16)
        if place.dtype == "float16"
        else (bits << 16).view(np.float32)
    )
    x = x.astype(np.float32)
    check(place, np.stack([x, -x]), format, rule)
    below_six = x[x <= 6][-4096:, None]
    check(place, np.hstack([below_six, np.full((4096, 31), 6, np.float32)]), format, rule)


@pytest.mark.parametrize("rht", [False, True])
@pytest.mark.parametrize(("format", "rule"), RULES)
def test_zero_blocks_and_underflowing_scales(place, format, rule, rht):
    x = round_to(place.dtype, place.random(40, 64) * 2.0 ** -np.arange(-8, 32)[:, None])
    x[1, :32] = 0
    check(place, x, format, rule, rht)


@pytest.mark.parametrize(("format", "rule"), RULES)
def test_a_zero_tensor(place, format, rule):
    result = quantize_fp4(place(np.zeros((3, 64))), format, rule, rht=True)
    for part in result.values, result.scales, dequantize_fp4(result):
        assert not fetch(part).any()


@pytest.mark.parametrize("place", BFLOAT16_PLACES, indirect=True)
@pytest.mark.parametrize("size", [1e-39, 1e-35, 1e37])
@pytest.mark.parametrize(("format", "rule"), RULES)
def test_the_ends_of_bfloat16_give_no_nan(place, format, rule, size):
    x = round_to("bfloat16", np.random.default_rng(0).standard_normal((9, 64)) * size)
    x[:, 3] = 0
    decoded = fetch(dequantize_fp4(quantize_fp4(place(x), format, rule)))
    assert not decoded[:, 3].any()
    np.testing.assert_allclose(decoded, x, atol=max(1.5 * size, 1e-38))


@pytest.mark.parametrize("poison", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(("format", "rule"), RULES)
def test_nan_and_infinity_decode_to_nan(place, format, rule, poison):
    """In their own block for MXFP4, and everywhere for NVFP4."""
    x = place.random(130, 64)
    x[129, 50] = poison
    result = quantize_fp4(place(x), format, rule)
    expected = np.full(x.shape, format == "nvfp4")
    expected[129, 32:] = True
    assert (np.isnan(fetch(dequantize_fp4(result))) == expected).all()
    if format == "nvfp4":
        np.testing.assert_equal(fetch(result.amax), [abs(poison)])


@pytest.mark.parametrize("format", BLOCK_SIZES)
def test_decoding_to_16_bits_rounds_the_float32_result(place, format):
    result = quantize_fp4(place(place.random(5, 8224)), format)
    expected = place(round_to(place.dtype, fetch(dequantize_fp4(result))))
    assert (dequantize_fp4(result, expected.dtype) == expected).all()


@pytest.mark.parametrize("shape", [(0, 32), (5, 0)])
def test_empty(place, shape):
    result = quantize_fp4(place(np.zeros(shape)))
    assert fetch(result.amax).tolist() == [0]
    assert dequantize_fp4(result).shape == shape


@pytest.mark.parametrize("transpose", [False, True])
def test_guard_values_round_the_results_stay_intact(place, transpose):
    x = place(place.random(*((96, 131) if transpose else (131, 96))))
    expected = quantize_fp4(x, transpose=transpose)
    buffers = [
        place(np.full((len(part) + 2, part.shape[1]), 0xA5), "uint8") for part in expected[:2]
    ]
    write = _fp4._library.kernelgen_run_quantize_fp4
    write(*expected[3:], False, transpose, x, *(each[1:-1] for each in buffers), expected.amax)
    for buffer, part in zip(buffers, expected[:2], strict=True):
        assert (buffer[1:-1] == part).all() and (buffer[[0, -1]] == 0xA5).all()


def test_graph_replay_with_changed_input(gpu):
    torch = pytest.importorskip("torch")
    x = torch.randn(300, 256, device=gpu).bfloat16()
    graph = torch.cuda.CUDAGraph()
    quantize_fp4(x)
    with torch.cuda.graph(graph):
        captured = quantize_fp4(x)
    x.copy_(torch.randn_like(x) / 8)
    graph.replay()
    assert all(map(torch.equal, captured[:3], quantize_fp4(x)[:3]))


@pytest.mark.parametrize("place", BFLOAT16_PLACES, indirect=True)
def test_torch_compiles_both_into_one_graph(place):
    torch = pytest.importorskip("torch")

    def rounded(x, format):
        return dequantize_fp4(quantize_fp4(x, format, transpose=True), torch.bfloat16)

    compiled = torch.compile(rounded, fullgraph=True, dynamic=True, backend="aot_eager")
    x = place(place.random(96, 131))
    for format in BLOCK_SIZES:
        assert torch.equal(compiled(x, format), rounded(x, format))


def half(*shape):
    return np.zeros(shape, np.float16)


def changed(**changes):
    return lambda: dequantize_fp4(quantize_fp4(half(4, 32))._replace(**changes))


BAD_VALUES = {
    "x has 24 columns; expected a multiple of 16 for nvfp4": lambda: quantize_fp4(half(4, 24)),
    "x has 48 columns; expected a multiple of 32": lambda: quantize_fp4(half(4, 48), "mxfp4"),
    "x has 4 rows to transpose; expected": lambda: quantize_fp4(half(4, 32), transpose=True),
    "x has shape (32,); expected (rows, columns)": lambda: quantize_fp4(half(32)),
    "x has dtype float32; expected float16 or bfloat16": lambda: quantize_fp4(
        np.zeros((4, 32), "f4")
    ),
    "x starts 2 bytes past a multiple of 16": lambda: quantize_fp4(half(4, 40)[:, 1:33]),
    'format is "fp4"; expected nvfp4 or mxfp4': lambda: quantize_fp4(half(4, 32), "fp4"),
    '"l2"; expected static_6, static_4, mse, mae or abs_max': lambda: quantize_fp4(
        half(4, 32), "nvfp4", "l2"
    ),
    '"mse"; expected static_6 or static_4 for mxfp4': lambda: quantize_fp4(
        half(4, 32), "mxfp4", "mse"
    ),
    "dtype is int8; expected float16, ": lambda: dequantize_fp4(quantize_fp4(half(4, 32)), "int8"),
    "amax is missing; nvfp4 has one": changed(amax=None),
    "scales has shape (4, 2); expected (padded rows=128, padded blocks=4)": changed(
        scales=np.zeros((4, 2), "u1")
    ),
    "values has strides (32, 1); it must be contiguous": changed(
        values=np.zeros((4, 32), "u1")[:, :16]
    ),
}


@pytest.mark.parametrize("message", BAD_VALUES)
def test_bad_value(message):
    with pytest.raises(ValueError, match=re.escape(message)):
        BAD_VALUES[message]()


@pytest.mark.torch
@pytest.mark.parametrize("format", BLOCK_SIZES)
def test_flushing_subnormal_numbers_changes_nothing(format):
    torch = pytest.importorskip("torch")
    x = torch.tensor([0.5, 6, -0.5, 1] * 8).half()[None]
    assert torch.set_flush_denormal(True)
    try:
        decoded = dequantize_fp4(quantize_fp4(x, format), torch.float16)
    finally:
        torch.set_flush_denormal(False)
    assert torch.equal(decoded, x)
