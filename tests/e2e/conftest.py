import hashlib
import shutil
import subprocess
import sys

import pytest

pytest.register_assert_rewrite("consumer")

from consumer import MODULE, Module, Package, call  # noqa: E402


@pytest.fixture(scope="session")
def module(tmp_path_factory):
    """All tests share one server, since starting one costs more than most of them."""
    module = Module.create(tmp_path_factory.mktemp("shared"))
    yield module
    module.close()


@pytest.fixture
def package(module, request):
    return Package(module, "p" + hashlib.sha256(request.node.nodeid.encode()).hexdigest()[:8])


@pytest.fixture
def add_usage(package):
    """Makes files of the package the repository @workload."""
    module_file = package.module.root / "MODULE.bazel"

    def add(*files):
        sources = [f"//{package.name}:{file}" for file in files]
        module_file.write_text(
            MODULE
            + 'kernel_usage = use_repo_rule("@rules_kernelgen//rules:defs.bzl", "kernel_usage")\n'
            + call("kernel_usage", name="workload", srcs=sources)
        )

    yield add
    module_file.write_text(MODULE)


@pytest.fixture
def second_module(tmp_path):
    """Another checkout, with a server and an output base of its own."""
    module = Module.create(tmp_path)
    yield module
    module.close()


@pytest.fixture
def other_python_version():
    for minor in set(range(10, 15)) - {sys.version_info.minor}:
        python = shutil.which(f"python3.{minor}")
        if python and subprocess.run([python, "-V"], capture_output=True).returncode == 0:
            return f"3.{minor}"
    pytest.skip("needs a second python3.X on PATH")
