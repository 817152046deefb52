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


# With this preloaded, usleep() moves the process's clock on by far more than any real delay.
SIMULATED_SLEEP = """\
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
static long skipped;
int usleep(useconds_t time) { return skipped += time, 0; }
int clock_gettime(clockid_t clock, timespec* now) {
  const int status = syscall(SYS_clock_gettime, clock, now);
  now->tv_sec += skipped;
  return status;
}
"""


@pytest.fixture(scope="session")
def simulated_sleep(tmp_path_factory):
    """For LD_PRELOAD. A tuner's winner then does not depend on how busy the machine is."""
    library = tmp_path_factory.mktemp("clock") / "sleep.so"
    command = ["g++", "-shared", "-fPIC", "-xc++", "-", "-o", library]
    subprocess.run(command, input=SIMULATED_SLEEP, text=True, check=True)
    return str(library)


@pytest.fixture
def other_python_version():
    for minor in set(range(10, 15)) - {sys.version_info.minor}:
        python = shutil.which(f"python3.{minor}")
        if python and subprocess.run([python, "-V"], capture_output=True).returncode == 0:
            return f"3.{minor}"
    pytest.skip("needs a second python3.X on PATH")
