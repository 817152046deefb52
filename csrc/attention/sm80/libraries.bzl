"""The candidates of the portable back end. The tables in //csrc/tuning choose among them."""

load("//csrc/attention/core:axes.bzl", "AUDIT", "BACKWARD", "BACKWARD_SIBLINGS", "DTYPES", "FORWARD", "LATENT_DIM", "SPLIT_KV")
load("//rules:defs.bzl", "kernel_library")

visibility("//csrc/...")

PORTABLE_ARCHS = ["80", "90"]

def forward_tiles(warps, warp_rows, keys, stages, hold_queries, blocks):
    """The axes that give the arguments of ForwardTiles. The lists below have them in this order."""
    return dict(blocks = blocks, hold_queries = hold_queries, keys = keys, stages = stages, warp_rows = warp_rows, warps = warps)

_FORWARD_TILES = {
    32: [(4, 32, 64, 2, True, 3), (4, 32, 128, 2, True, 2)],
    64: [(4, 32, 64, 2, True, 2), (4, 32, 96, 2, False, 2)],
    96: [(4, 32, 64, 2, False, 2), (4, 32, 32, 2, False, 2)],
    128: [(4, 32, 48, 2, False, 2), (4, 32, 64, 1, False, 2)],
    160: [(4, 32, 32, 2, False, 2), (4, 16, 64, 1, True, 2)],
    192: [(4, 16, 64, 1, True, 2), (4, 16, 48, 2, True, 2)],
    224: [(4, 16, 64, 1, False, 2), (4, 16, 32, 2, False, 2)],
    256: [(4, 16, 64, 1, False, 2), (4, 16, 32, 2, False, 2)],
    512: [(4, 16, 32, 1, False, 2), (4, 16, 16, 2, False, 2)],
}

# Decoding is bound by memory, so these keep about 32 KB of each block's copies in flight.
_SPLIT_KV_TILES = {
    32: [(4, 16, 128, 3, True, 2), (4, 16, 64, 4, True, 3)],
    64: [(4, 16, 128, 2, True, 2), (4, 16, 64, 3, True, 3)],
    96: [(4, 16, 64, 3, True, 2), (4, 16, 64, 2, True, 3)],
    128: [(4, 16, 64, 2, True, 2), (4, 16, 32, 3, True, 3)],
    160: [(4, 16, 32, 3, False, 2), (4, 16, 32, 2, False, 3)],
    192: [(4, 16, 32, 3, False, 2), (4, 16, 48, 2, False, 2)],
    224: [(4, 16, 32, 2, False, 2), (4, 16, 16, 4, False, 2)],
    256: [(4, 16, 32, 2, False, 2), (4, 16, 16, 4, False, 2)],
    512: [(4, 16, 16, 2, False, 2), (4, 16, 32, 1, False, 2)],
}

# The arguments of BackwardTiles: warps, queries, keys, stages, rows of a pass, warps down the
# scores, down dK and dV, and down dQ, blocks. The first tiles of a pair fit the 163 KB of an A100.
# Where they need more than 99 KB, the second are for the cards that have only that.
_BACKWARD_TILES = {
    32: [((4, 64, 128, 2, 64, 1, 4, 4, 2), None), ((4, 64, 128, 2, 32, 1, 4, 4, 2), None)],
    64: [((4, 64, 128, 2, 32, 1, 4, 2, 2), None)],
    96: [((4, 64, 64, 2, 64, 2, 2, 2, 2), None), ((4, 64, 64, 1, 64, 2, 2, 2, 2), None)],
} | {
    head_dim: [(large, small), (small, None)]
    for head_dim, large, small in [
        (128, (8, 64, 128, 2, 64, 2, 4, 2, 1), (4, 64, 64, 1, 64, 2, 2, 2, 2)),
        (160, (8, 64, 128, 1, 32, 2, 4, 4, 1), (8, 64, 64, 1, 64, 4, 4, 4, 1)),
        (192, (8, 64, 64, 2, 64, 4, 2, 2, 1), (8, 32, 64, 1, 32, 2, 2, 2, 1)),
    ]
} | {
    224: [((8, 64, 64, 1, 64, 4, 4, 4, 1), (4, 32, 32, 2, 32, 2, 2, 2, 2))],
    256: [((8, 64, 64, 1, 64, 2, 2, 2, 1), (4, 32, 32, 1, 32, 2, 1, 1, 2))],
    # Here the first tiles fit only sm_90.
    512: [((8, 64, 32, 1, 64, 4, 1, 2, 1), (8, 16, 32, 1, 16, 1, 1, 1, 1))],
}

def _forward_points(candidates):
    return [
        dict(forward_tiles(*tiles), causal = causal, dtype = dtype, head_dim = head_dim)
        for causal in [False, True]
        for dtype in DTYPES
        for head_dim, choices in candidates.items()
        for tiles in choices
    ]

def portable_forward(name):
    signature = "void(flash::Params, flash::TileSchedule)"
    kernel_library(
        name = name,
        archs = PORTABLE_ARCHS,
        namespace = "flash::" + name,
        points = [dict(point, value_dim = point["head_dim"]) for point in _forward_points(_FORWARD_TILES)],
        shared_bytes = "Tiles::kSharedBytes",
        siblings = AUDIT | {"general": signature},
        signature = signature,
        signature_includes = ["csrc/attention/core/schedule.h"],
        template = Label(":forward.cu.j2"),
        deps = [Label(":forward")],
        **FORWARD
    )

_SPLIT_KV = SPLIT_KV | {
    "archs": PORTABLE_ARCHS,
    "deps": [Label(":forward_loop")],
    "shared_bytes": "Tiles::kSharedBytes",
    "signature": "void(flash::Params, flash::TileSchedule, flash::Partials)",
    "signature_includes": ["csrc/attention/core/partials.h", "csrc/attention/core/schedule.h"],
    "template": Label(":split_kv.cu.j2"),
}

def split_kv(name):
    kernel_library(
        name = name,
        key = ["causal", "dtype", "head_dim"],
        name_only = ["causal"],
        namespace = "flash::" + name,
        points = _forward_points(_SPLIT_KV_TILES),
        **_SPLIT_KV
    )

def portable_latent(name):
    """Its points read no `v`, so they are kept apart, where no narrower call can round up to them."""
    kernel_library(
        name = name,
        key = ["dtype", "head_dim"],
        namespace = "flash::" + name,
        optional = True,
        points = [dict(forward_tiles(4, 16, 16, 3, False, 2), dtype = dtype, head_dim = LATENT_DIM) for dtype in DTYPES],
        **_SPLIT_KV
    )

def portable_backward(name):
    signature = "void(flash::BackwardParams, flash::BackwardPlan)"
    kernel_library(
        name = name,
        archs = PORTABLE_ARCHS,
        namespace = "flash::" + name,
        points = [
            dict(dtype = dtype, head_dim = head_dim, small_tiles = small_tiles, tiles = tiles, value_dim = head_dim)
            for dtype in DTYPES
            for head_dim, choices in _BACKWARD_TILES.items()
            for tiles, small_tiles in choices
        ],
        siblings = BACKWARD_SIBLINGS | {"small": signature},
        signature = signature,
        signature_includes = ["csrc/attention/core/backward_plan.h"],
        template = Label(":backward.cu.j2"),
        deps = [Label(":backward")],
        **BACKWARD
    )
