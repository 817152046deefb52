"""The points of the portable back end. Their tiles are the fastest of those tried on an H100."""

load("//csrc/attention/sm80:libraries.bzl", "PORTABLE_ARCHS")
load("//csrc/paged/core:axes.bzl", "BY_HEAD_DIM", "FP8", "ON_DEVICE", "POINTS", "TYPES")
load("//rules:defs.bzl", "kernel_library")

visibility("//csrc/paged")

def decode(name):
    kernel_library(
        name = name,
        archs = PORTABLE_ARCHS,
        memory_mb = 500,
        namespace = "flash::paged::" + name,
        points = [
            dict(point, blocks = blocks, hold_queries = head_dim < 256, keys = keys, stages = stages)
            # `blocks` of them fill a multiprocessor.
            for head_dim, fp8, keys, stages, blocks in [
                (64, False, 32, 2, 8),
                (64, True, 64, 2, 8),
                (128, False, 32, 2, 4),
                (128, True, 32, 2, 8),
                (256, False, 16, 2, 4),
                (256, True, 16, 2, 8),
            ]
            for point in POINTS
            if (point["head_dim"], point["kv_dtype"] in FP8) == (head_dim, fp8)
        ],
        template = Label(":decode.cu.j2"),
        deps = [Label(":decode")],
        **(ON_DEVICE | BY_HEAD_DIM)
    )

def portable_prefill(name):
    kernel_library(
        name = name,
        archs = PORTABLE_ARCHS,
        memory_mb = 500,
        namespace = "flash::paged::" + name,
        points = [
            dict(point, keys = keys, warp_rows = warp_rows)
            for head_dim, warp_rows, keys in [
                (64, 32, 64),
                (128, 32, 32),
                (256, 16, 32),
            ]
            for point in POINTS
            if point["head_dim"] == head_dim
        ],
        template = Label(":prefill.cu.j2"),
        virtual_arch = "80",
        deps = [Label(":paged_kv"), Label("//csrc/attention/sm80:forward")],
        **(ON_DEVICE | BY_HEAD_DIM)
    )

def append(name):
    kernel_library(
        name = name,
        archs = PORTABLE_ARCHS,
        batch = ["kv_dtype"],
        namespace = "flash::paged::" + name,
        points = TYPES,
        template = Label(":append.cu.j2"),
        deps = [Label(":append")],
        **ON_DEVICE
    )
