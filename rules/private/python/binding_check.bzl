"""Refuses a binding that is a module of CPython's own, whose functions the extension would lack."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")

visibility("//rules/private")

_CHECK = """
output=$1 nm=$2 message=$3
shift 3
if "$nm" --defined-only "$@" 2>/dev/null | grep -q " PyInit_"; then
  echo "error: $message" >&2
  exit 1
fi
touch "$output"
"""

_MESSAGE = (
    "{}: its srcs define a CPython module, as PYBIND11_MODULE and NB_MODULE do, but an extension " +
    "loads through apache-tvm-ffi. Include <tvm/ffi/tvm_ffi.h> and write " +
    "TVM_FFI_DLL_EXPORT_TYPED_FUNC(name, function) for each function, or declare a kernel_op. To " +
    "keep pybind11, put the kernel library in the deps of a pybind_extension instead"
)

def _binding_check_impl(ctx):
    toolchain = find_cc_toolchain(ctx)
    output = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.run_shell(
        command = _CHECK,
        arguments = [output.path, toolchain.nm_executable, _MESSAGE.format(ctx.attr.extension)] + [file.path for file in ctx.files.binding],
        inputs = depset(ctx.files.binding, transitive = [toolchain.all_files]),
        outputs = [output],
        mnemonic = "KernelBindingCheck",
        progress_message = "Checking the binding of " + ctx.attr.extension,
        use_default_shell_env = True,
    )
    return [OutputGroupInfo(_validation = depset([output]))]

binding_check = rule(
    implementation = _binding_check_impl,
    attrs = {
        "binding": attr.label(doc = "The cc_library of the extension's srcs."),
        "extension": attr.string(doc = "Its label, for messages."),
    },
    toolchains = use_cc_toolchain(),
)
