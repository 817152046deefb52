"""The points of the Hopper back end. Their tiles won benchmarks/tune_attention.py on an H100."""

load("//csrc/attention/core:axes.bzl", "BACKWARD", "BACKWARD_SIBLINGS", "DTYPES", "FORWARD")
load("//rules:defs.bzl", "kernel_library")

visibility(["//benchmarks", "//csrc/attention"])

def forward_tiles(warpgroups, keys, stages, take_turns):
    """The axes that give the arguments of ForwardTiles. The table below has them in this order."""
    return dict(keys = keys, stages = stages, take_turns = take_turns, warpgroups = warpgroups)

def backward_tiles(queries, keys, stages, key_stages, bulk_dq):
    """The same for BackwardTiles."""
    return dict(bulk_dq = bulk_dq, key_stages = key_stages, keys = keys, queries = queries, stages = stages)

# By head_dim and causal.
_FORWARD_TILES = {
    (64, False): (3, 128, 4, True),
    (64, True): (3, 128, 4, True),
    (128, False): (2, 128, 2, True),
    (128, True): (2, 128, 2, True),
    (192, False): (2, 112, 2, True),
    (192, True): (2, 96, 2, True),
    (256, False): (2, 80, 2, True),
    (256, True): (2, 80, 2, True),
}

_BACKWARD_TILES = {
    64: (128, 128, 2, 2, False),
    128: (64, 128, 2, 1, True),
    256: (64, 64, 2, 1, False),
}

def hopper_forward(name, **kwargs):
    kernel_library(**(FORWARD | dict(
        name = name,
        archs = ["90a"],
        namespace = "flash::" + name,
        optional = True,
        points = [
            dict(forward_tiles(*tiles), causal = causal, dtype = dtype, head_dim = head_dim)
            for (head_dim, causal), tiles in _FORWARD_TILES.items()
            for dtype in DTYPES
        ],
        shared_bytes = "sizeof(Tiles::Shared)",
        signature = "void(flash::hopper::ForwardSources<flash::hopper::TileSource>, flash::Params, flash::hopper::Tickets)",
        signature_includes = ["csrc/attention/sm90/arguments.h"],
        template = Label(":forward.cu.j2"),
        deps = [Label(":forward")],
    ) | kwargs))

def hopper_backward(name, **kwargs):
    signature = "void(flash::hopper::BackwardSources, flash::BackwardParams, flash::BackwardPlan, flash::hopper::Tickets)"
    kernel_library(**(BACKWARD | dict(
        name = name,
        archs = ["90a"],
        namespace = "flash::" + name,
        optional = True,
        points = [
            dict(backward_tiles(*tiles), dtype = dtype, head_dim = head_dim)
            for head_dim, tiles in _BACKWARD_TILES.items()
            for dtype in DTYPES
        ],
        shared_bytes = "sizeof(Tiles::Shared)",
        siblings = BACKWARD_SIBLINGS | {"any_logits": signature},
        signature = signature,
        signature_includes = ["csrc/attention/core/backward_plan.h", "csrc/attention/sm90/arguments.h"],
        template = Label(":backward.cu.j2"),
        deps = [Label(":backward")],
    ) | kwargs))
