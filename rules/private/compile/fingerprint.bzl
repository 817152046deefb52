"""Puts the compilers themselves into the key of each compile.

Bazel keys an action on its declared inputs, and a compiler at an absolute path is none of them. So
two machines with different compilers at /usr/bin/gcc would share objects through a cache. One cheap
action, which is never cached, describes the compilers where the compiles run. Each of those has the
description as an input.
"""

visibility("private")

FINGERPRINT_ATTRS = {"_machine": attr.label(default = "@kernelgen_machine//:visit", allow_single_file = True)}

# Its arguments are the output, the toolkit's folder, and the compilers. No path reaches the output.
_DESCRIBE = """
exec >"$1" 2>/dev/null </dev/null
toolkit=$2
shift 2
sum() { cksum <"$(command -v "$1" || echo "$1")"; }
for compiler; do
  sum "$compiler"
  [ "${compiler##*/}" = nvcc ] && continue
  for program in cc1plus as; do sum "$("$compiler" -print-prog-name=$program)"; done
  # These macros have the versions of the compiler and of the C and C++ libraries.
  echo '#include <climits>' | "$compiler" -x c++ -E -dM - | sort | cksum
done
for file in bin/cudafe++ bin/fatbinary bin/ptxas include/cuda_runtime_api.h nvvm/bin/cicc nvvm/libdevice/libdevice.10.bc; do
  [ "$toolkit" ] && sum "$toolkit/$file"
done
true
"""

def fingerprint(ctx, name, programs, env, inputs):
    """Declares the action.

    Args:
        ctx: Of a rule with FINGERPRINT_ATTRS.
        name: Of the file to write.
        programs: The compilers and the toolkit, as an adapter's `programs` returns them.
        env: The environment of the compiles.
        inputs: A depset of the toolchains' files.

    Returns:
        The file.
    """
    compilers, toolkit = programs
    output = ctx.actions.declare_file(name)
    ctx.actions.run_shell(
        command = _DESCRIBE,
        # A toolkit at a relative path is among the declared inputs.
        arguments = [output.path, toolkit if toolkit.startswith("/") else ""] + list(compilers),
        env = env | {"LC_ALL": "C", "PATH": env.get("PATH", "") + ":/usr/bin:/bin"},
        inputs = depset([ctx.file._machine], transitive = [inputs]),
        outputs = [output],
        execution_requirements = {"no-cache": "1"},
        mnemonic = "KernelFingerprint",
        progress_message = "Identifying the compilers of %{label}",
        toolchain = None,
    )
    return output
