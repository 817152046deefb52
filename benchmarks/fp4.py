"""Measures quantize_fp4 and dequantize_fp4 as shares of the bandwidth of a copy, in one run.

docs/kernel-benchmarks.md gives the method.
"""

import argparse
from functools import partial

import torch
from contest import Call, graphed, race, table

from flash_kernels import dequantize_fp4, quantize_fp4

SIZE = 8192
RULES = {
    "nvfp4": ["static_6", "static_4", "mse", "mae", "abs_max"],
    "mxfp4": ["static_6", "static_4"],
}
VARIANTS = {
    "plain": (False, False),
    "rht": (True, False),
    "transpose": (False, True),
    "both": (True, True),
}


def shares(x: torch.Tensor, calls: dict[str, Call], moved: list[int]) -> list[float]:
    """`moved` is the bytes that each call reads and writes."""
    calls = {"copy": partial(torch.empty_like(x).copy_, x)} | calls
    copy, *seconds = race({name: graphed(call) for name, call in calls.items()}, rounds=3).values()
    bandwidth = 2 * x.nbytes / copy
    rates = (size / each / bandwidth for size, each in zip(moved, seconds, strict=True))
    return [bandwidth / 1e9, *rates]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    torch.manual_seed(0)
    x = torch.randn(SIZE, SIZE, dtype=torch.bfloat16, device="cuda")
    title = "FP4 of 8,192 x 8,192, as a share of a copy's bandwidth"
    results = table("fp4", title, "format", "rule", "copy, GB/s", *VARIANTS, "dequantize")
    for format, rules in RULES.items():
        for rule in rules:
            quantized = quantize_fp4(x, format, rule)
            once = x.nbytes + quantized.values.nbytes + quantized.scales.nbytes
            amax_pass = x.nbytes if format == "nvfp4" else 0
            calls: dict[str, Call] = {
                name: partial(quantize_fp4, x, format, rule, *flags)
                for name, flags in VARIANTS.items()
            }
            calls["dequantize"] = partial(dequantize_fp4, quantized, x.dtype)
            results.add(
                format, rule, *shares(x, calls, [once + amax_pass] * len(VARIANTS) + [once])
            )


if __name__ == "__main__":
    main()
