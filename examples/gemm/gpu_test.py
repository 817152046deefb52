"""The tuned kernels against float32, at tuned sizes and at ragged ones."""

import pytest
from gpu import needs_gpu, torch

pytestmark = needs_gpu

WEIGHTS = [(6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336)]

# A little below the tuned problems, so that the linked points also meet partial tiles.
ROWS = [13, 29, 45, 61, 93, 125, 141, 189, 253, 285, 381, 509, 573, 765, 1021, 1533, 3069, 8189]
SHAPES = [(1, 8, 16), (3, 40, 80), (16, 4096, 4096), (128, 4096, 14336)] + [
    (m, n - 8, k - 16) for m in ROWS for n, k in WEIGHTS
]


def assert_close(actual, exact, typical, tolerance):
    """`typical` is the size of a sum, which bounds the error of one that happens to be small."""
    error = (actual.float() - exact).abs() / (exact.abs() + typical)
    print(f"largest error: {error.max().item():.2e}")
    assert error.max() < tolerance


@pytest.mark.parametrize(("m", "n", "k"), SHAPES)
def test_bf16(m, n, k):
    from tuned_gemm import matmul

    a, b = (torch.randn(rows, k, device="cuda").bfloat16() for rows in [m, n])
    assert_close(matmul(a, b), a.float() @ b.float().T, k**0.5, 2**-8)


@pytest.mark.parametrize(("m", "n", "k"), SHAPES)
def test_fp8(m, n, k):
    from tuned_gemm import scaled_matmul

    if torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("the FP8 kernels are for sm_90a")
    a, b = (torch.randn(rows, k, device="cuda").to(torch.float8_e4m3fn) for rows in [m, n])
    a_scale, b_scale = (torch.rand(rows, device="cuda") + 0.5 for rows in [m, n])
    scale = a_scale[:, None] * b_scale
    exact = (a.float() @ b.float().T) * scale
    assert_close(scaled_matmul(a, b, a_scale, b_scale), exact, k**0.5 * scale, 0.1)


def test_a_ragged_row_is_refused():
    from tuned_gemm import matmul

    a = torch.zeros(8, 12, device="cuda").bfloat16()
    with pytest.raises(ValueError, match="k is 12; expected k > 0 and k % 8 == 0"):
        matmul(a, a)
