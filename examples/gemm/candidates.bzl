"""What the tuner chooses among on Hopper."""

load("@rules_kernelgen//rules:defs.bzl", "product")

# fitted_plan.h explains these axes. Only narrow tiles gain from deep stages.
FITTED_POINTS = [
    dict(depth = depth, dtype = dtype, rows = rows, share = share)
    for dtype in ["bf16", "fp8_e4m3"]
    for rows in [128, 64, 192, 256]
    for share in ["nothing", "rows", "columns"]
    for depth in [1, 2, 4]
    if (rows, share) != (64, "columns") and (depth == 1 or rows == 64 or (rows, share) == (128, "nothing"))
]

# CUTLASS's kernels hide the writing of their results, which takes a larger part of the time in FP8.
HOPPER_POINTS = product(
    cluster = [(1, 2), (2, 1)],
    dtype = ["fp8_e4m3"],
    raster = ["m", "n"],
    tile = [(128, 128)],
)
