"""The ruleset and the generator as strangers install them."""

from pathlib import Path

import pytest
from consumer import MODULE, Package, call, output_of, pip_install
from samples import TEMPLATE, declare

OWN_BINDING = """\
#include <tvm/ffi/tvm_ffi.h>
#include "./k.dispatch.h"
std::string name_of(int64_t width) { return k::get({"fp16", width})(); }
TVM_FFI_DLL_EXPORT_TYPED_FUNC(name, name_of);
"""

# With one key, attention returns that key's value.
PYTHON_USER = """\
import flash_kernels, numpy, own
assert own.name(64) == "fp16 64"
x = numpy.arange(8, dtype="float16").reshape(1, 1, 1, 8)
assert (flash_kernels.flash_attn_func(x, x, x) == x).all()
"""

CPP_USER = """\
#include <cstdio>
#include "csrc/attention/attention.h"
struct : flash::Workspace {
  void* allocate(size_t) override { return nullptr; }
} workspace;
int main() {
  alignas(16) uint16_t ones[8], out[8] = {};
  for (uint16_t& one : ones) one = 0x3c00;
  const flash::Tensor x{ones, "float16", flash::kHost, 4, {1, 1, 1, 8}, {8, 8, 8, 1}};
  flash::Attention attention{x, x, x, x};
  attention.out.data = out;
  flash::attention_forward(attention, workspace, nullptr);
  printf("%x\\n", out[7]);
}
"""

SUBSET = ["library=host,portable_forward", "dtype=fp16", "head_dim=32", "causal=false"]


@pytest.fixture(scope="module")
def checkout(module):
    checkout = module.root.parent / "ruleset"
    git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in [["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Snapshot"]]:
        output_of(*git, *command)
    return checkout


def override(kind, checkout, folder):
    if kind == "local_path":
        return {"path": str(checkout)}
    if kind == "git":
        commit = output_of("git", "rev-parse", "HEAD", cwd=checkout)
        return {"remote": checkout.as_uri(), "commit": commit}
    archive = Path(output_of(checkout / "tools/release/archive", folder))
    return {"urls": [archive.as_uri()], "strip_prefix": archive.name.removesuffix(".tar.gz")}


@pytest.fixture
def restored(module):
    yield module
    (module.root / "MODULE.bazel").write_text(MODULE)


@pytest.mark.parametrize("kind", ["local_path", "git", "archive"])
def test_a_module_that_renames_us(restored, checkout, kind, tmp_path):
    head = MODULE.partition("local_path_override")[0].replace('"0.2.0"', '"0.2.0", repo_name="kg"')
    where = call(
        f"{kind}_override", module_name="rules_kernelgen", **override(kind, checkout, tmp_path)
    )
    (restored.root / "MODULE.bazel").write_text(head + where)

    package = Package(restored, "user")
    for name, text in {"own.cc": OWN_BINDING, "user.py": PYTHON_USER, "user.cc": CPP_USER}.items():
        package.write(name, text)
    python_deps = [":own", "@kg//:flash_kernels", "@kg//tools/pypi:numpy"]
    declare(
        package,
        call("py_extension", name="own", srcs=["own.cc"], deps=[":k"]),
        call("py_test", name="user", srcs=["user.py"], deps=python_deps),
        call("kernel_subset", name="some", select=SUBSET, deps=["@kg//csrc/attention"]),
        call("cc_binary", name="cpp", srcs=["user.cc"], copts=["-std=c++17"], deps=[":some"]),
    )
    build_file = package.folder / "BUILD.bazel"
    build_file.write_text(build_file.read_text().replace("@rules_kernelgen", "@kg"))

    flags = [f"--@kg//:flash_kernels.select={term}" for term in SUBSET]
    package.bazel("test", ":user", ":cpp", "--test_output=errors", *flags)
    assert package.execute("cpp") == ["3c00"]
    fetched = " ".join(path.name for path in (restored.output_base / "external").iterdir())
    assert [name for name in ["buildbox", "cutlass", "pytest", "snapshot"] if name in fetched] == []


def test_pip_installs_the_command_from_git(checkout, tmp_path):
    programs = pip_install(tmp_path, f"git+{checkout.as_uri()}")
    assert "--manifest FILE" in output_of(programs / "kernelgen", "--help")


def test_the_command_writes_what_the_rules_do(checkout, package, tmp_path):
    programs = pip_install(tmp_path / "environment", checkout)
    command = [programs / "kernelgen", package.folder / "k.j2"]
    dtypes = ["fp16", "Pair<é>", "x" * 200]
    points = [{"dtype": d, "width": -1, "fused": f} for d in dtypes for f in [False, True]]
    axes = [f"--axis=dtype={','.join(dtypes)}", "--axis=width=-1", "--axis=fused=false,true"]

    def written(folder, *arguments):
        paths = output_of(*command, f"--out={tmp_path / folder}", *arguments).splitlines()
        return {Path(path).name: Path(path).read_text() for path in paths}

    declare(package, template=TEMPLATE, points=points, language="cuda", signature=None)
    package.manifest("k")
    expected = package.sources("k")
    assert written("manifest", f"--manifest={package.bin}/k.manifest.json") == expected
    assert written("product", *axes).keys() == expected.keys()
