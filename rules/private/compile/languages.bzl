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

DEVICE_ONLY = _LanguageInfo(
    compatible_with = LANGUAGES["cuda"].compatible_with,
    extensions = LANGUAGES["cuda"].extensions,
    includes = [],
    rule = cuda_library,
    runtime = Label("//rules/runtime:launch"),
    settings = LANGUAGES["cuda"].settings,
)

def device_only_problem(*, language, signature, function, virtual_arch, rdc, batched):
    """Checks the attributes of a device-only library.

    Args:
        language: The attribute of that name, like those that follow.
        signature: See kernel_library.
        function: See kernel_library.
        virtual_arch: See kernel_library.
        rdc: See kernel_library.
        batched: Whether it asks NVRTC to compile batches.

    Returns:
        A message or None.
    """
    needs = [
        ("language = \"cuda\"", language != "cuda"),
        ("a signature with the kernel's parameters, such as \"void(float*, int)\"", not signature),
        ("a signature that returns void, as every kernel does", type(signature) == "string" and signature.partition("(")[0].strip() != "void"),
        ("the kernel to be {{ symbol }}; remove function", function),
        ("a pass for each arch; remove virtual_arch", virtual_arch),
        ("each point's code to be whole; remove rdc", rdc),
        ("no batch, since NVRTC already parses headers once; remove batch, or set nvrtc = False", batched),
    ]
    return (["device_only needs " + need for need, is_unmet in needs if is_unmet] + [None])[0]
