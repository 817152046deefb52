"""What differs between the languages of a kernel_library."""

load("@rules_cc//cc:defs.bzl", "cc_library")
load("@rules_cuda//cuda:defs.bzl", "cuda_library")

visibility("//rules/private")

_LanguageInfo = provider(
    "One language.",
    fields = {
        "compatible_with": "What `rule` needs of the configuration, as for target_compatible_with.",
        "extensions": "list of string: those that `rule` compiles. The first is the usual one.",
        "includes": "list of string: the headers that a `signature` may take for granted.",
        "rule": "The rule of a recipe, unless the user gives a `compile` macro.",
        "runtime": "Label: what a dispatcher links.",
        "settings": "Label or None: the target with CudaSettingsInfo.",
    },
)

LANGUAGES = {
    "c++": _LanguageInfo(
        compatible_with = [],
        extensions = [".cc", ".cpp", ".cxx", ".c++", ".C", ".c", ".cu", ".S", ".s", ".asm"],
        includes = [],
        rule = cc_library,
        runtime = Label("//rules/runtime:dispatch"),
        settings = None,
    ),
    "cuda": _LanguageInfo(
        compatible_with = select({
            Label("@rules_cuda//cuda:is_enabled"): [],
            "//conditions:default": [Label("@platforms//:incompatible")],
        }),
        extensions = [".cu", ".cc", ".cpp"],
        includes = ["<cuda_runtime_api.h>"],
        rule = cuda_library,
        runtime = Label("//rules/runtime:cuda_dispatch"),
        settings = Label(":cuda_settings"),
    ),
}
