"""The points of the passes with a mask, a bias or a variant. Every tile divides one of a mask."""

load("//csrc/attention/core:axes.bzl", "AUDIT", "AUDIT_TEMPLATE", "BACKWARD", "BACKWARD_SIBLINGS", "DEVICE_TYPES", "DTYPES", "HOST_TYPES", "SPLIT_KV")
load("//csrc/attention/sm80:libraries.bzl", "PORTABLE_ARCHS", "forward_tiles")
load("//rules:defs.bzl", "kernel_library")

visibility("//csrc/...")

HEAD_DIMS = [64, 128, 256, 512]

NO_VARIANT = "flash::NoVariant"

FAMILIES = ["hopper_backward", "hopper_forward", "host", "portable_backward", "portable_forward", "split_kv"]

def _hopper_forward(keys, stages, hold_queries):
    return dict(blocks = 1, hold_queries = hold_queries, keys = keys, stages = stages, stages_bias = True, warpgroups = 2)

def _hopper_backward(value_dim, queries, stages, has_room):
    return dict(bulk_dq = has_room, queries = queries, relays = False, stages = stages, stages_bias = has_room, value_dim = value_dim)

# For each of HEAD_DIMS. The Hopper ones end at 256, and leave shared memory for a bias if they can.
_TILES = {
    "hopper_backward": [_hopper_backward(64, 128, 2, True), _hopper_backward(128, 64, 2, True), _hopper_backward(256, 64, 1, False)],
    "hopper_forward": [_hopper_forward(128, 4, True), _hopper_forward(128, 2, True), _hopper_forward(64, 2, False)],
    "host": [{}, {}, {}, {}],
    "portable_backward": [{"tiles": tiles} for tiles in [(4, 64, 64, 2, 64, 2, 2, 2, 2), (4, 64, 64, 1, 64, 2, 2, 2, 2), (4, 32, 32, 1, 32, 2, 1, 1, 2), (8, 16, 32, 1, 16, 1, 1, 1, 1)]],
    "portable_forward": [forward_tiles(4, 32, 64, 2, True, 2), forward_tiles(4, 16, 64, 2, True, 2), forward_tiles(4, 16, 64, 1, False, 2), forward_tiles(4, 16, 32, 1, False, 2)],
    "split_kv": [forward_tiles(4, 16, 64, 3, True, 2), forward_tiles(4, 16, 64, 2, True, 2), forward_tiles(4, 16, 32, 2, False, 2), forward_tiles(4, 16, 16, 2, False, 2)],
}

def masked_libraries(*, name, namespace, variant, header, dtypes = DTYPES, head_dims = HEAD_DIMS, archs = PORTABLE_ARCHS, deps = [], **kwargs):
    """A library `<name>_<family>` for each of FAMILIES.

    Args:
        name: The start of their names.
        namespace: Each has its family's name within it.
        variant: The C++ type of the variant.
        header: Where that is defined.
        dtypes: Some of fp16 and bf16.
        head_dims: Some of HEAD_DIMS.
        archs: Of the portable points.
        deps: Targets with the header.
        **kwargs: Common attributes.
    """
    extras = "flash::Extras<{}>".format(variant)
    lists = {"lists": "void(flash::TileMask, flash::TileLists, flash::RowsAre, int)"}

    def library(family, parameters, headers, siblings = None, template_includes = [], **own):
        signature = "void({})".format(parameters.format(extras))
        if siblings != None:
            biased = {"biased": "void({})".format(parameters.format("flash::StagedExtras"))} if variant == NO_VARIANT else {}
            general = {"general": signature} | biased if family.startswith("hopper") else {}
            own |= dict(device_only = True, memory_mb = 500, siblings = siblings | lists | general, spellings = {"dtype": DEVICE_TYPES})
            template_includes = template_includes + [Label(":lists.cu.j2")]
        kernel_library(
            name = "{}_{}".format(name, family),
            file_name = name + "_" + family + "_{dtype}" + "_{head_dim}" * int(siblings != None),
            key = ["dtype", "head_dim"],
            namespace = "{}::{}".format(namespace, family),
            optional = True,
            points = [
                dict(tiles, dtype = dtype, head_dim = head_dim, header = header, variant = variant)
                for dtype in dtypes
                for head_dim, tiles in zip(HEAD_DIMS, _TILES[family])
                if head_dim in head_dims
            ],
            round_up = ["head_dim"],
            signature = signature,
            signature_includes = ["csrc/attention/{}.h".format(each) for each in headers + ["core/score_functions"]] + [header],
            template = Label(":{}.{}.j2".format(family, "cc" if siblings == None else "cu")),
            template_includes = template_includes,
            deps = deps + [Label(":" + family)],
            **(own | kwargs)
        )

    hopper = {"archs": ["90a"], "shared_bytes": "sizeof(Tiles::Shared) + kBiasBytes"}
    portable = {"archs": archs, "shared_bytes": "Tiles::kSharedBytes"}
    forward = {"siblings": AUDIT, "template_includes": [AUDIT_TEMPLATE]}
    backward = {"siblings": BACKWARD_SIBLINGS, "template_includes": BACKWARD["template_includes"]}
    library("hopper_forward", "flash::hopper::ForwardSources<flash::hopper::TileSource>, flash::Params, flash::hopper::Tickets, {}", ["sm90/arguments"], **(hopper | forward))
    library("hopper_backward", "flash::hopper::BackwardSources, flash::BackwardParams, flash::BackwardPlan, flash::hopper::Tickets, {}", ["core/backward_plan", "sm90/arguments"], **(hopper | backward | {"shared_bytes": "Tiles::kSharedBytes + kBiasBytes"}))
    library("portable_forward", "flash::Params, flash::TileSchedule, {}", ["core/schedule"], **(portable | forward))
    library("portable_backward", "flash::BackwardParams, flash::BackwardPlan, {}", ["core/backward_plan"], **(portable | backward))
    library("split_kv", "{}, flash::Params, flash::TileSchedule, flash::Partials", ["core/partials", "core/schedule"], SPLIT_KV["siblings"], SPLIT_KV["template_includes"], **portable)
    library("host", "const flash::Params&, const flash::BackwardParams*, const {}&", [], batch = ["head_dim"], copts = ["-std=c++17"], language = "c++", spellings = {"dtype": HOST_TYPES})
