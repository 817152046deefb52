"""A flag for the features that FlashAttention can be compiled without."""

load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

visibility("private")

_FEATURES = ["alibi", "dropout", "local", "softcap", "uneven_k"]

def _disable_flag_impl(ctx):
    names = ctx.build_setting_value
    for name in names:
        if name not in _FEATURES + ["all"]:
            fail("--{}: unknown feature {}; the valid choices are: all, {}".format(
                "//{}:{}".format(ctx.label.package, ctx.label.name),
                repr(name),
                ", ".join(_FEATURES),
            ))
    return [CcInfo(compilation_context = cc_common.create_compilation_context(defines = depset([
        "FLASHATTENTION_DISABLE_" + feature.upper()
        for feature in _FEATURES
        if feature in names or "all" in names
    ])))]

disable_flag = rule(
    doc = "Gives the targets that depend on it a macro for each feature that it lists.",
    implementation = _disable_flag_impl,
    build_setting = config.string_list(flag = True),
)
