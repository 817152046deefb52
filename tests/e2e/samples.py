"""A small library, and a program that asks its dispatcher for points."""

from consumer import Starlark, call

TEMPLATE = """\
const char* {{ symbol }}() { return "{{ dtype }} {{ width }}"; }
"""

CUDA_TEMPLATE = """\
namespace {
__global__ void fill(int* x) { *x = {{ width }}; }
}
void {{ symbol }}_launch(int* x) { fill<<<1, 1>>>(x); }
const char* {{ symbol }}() { return "{{ dtype }} {{ width }}"; }
"""

# Each line of input is a dtype, a width and an arch, which is 0 for any.
PROBE = """\
#include <cstdio>
#include "./k.dispatch.h"
int main() {
  char dtype[64];
  for (int width, arch; scanf("%s %d %d", dtype, &width, &arch) == 3;) {
    try {
      puts(k::get({dtype, width}, arch)());
    } catch (const kernelgen::MissingKernel& error) {
      puts(error.what());
    }
  }
}
"""


# A `compile` macro over a rule of the user's own.
OWN_RULE = """\
def _impl(ctx):
    object = ctx.actions.declare_file(ctx.label.name + ".o")
    files = [ctx.files.srcs[0].path, "-o", object.path]
    ctx.actions.run(
        executable = "PROGRAM",
        arguments = ["-xc++", "-fPIC", "-c"] + files + ctx.attr.copts,
        inputs = ctx.files.srcs,
        outputs = [object],
        env = {"PATH": "/usr/bin:/bin"},
    )

_compile = rule(
    implementation = _impl,
    attrs = {"srcs": attr.label_list(allow_files = True), "copts": attr.string_list()},
)

def own_library(copts, deps, **kwargs):
    _compile(copts = copts + ['-DCOMPILER="own"'], **kwargs)
"""


def points(dtype=("fp16", "bf16"), width=(64, 128)):
    return Starlark(call("product", dtype=list(dtype), width=list(width)))


def library(name="k", **attributes):
    defaults = {
        "template": "k.j2",
        "points": points(),
        "language": "c++",
        "signature": "const char*()",
    }
    return call("kernel_library", name=name, **defaults | attributes)


def binary(name="probe", dep=":k"):
    return call("cc_binary", name=name, srcs=["probe.cc"], copts=["-std=c++17"], deps=[dep])


def declare(package, *others, template=None, loads="", **attributes):
    """The library `k`, the program `probe`, and any other targets."""
    is_cuda = attributes.get("language") == "cuda"
    package.write("k.j2", template or (CUDA_TEMPLATE if is_cuda else TEMPLATE))
    package.write("probe.cc", PROBE)
    package.declare(library(**attributes), binary(), *others, loads=loads)


def wrapped_by(package, script):
    """The copts with which nvcc starts `watch/wrapper` in place of the host compiler's passes."""
    path = package.write("watch/wrapper", script)
    path.chmod(0o755)
    return ["-Xcompiler", "-wrapper", "-Xcompiler", str(path)]


def objects(package):
    return {path.name: path.read_bytes() for path in package.bin.glob("k.objects/*.o")}


def ask(package, *queries, program="probe", **environment):
    """A query is such as "fp16 64", or "fp16 64 90" with an arch."""
    lines = [query if query.count(" ") == 2 else f"{query} 0" for query in queries]
    return package.execute(program, stdin="\n".join(lines), **environment)
