"""The candidates of the Hopper back end. The tables in //csrc/tuning choose among them."""

load("//csrc/attention/core:axes.bzl", "AUDIT", "BACKWARD", "BACKWARD_SIBLINGS", "DTYPES", "FORWARD", "LATENT_DIM", "SPLIT_KV")
load("//rules:defs.bzl", "kernel_library")

visibility("//csrc/...")

# By head_dim and value_dim: warpgroups, keys, stages, hold_queries and blocks.
_FORWARD_TILES = {
    (32, 32): [(3, 128, 4, True), (3, 96, 4, True), (2, 64, 4, False, 2)],
    (64, 64): [(3, 128, 4, False), (3, 96, 4, True), (2, 64, 4, False, 2), (2, 80, 3, False, 2)],
    (80, 80): [(2, 128, 2, True), (3, 96, 2, False), (2, 144, 2, True), (2, 160, 2, True)],
    (96, 96): [(2, 128, 3, True), (2, 64, 4, True), (3, 96, 2, False)],
    (128, 128): [(2, 128, 3, True), (2, 176, 2, False), (2, 64, 4, True)],
    (192, 128): [(2, 128, 2, False), (2, 96, 2, True)],
    (192, 192): [(2, 112, 2, False), (2, 96, 2, False)],
    (256, 256): [(2, 80, 2, False), (2, 64, 2, False), (2, 32, 3, False)],
    (512, 512): [(2, 32, 2, False)],
}

# By head_dim and value_dim: queries, stages, key_stages, bulk_dq and lags.
_BACKWARD_TILES = {
    (64, 64): [(128, 2, 2, False, False), (128, 2, 1, False, True)],
    (80, 80): [(64, 2, 1, True, True)],
    (96, 96): [(64, 2, 1, True, True), (64, 2, 2, False, False)],
    (128, 128): [(64, 2, 1, True, True), (64, 2, 2, False, False)],
    (160, 160): [(64, 1, 1, True, False)],
    (192, 128): [(64, 1, 1, True, False), (64, 2, 1, False, False)],
    (192, 192): [(64, 1, 1, True, False), (64, 2, 1, False, False)],
    (256, 256): [(64, 1, 1, False, False)],
}

def _forward(warpgroups, keys, stages, hold_queries, blocks = 1):
    return dict(blocks = blocks, hold_queries = hold_queries, keys = keys, stages = stages, warpgroups = warpgroups)

def hopper_forward(name):
    signature = "void(flash::hopper::ForwardSources<flash::hopper::TileSource>, flash::Params, flash::hopper::Tickets)"
    kernel_library(
        name = name,
        archs = ["90a"],
        namespace = "flash::" + name,
        optional = True,
        points = [
            dict(_forward(*tiles), causal = causal, dtype = dtype, head_dim = head_dim, value_dim = value_dim)
            for (head_dim, value_dim), choices in _FORWARD_TILES.items()
            for causal in [False, True]
            for dtype in DTYPES
            for tiles in choices
        ],
        shared_bytes = "sizeof(Tiles::Shared)",
        siblings = AUDIT | {"general": signature},
        signature = signature,
        signature_includes = ["csrc/attention/sm90/arguments.h"],
        template = Label(":forward.cu.j2"),
        deps = [Label(":forward")],
        **FORWARD
    )

def hopper_latent(name):
    kernel_library(
        name = name,
        archs = ["90a"],
        key = ["dtype", "head_dim"],
        namespace = "flash::" + name,
        optional = True,
        points = [dict(dtype = dtype, head_dim = LATENT_DIM) for dtype in DTYPES],
        shared_bytes = "sizeof(LatentShared)",
        signature = "void(flash::hopper::TileSource, flash::Params, flash::TileSchedule, flash::Partials)",
        signature_includes = ["csrc/attention/core/partials.h", "csrc/attention/sm90/arguments.h"],
        template = Label(":latent.cu.j2"),
        deps = [Label(":latent")],
        **SPLIT_KV
    )

def hopper_backward(name):
    signature = "void(flash::hopper::BackwardSources, flash::BackwardParams, flash::BackwardPlan, flash::hopper::Tickets)"
    kernel_library(
        name = name,
        archs = ["90a"],
        name_only = ["relays"],  # BackwardPlan explains it, and the kernels take it at run time.
        namespace = "flash::" + name,
        optional = True,
        points = [
            dict(bulk_dq = bulk_dq, dtype = dtype, head_dim = head_dim, key_stages = key_stages, lags = lags, queries = queries, relays = relays, stages = stages, value_dim = value_dim)
            for (head_dim, value_dim), choices in _BACKWARD_TILES.items()
            for dtype in DTYPES
            for queries, stages, key_stages, bulk_dq, lags in choices
            for relays in [False, True]
        ],
        shared_bytes = "flash::greater(Tiles<true>::kSharedBytes, Tiles<false>::kSharedBytes)",
        siblings = BACKWARD_SIBLINGS | {"general": signature},
        signature = signature,
        signature_includes = ["csrc/attention/core/backward_plan.h", "csrc/attention/sm90/arguments.h"],
        template = Label(":backward.cu.j2"),
        deps = [Label(":backward")],
        **BACKWARD
    )
