"""The guides that start in an empty folder lead to a wheel."""

import subprocess

import pytest
from consumer import output_of, user_environment
from test_docs import work_through

BINDING = """\
#include <ATen/core/Tensor.h>
#include <torch/library.h>
TORCH_LIBRARY(mine, library) { library.def("twice", [](const at::Tensor& x) { return x.add(x); }); }
"""

BUILD = """\
load("@rules_cc//cc:defs.bzl", "cc_binary")
cc_binary(name = "a.so", srcs = ["a.cc"], copts = ["-std=c++20"], linkshared = 1, deps = ["@torch"])
"""


def follow(module, page):
    """Returns how many sessions the page has."""
    ruleset = module.root.parent / "ruleset"
    (module.root.parent / "rules_kernelgen").symlink_to(ruleset)
    work_through(module, ruleset / "docs/setup.md")
    return work_through(module, ruleset / "docs" / page)


def test_shipping_a_triton_kernel(second_module):
    assert follow(second_module, "triton.md") == 2


def test_moving_a_cuda_library_and_keeping_torch(second_module):
    assert follow(second_module, "migration.md") == 2
    found = "import importlib.util as u; exit(not u.find_spec('torch'))"
    if subprocess.call(["python3", "-c", found], env=user_environment()):
        pytest.skip("the rest needs torch")
    (second_module.root / "with_torch/a.cc").write_text(BINDING)
    (second_module.root / "with_torch/BUILD.bazel").write_text(BUILD)
    second_module.bazel("build", "//with_torch:a.so")
    load = "import torch; torch.ops.load_library('bazel-bin/with_torch/a.so')"
    call = f"{load}; print(torch.ops.mine.twice(torch.ones(1)))"
    assert output_of("python3", "-c", call, cwd=second_module.root) == "tensor([2.])"
