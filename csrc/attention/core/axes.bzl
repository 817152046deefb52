"""The axes and the arguments of kernel_library that the libraries of attention share."""

visibility("//csrc/...")

DTYPES = ["fp16", "bf16"]

HEAD_DIMS = list(range(32, 257, 32)) + [512]

# Keys whose first 512 columns are the values. Only the kernels for few queries take them.
LATENT_DIM = 576

DEVICE_TYPES = {"bf16": "flash::Bf16", "fp16": "flash::Fp16"}

HOST_TYPES = {"bf16": "__nv_bfloat16", "fp16": "__half"}

# A library or a chain with this has every candidate, and so `bazel build //...` leaves it out.
CANDIDATES = {"tags": ["manual"]}

_ON_DEVICE = CANDIDATES | {
    "device_only": True,
    "memory_mb": 500,
    "round_up": ["head_dim"],
    "spellings": {"dtype": DEVICE_TYPES},
}

AUDIT_TEMPLATE = Label(":audit.cu.j2")

# The kernel of that template, for the forward passes here.
AUDIT = {"audit": "void(flash::Params, int)"}

# The back ends of a chain agree on these.
FORWARD = _ON_DEVICE | {
    "key": ["causal", "dtype", "head_dim", "value_dim"],
    "name_only": ["causal"],  # A causal mask is a window, which the kernels take at run time.
    "round_up": ["head_dim", "value_dim"],
    "template_includes": [AUDIT_TEMPLATE],
}
BACKWARD = _ON_DEVICE | {
    "key": ["dtype", "head_dim", "value_dim"],
    "round_up": ["head_dim", "value_dim"],
    "template_includes": [AUDIT_TEMPLATE, Label(":backward_siblings.cu.j2")],
}

# The kernels of backward_siblings.cu.j2.
BACKWARD_SIBLINGS = {
    "audit": "void(flash::BackwardParams, int)",
    "heads": "void(flash::BackwardParams, flash::BackwardPlan)",
    "prepare": "void(flash::BackwardParams, flash::BackwardPlan)",
    "round": "void(flash::GradientParts, flash::View, int, float)",
}

SPLIT_KV = _ON_DEVICE | {
    "siblings": AUDIT | {"append": "void(flash::Params)", "merge": "void(flash::Params, flash::Partials)"},
    "template_includes": [AUDIT_TEMPLATE, Label(":split_siblings.cu.j2")],
}
