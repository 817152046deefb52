"""The axes and the arguments of kernel_library that the libraries of paged attention share."""

load("//csrc/attention/core:axes.bzl", "AUDIT_TEMPLATE", "CANDIDATES", "DEVICE_TYPES", "DTYPES", "LATENT_DIM")

visibility(["//csrc/paged/...", "//csrc/tuning"])

FP8 = ["e4m3", "e5m2"]

# A cache holds the queries' own type, or 8-bit floats.
TYPES = [{"dtype": dtype, "kv_dtype": kv_dtype} for dtype in DTYPES for kv_dtype in [dtype] + FP8]

POINTS = [dict(types, head_dim = head_dim) for types in TYPES for head_dim in [64, 128, 256, 512]]

# Of the kernels whose queries have 8 bits too.
FP8_KEYS = [{"head_dim": head_dim} for head_dim in [64, 128, 256]]

LATENT_POINTS = [dict(types, head_dim = LATENT_DIM) for types in TYPES]

# Arguments of kernel_library: for every library on a GPU, and for every one with a head_dim.
ON_DEVICE = {
    "device_only": True,
    "spellings": {
        "dtype": DEVICE_TYPES,
        "kv_dtype": DEVICE_TYPES | {"e4m3": "flash::E4m3", "e5m2": "flash::E5m2"},
    },
}
BY_HEAD_DIM = CANDIDATES | {"key": ["dtype", "head_dim", "kv_dtype"], "round_up": ["head_dim"]}

AUDIT = {"audit": "void(flash::PagedParams, int)"}

PREFILL = {"memory_mb": 500, "template_includes": [AUDIT_TEMPLATE]}

DECODE = ON_DEVICE | BY_HEAD_DIM | {
    "memory_mb": 500,
    "siblings": AUDIT | {"merge": "void(flash::PagedParams, flash::DecodeResults, int)"},
    "template_includes": [AUDIT_TEMPLATE, Label(":decode_siblings.cu.j2")],
}
