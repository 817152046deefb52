"""What the tuner chooses among on Hopper."""

load("@rules_kernelgen//rules:defs.bzl", "product")

# The k of a tile is in bytes here, so that one list serves both dtypes. Stages of None are as many
# as fit.
_KERNELS = [
    # tile, cluster, schedule, swap, stages
    #
    # For a large m. A width of 192 fills two waves where 256 would leave one half empty.
    ((128, 256, 128), (2, 1), "cooperative", False, None),
    ((128, 256, 128), (1, 2), "cooperative", False, None),
    ((256, 128, 128), (1, 2), "cooperative", False, None),
    ((128, 192, 128), (2, 1), "cooperative", False, None),
    ((128, 192, 128), (2, 1), "pingpong", False, None),
    ((128, 128, 128), (2, 1), "pingpong", False, None),
    ((128, 128, 128), (1, 2), "pingpong", False, None),
    ((64, 256, 128), (2, 1), "pingpong", False, None),
    # For an m near 128, only small tiles or a split k give every multiprocessor work.
    ((64, 64, 256), (2, 1), "plain", False, None),
    ((64, 64, 256), (2, 2), "plain", False, None),
    ((64, 96, 256), (2, 1), "plain", False, None),
    ((64, 128, 256), (2, 1), "plain", False, None),
    ((128, 64, 256), (1, 2), "cooperative", False, None),
    ((128, 96, 128), (2, 1), "cooperative", False, None),
    ((128, 128, 128), (1, 1), "stream_k", False, None),
    # A tile that reaches past the last row loads slowly. These have less of that.
    ((128, 144, 128), (2, 1), "cooperative", True, None),
    ((64, 96, 256), (1, 1), "plain", True, None),
    ((64, 48, 256), (1, 1), "plain", True, None),
    ((64, 32, 256), (1, 1), "plain", True, 4),
    # For a small m, all that counts is how fast b streams in.
    ((64, 16, 512), (1, 1), "plain", True, None),
    ((64, 16, 256), (1, 1), "plain", True, 5),
    ((64, 16, 128), (1, 1), "plain", True, 5),
    ((64, 32, 512), (1, 1), "plain", False, None),
    ((64, 48, 256), (1, 1), "plain", False, None),
    ((64, 64, 128), (1, 1), "plain", False, 5),
    ((128, 16, 256), (1, 1), "stream_k", True, None),
]

def _orders(tile, schedule):
    """The ways to walk the tiles. These are arguments of one kernel, and so cost no compile."""
    if schedule == "stream_k":
        return product(raster = ["m"], swizzle = [1], splits = [None, 2, 3, 4])
    if schedule == "plain" or tile[0] * tile[1] < 128 * 128:
        return product(raster = ["m"], swizzle = [1], splits = [None])
    return product(raster = ["m", "n"], swizzle = [4, 8], splits = [None])

HOPPER_POINTS = [
    order | {
        # CUTLASS 4.2 does not compile stream-K with this macro, which hopper.cuh explains.
        "_copts": [] if schedule == "stream_k" else ["-DCUTLASS_ENABLE_GDC_FOR_SM90"],
        "cluster": cluster,
        "dtype": dtype,
        "schedule": schedule,
        "stages": stages,
        "swap": swap,
        "tile": (tile[0], tile[1], tile[2] // element_bytes),
    }
    for dtype, element_bytes in [("bf16", 2), ("fp8_e4m3", 1)]
    for tile, cluster, schedule, swap, stages in _KERNELS
    for order in _orders(tile, schedule)
]
