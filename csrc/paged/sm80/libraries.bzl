"""The candidates of the portable back end. The tables in //csrc/tuning choose among them."""

load("//csrc/attention/sm80:libraries.bzl", "PORTABLE_ARCHS", "forward_tiles")
load("//csrc/paged/core:axes.bzl", "AUDIT", "BY_HEAD_DIM", "DECODE", "FP8", "LATENT_POINTS", "ON_DEVICE", "POINTS", "PREFILL", "TYPES")
load("//rules:defs.bzl", "kernel_library")

visibility("//csrc/paged")

# By head_dim and whether the cache has 8 bits, in the order of `forward_tiles`.
_DECODE_TILES = {
    (64, False): [(1, 16, 32, 2, True, 8), (1, 16, 32, 3, True, 8)],
    (64, True): [(1, 16, 64, 2, True, 8), (1, 16, 32, 3, True, 8)],
    (128, False): [(1, 16, 32, 2, True, 4), (1, 16, 16, 3, True, 8), (1, 16, 32, 3, True, 4), (1, 16, 16, 4, True, 4), (1, 16, 64, 2, True, 3)],
    (128, True): [(1, 16, 32, 2, True, 8), (1, 16, 32, 3, True, 8)],
    (256, False): [(1, 16, 16, 2, False, 4), (1, 16, 16, 3, False, 4)],
    (256, True): [(1, 16, 16, 2, False, 8), (1, 16, 32, 2, False, 4)],
    (512, False): [(2, 16, 16, 2, False, 2)],
    (512, True): [(2, 16, 16, 2, False, 4)],
}

_PREFILL_TILES = {
    64: [(4, 32, 64, 2, False, 2), (4, 32, 32, 2, False, 2)],
    128: [(4, 32, 32, 2, False, 2), (4, 16, 64, 2, False, 2)],
    256: [(4, 16, 32, 2, False, 2), (4, 16, 16, 2, False, 2)],
    512: [(4, 16, 32, 1, False, 2)],
}

_DECODE = DECODE | {
    "archs": PORTABLE_ARCHS,
    "deps": [Label(":paged_kv"), Label("//csrc/attention/sm80:forward_loop"), Label("//csrc/paged/core:decode")],
    "shared_bytes": "Tiles::kSharedBytes",
    "signature": "void(flash::PagedParams, flash::DecodePlan, flash::DecodeResults)",
    "signature_includes": ["csrc/paged/core/decode_plan.h", "csrc/paged/core/params.h"],
    "template": Label(":decode.cu.j2"),
}

def decode(name):
    kernel_library(
        name = name,
        file_name = name + "_blocks{blocks}_{dtype}_head_dim{head_dim}{hold_queries:_hold_queries}_keys{keys}_{kv_dtype}_stages{stages}",
        namespace = "flash::paged::" + name,
        points = [
            point | forward_tiles(*tiles)
            for point in POINTS
            for tiles in _DECODE_TILES[point["head_dim"], point["kv_dtype"] in FP8]
        ],
        **_DECODE
    )

def portable_latent(name):
    """As its namesake in //csrc/attention."""
    kernel_library(
        name = name,
        file_name = name + "_{dtype}_{kv_dtype}",
        namespace = "flash::paged::" + name,
        optional = True,
        points = [point | forward_tiles(2, 16, 16, 3 if point["kv_dtype"] in FP8 else 2, False, 4) for point in LATENT_POINTS],
        **_DECODE
    )

def portable_prefill(name):
    kernel_library(
        name = name,
        archs = PORTABLE_ARCHS,
        file_name = name + "_{dtype}_head_dim{head_dim}_keys{keys}_{kv_dtype}_warp_rows{warp_rows}",
        namespace = "flash::paged::" + name,
        points = [point | forward_tiles(*tiles) for point in POINTS for tiles in _PREFILL_TILES[point["head_dim"]]],
        shared_bytes = "Tiles::kSharedBytes",
        siblings = AUDIT,
        signature = "void(flash::PagedParams, flash::TileSchedule)",
        signature_includes = ["csrc/attention/core/schedule.h", "csrc/paged/core/params.h"],
        template = Label(":prefill.cu.j2"),
        deps = [Label(":paged_kv"), Label("//csrc/attention/sm80:forward")],
        **(ON_DEVICE | BY_HEAD_DIM | PREFILL)
    )

def append(name):
    kernel_library(
        name = name,
        archs = PORTABLE_ARCHS,
        namespace = "flash::paged::" + name,
        points = TYPES,
        siblings = {"gather": "void(flash::PagedParams, flash::WideCache)"},
        signature = "void(flash::PagedParams)",
        signature_includes = ["csrc/paged/core/wide_cache.h"],
        template = Label(":append.cu.j2"),
        deps = [Label(":append")],
        **ON_DEVICE
    )
