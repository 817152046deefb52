"""The candidates of the Hopper back end. The tables in //csrc/tuning choose among them."""

load("//csrc/attention/core:axes.bzl", "CANDIDATES", "DEVICE_TYPES")
load("//csrc/paged/core:axes.bzl", "AUDIT", "BY_HEAD_DIM", "DECODE", "FP8", "FP8_KEYS", "LATENT_POINTS", "ON_DEVICE", "POINTS", "PREFILL")
load("//rules:defs.bzl", "kernel_library")

visibility("//csrc/paged")

# By head_dim and whether the cache has 8 bits: warpgroups, keys, stages and hold_queries.
_PREFILL_TILES = {
    (64, False): [(3, 128, 4, False), (3, 96, 4, True)],
    (64, True): [(3, 128, 3, False)],
    (128, False): [(2, 128, 3, True), (2, 128, 2, False)],
    (128, True): [(3, 64, 3, False), (2, 128, 2, True)],
    (256, False): [(2, 80, 2, False)],
    (256, True): [(2, 48, 2, False)],
    (512, False): [(2, 32, 2, False)],
}

# By head_dim: warpgroups, keys, stages and late_values.
_FP8_TILES = {
    64: [(3, 128, 4, False)],
    128: [(2, 128, 4, True), (3, 128, 3, False)],
    256: [(2, 128, 2, False)],
}

_SIGNATURE = "void(flash::hopper::ForwardSources<flash::hopper::PageSource>, flash::PagedParams, flash::hopper::Tickets)"

_FORWARD = PREFILL | {
    "archs": ["90a"],
    "deps": [Label(":prefill")],
    "optional": True,
    "shared_bytes": "sizeof(Tiles::Shared)",
    "signature": _SIGNATURE,
    "signature_includes": ["csrc/paged/sm90/page_source.h"],
}

def hopper_prefill(name):
    kernel_library(
        name = name,
        namespace = "flash::paged::" + name,
        points = [
            dict(point, blocks = 1, hold_queries = hold_queries, keys = keys, stages = stages, warpgroups = warpgroups)
            for point in POINTS
            for warpgroups, keys, stages, hold_queries in _PREFILL_TILES.get((point["head_dim"], point["kv_dtype"] in FP8), [])
        ],
        siblings = AUDIT | {"general": _SIGNATURE},
        template = Label(":prefill.cu.j2"),
        **(ON_DEVICE | BY_HEAD_DIM | _FORWARD)
    )

def hopper_fp8(name):
    kernel_library(
        name = name,
        device_only = True,
        key = ["head_dim"],
        # The result's type and the inputs' are here for selections.
        name_only = ["dtype", "kv_dtype"],
        namespace = "flash::paged::" + name,
        points = [
            dict(key, blocks = 1, dtype = "bf16", keys = keys, kv_dtype = "e4m3", late_values = late_values, stages = stages, warpgroups = warpgroups)
            for key in FP8_KEYS
            for warpgroups, keys, stages, late_values in _FP8_TILES[key["head_dim"]]
        ],
        round_up = ["head_dim"],
        siblings = AUDIT,
        template = Label(":fp8.cu.j2"),
        **(CANDIDATES | _FORWARD)
    )

def hopper_latent(name):
    kernel_library(
        name = name,
        archs = ["90a"],
        namespace = "flash::paged::" + name,
        optional = True,
        points = [point for point in LATENT_POINTS if point["kv_dtype"] not in FP8],
        shared_bytes = "sizeof(LatentShared)",
        signature = "void(flash::hopper::PageSource, flash::PagedParams, flash::DecodePlan, flash::DecodeResults)",
        signature_includes = ["csrc/paged/core/decode_plan.h", "csrc/paged/sm90/page_source.h"],
        template = Label(":latent.cu.j2"),
        deps = [Label(":page_loader"), Label("//csrc/attention/sm90:latent"), Label("//csrc/paged/core:decode")],
        **(DECODE | {"spellings": {"dtype": DEVICE_TYPES, "kv_dtype": DEVICE_TYPES}})
    )
