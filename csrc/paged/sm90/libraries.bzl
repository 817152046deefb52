"""The candidates of the Hopper back end, which reads only 16-bit caches."""

load("//csrc/attention/core:axes.bzl", "DEVICE_TYPES")
load("//csrc/attention/sm90:libraries.bzl", "FORWARD_TILES")
load("//csrc/paged/core:axes.bzl", "BY_HEAD_DIM", "DECODE", "FP8", "LATENT_POINTS", "ON_DEVICE", "POINTS")
load("//rules:defs.bzl", "kernel_library")

visibility("//csrc/paged")

_SPELLINGS = {"spellings": {"dtype": DEVICE_TYPES, "kv_dtype": DEVICE_TYPES}}

def hopper_prefill(name):
    signature = "void(flash::hopper::ForwardSources<flash::hopper::PageSource>, flash::PagedParams, flash::hopper::Tickets)"
    kernel_library(
        name = name,
        archs = ["90a"],
        memory_mb = 500,
        namespace = "flash::paged::" + name,
        optional = True,
        points = [
            dict(point, keys = keys, stages = stages, warpgroups = warpgroups)
            for point in POINTS
            if point["kv_dtype"] not in FP8
            for warpgroups, keys, stages in FORWARD_TILES[point["head_dim"], point["head_dim"]]
        ],
        shared_bytes = "sizeof(Tiles::Shared)",
        siblings = {"general": signature},
        signature = signature,
        signature_includes = ["csrc/paged/sm90/page_source.h"],
        template = Label(":prefill.cu.j2"),
        deps = [Label(":page_loader"), Label("//csrc/attention/sm90:forward")],
        **(ON_DEVICE | BY_HEAD_DIM | _SPELLINGS)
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
        **(DECODE | _SPELLINGS)
    )
