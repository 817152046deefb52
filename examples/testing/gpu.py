"""What the tests against PyTorch share."""

import json
from pathlib import Path

import pytest

try:
    import torch
except ModuleNotFoundError:
    torch = None

needs_gpu = pytest.mark.skipif(
    not (torch and torch.cuda.is_available()), reason="needs torch and a CUDA device"
)


def each_built_point(extension):
    """Runs a test on each point that is linked into a py_extension."""
    manifest = json.loads(Path(extension.__file__).with_suffix(".manifest.json").read_text())
    points = [pytest.param(point["params"], id=point["file"]) for point in manifest["points"]]
    return pytest.mark.parametrize("point", points)


def assert_rounds_to(actual, exact):
    """Allows for the rounding of the result, and of the weights of values that are near 1."""
    epsilon = torch.finfo(actual.dtype).eps
    print(f"largest error: {(actual.double() - exact).abs().max().item():.2e}")
    torch.testing.assert_close(actual.double(), exact, atol=2 * epsilon, rtol=2 * epsilon)
