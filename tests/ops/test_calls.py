"""What an op does in every framework."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def test_every_built_point(place):
    ops = place.ops
    points = ops.built_points(ops.rms_norm)
    assert {(each["dtype"], each["width"]) for each in points} == {
        ("fp32", 8),
        ("fp32", 16),
        ("fp64", 8),
    }
    for point in points:
        dtype, width = ops.dtype_name(point["dtype"]), point["width"]
        x, weight = place.random(70, width, dtype=dtype), place.random(width, dtype=dtype)
        out, _ = ops.rms_norm(x, weight=weight, eps=0.5)
        assert type(out) is type(x) and out.dtype == x.dtype
        exact = place.fetch(x).astype("float64")
        expected = exact / np.sqrt((exact**2).mean(-1, keepdims=True) + 0.5) * place.fetch(weight)
        assert_allclose(place.fetch(out), expected, rtol=1e-5)


@pytest.mark.parametrize("batch", [(), (0,), (2, 3), (2, 0, 3)])
def test_leading_dimensions(place, batch):
    x, weight = place.random(*batch, 8), place.random(8)
    out, rstd = place.ops.rms_norm(x, weight, offset=place(np.array(2, "float32")))
    assert (out.shape, rstd.shape) == ((*batch, 8), batch)
    flat, _ = place.ops.rms_norm(x.reshape(-1, 8), weight)
    assert_allclose(place.fetch(out).reshape(-1, 8), place.fetch(flat) + 2, atol=1e-6)


def test_optional_arguments_a_workspace_and_zeroed_results(place):
    x, bias = place.random(3, 5), place.random(5)
    for _ in range(2):  # The second call may get the first one's memory.
        out, sums, *_ = place.ops.mirror(x, bias, sign="the minus sign", limit=0.25)
        expected = np.minimum(place.fetch(bias) - place.fetch(x), 0.25)[:, ::-1]
        assert_array_equal(place.fetch(out), expected)
        pairs = np.add.reduceat(expected.sum(0), [0, 2, 4])
        assert_allclose(place.fetch(sums), pairs, atol=1e-5)
        del out, sums
    assert_array_equal(place.fetch(place.ops.mirror(x)[0]), place.fetch(x)[:, ::-1])
    assert place.fetch(place.ops.mirror(x[:0])[1]).tolist() == [0, 0, 0]


def test_subnormal_numbers_are_kept(place):
    x, bias = place(np.float32([[1e-40]])), place(np.float32([1e-40]))
    assert place.fetch(place.ops.mirror(x, bias)[0]).item() == pytest.approx(2e-40, 1e-3, 0)


def test_a_mutable_tensor(place):
    counts = place(np.int32([1, 2]))
    results = place.ops.mirror(place.random(3, 2), counts=counts)
    if place.framework == "jax":
        assert place.fetch(counts).tolist() == [1, 2]
        counts = results[2]
    assert place.fetch(counts).tolist() == [4, 5]


def test_a_stride_that_the_call_passes_is_free(place):
    x = place.random(2, 3, 9)
    for view in x[..., 2:7], x[:1, :1, 1:], x[:, 1, :4], x[:, :1, :4]:
        assert_array_equal(place.fetch(place.ops.mirror(view)[0]), place.fetch(view)[..., ::-1])


def test_a_chain_and_the_axes_of_its_point(place):
    for width, expected in (4, [103, 107]), (8, [207, 215]):
        x = place(np.arange(2 * width, dtype="int32").reshape(2, width))
        assert place.fetch(place.ops.mark(x)).tolist() == expected


def test_misses(place):
    ops = place.ops
    with pytest.raises(ops.MissingKernel, match="has no kernel for dtype=fp32 width=9") as caught:
        ops.rms_norm(place.random(2, 9), place.random(9))
    assert isinstance(caught.value, RuntimeError) and caught.type is not RuntimeError
    with pytest.raises(ops.MissingKernel, match="mode=other"):
        ops.mirror(place.random(2, 9), sign="other")
    # The point for 8 would read past the rows.
    with pytest.raises(ops.MissingKernel, match=r"width=6\. The one for 8 cannot serve"):
        ops.mark(place(np.zeros((2, 6), "int32")))


BAD_VALUES = {
    "weight has shape (16,); expected (width=8)": lambda p: p.ops.rms_norm(
        p.random(2, 8), p.random(16)
    ),
    "x has shape (); expected (*rows, width)": lambda p: p.ops.rms_norm(
        p(np.array(1, "float32")), p.random(8)
    ),
    "x has shape (4,); expected (rows, width)": lambda p: p.ops.mark(p(np.zeros(4, "int32"))),
    "x has shape (3, 2, 8); expected (*rows=(2, 3), width=8)": lambda p: p.ops.rms_norm_backward(
        p.random(2, 3, 8), p.random(3, 2, 8), p.random(8), p.random(2, 3)
    ),
    "x has dtype float16; expected float32 or float64": lambda p: p.ops.rms_norm(
        p.random(2, 8, dtype="float16"), p.random(8, dtype="float16")
    ),
    "weight has dtype float64; expected float32, as x is": lambda p: p.ops.rms_norm(
        p.random(2, 8), p.random(8, dtype="float64")
    ),
    "counts has dtype float32; expected int32": lambda p: p.ops.mirror(
        p.random(2, 8), None, p.random(8)
    ),
    "n is 65, bias is a tensor; expected n <= 64 or bias is None": lambda p: p.ops.mirror(
        p.random(2, 65), p.random(65)
    ),
}

BAD_TYPES = {
    "x is a list; expected a torch tensor, a JAX array or a NumPy array": lambda p: p.ops.rms_norm(
        [1], p.random(8)
    ),
    "weight is None; expected a ": lambda p: p.ops.rms_norm(p.random(2, 8), None),
    "eps is a str; expected a float": lambda p: p.ops.rms_norm(p.random(2, 8), p.random(8), "1"),
}

# JAX has only dense arrays.
BAD_LAYOUTS = {
    "x has strides (16, 1); it must be contiguous": lambda p: p.ops.rms_norm(
        p.random(2, 16)[:, :8], p.random(8)
    ),
    "x has strides (8, 2); that of dimension 1 must be 1": lambda p: p.ops.mirror(
        p.random(2, 8)[:, ::2]
    ),
    "x has strides (24, 8, 1); that of dimension 0 must be 16": lambda p: p.ops.mirror(
        p.random(2, 3, 8)[:, :2]
    ),
    "x starts 4 bytes past a multiple of 16": lambda p: p.ops.mark(
        p(np.zeros(9, "int32"))[1:].reshape(2, 4)
    ),
}


def test_bad_arguments(place):
    values = BAD_VALUES | ({} if place.framework == "jax" else BAD_LAYOUTS)
    for error, cases in (ValueError, values), (TypeError, BAD_TYPES):
        for message, call in cases.items():
            with pytest.raises(error, match=re.escape(message)):
                call(place)


def test_an_op_over_a_function(place):
    if place.on_gpu:
        pytest.skip("this op is for the host")
    starts = place(np.int32([1, 2, 3, 4, 5]))
    assert place.fetch(place.ops.max(starts)).tobytes() == bytes([1, 3, 5])
    for dtype in "int64", np.int64, place(np.int64([1])).dtype:
        assert place.fetch(place.ops.max(starts, -2, dtype)).tolist() == [1, 0, -1]
    with pytest.raises(ValueError, match="dtype is int7; expected a dtype: bool, int8"):
        place.ops.max(starts, 1, "int7")
    with pytest.raises(ValueError, match="min has dtype int8; expected int32 or int64"):
        place.ops.max(place(np.int8([1])))
