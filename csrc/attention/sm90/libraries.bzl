"""The points of the Hopper back end. Their tiles won benchmarks/tune_attention.py on an H100."""

load("//csrc/attention/core:axes.bzl", "BACKWARD", "DTYPES", "FORWARD")
load("//rules:defs.bzl", "kernel_library")

visibility("//csrc/attention")

def hopper_forward(name):
    kernel_library(
        name = name,
        archs = ["90a"],
        key = ["causal", "dtype", "head_dim"],
        namespace = "flash::" + name,
        optional = True,
        points = [
            dict(
                causal = causal,
                dtype = dtype,
                head_dim = head_dim,
                keys = keys,
                stages = stages,
                take_turns = take_turns,
                warpgroups = warpgroups,
            )
            for head_dim, causal, warpgroups, keys, stages, take_turns in [
                (64, False, 3, 128, 4, True),
                (64, True, 3, 128, 4, True),
                (128, False, 2, 128, 2, True),
                (128, True, 2, 128, 2, True),
                (192, False, 2, 112, 2, True),
                (192, True, 2, 96, 2, True),
                (256, False, 2, 80, 2, True),
                (256, True, 2, 80, 2, True),
            ]
            for dtype in DTYPES
        ],
        template = Label(":forward.cu.j2"),
        deps = [Label(":forward")],
        **FORWARD
    )

def hopper_backward(name):
    kernel_library(
        name = name,
        archs = ["90a"],
        key = ["dtype", "head_dim"],
        namespace = "flash::" + name,
        optional = True,
        points = [
            dict(
                bulk_dq = bulk_dq,
                dtype = dtype,
                head_dim = head_dim,
                key_stages = key_stages,
                keys = keys,
                queries = queries,
                stages = stages,
            )
            for head_dim, queries, keys, stages, key_stages, bulk_dq in [
                (64, 128, 128, 2, 2, False),
                (128, 64, 128, 2, 1, True),
                (256, 64, 64, 2, 1, False),
            ]
            for dtype in DTYPES
        ],
        template = Label(":backward.cu.j2"),
        deps = [Label(":backward")],
        **BACKWARD
    )
