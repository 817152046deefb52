"""Builds the manifests of the three extensions under some of the released flags."""

visibility("private")

EXTENSIONS = ["//:flash_kernels", "//:paged_kernels", "//:fp4_kernels"]

LIBRARIES = [
    "//csrc/attention:hopper_forward",
    "//csrc/attention:hopper_backward",
    "//csrc/attention:portable_forward",
    "//csrc/attention:portable_backward",
    "//csrc/attention:split_kv",
    "//csrc/attention:host",
    "//csrc/paged:decode",
    "//csrc/paged:hopper_prefill",
    "//csrc/paged:portable_prefill",
    "//csrc/paged:append",
    "//csrc/paged:host",
    "//csrc/fp4:quantize",
    "//csrc/fp4:dequantize",
    "//csrc/fp4:host_quantize",
    "//csrc/fp4:host_dequantize",
]

_CHAINS = ["//csrc/attention:forward", "//csrc/attention:backward", "//csrc/paged:prefill"]

# A transition fails to load if one of its flags does not exist.
_FLAGS = [chain + ".backends" for chain in _CHAINS] + [
    target + flag
    for target in EXTENSIONS + LIBRARIES + _CHAINS
    for flag in [".select", ".usage"]
]

_with_flags = transition(
    implementation = lambda settings, attr: dict(settings) | attr.selects | attr.flags,
    inputs = _FLAGS,
    outputs = _FLAGS,
)

def _manifests_impl(ctx):
    links = []
    for manifest in ctx.files._manifests:
        links.append(ctx.actions.declare_file("{}/{}".format(ctx.label.name, manifest.basename)))
        ctx.actions.symlink(output = links[-1], target_file = manifest)
    return [DefaultInfo(files = depset(links), runfiles = ctx.runfiles(links))]

manifests = rule(
    doc = "Writes `<name>/<extension>.manifest.json`. It compiles nothing.",
    implementation = _manifests_impl,
    attrs = {
        "flags": attr.string_dict(doc = "The values of `.backends` and `.usage` flags."),
        "selects": attr.string_list_dict(doc = "The terms of `.select` flags."),
        "_manifests": attr.label_list(
            cfg = _with_flags,
            default = [extension + ".manifest" for extension in EXTENSIONS],
        ),
    },
)
