"""Runs pytest under Bazel, and fails if no case ran. The log says what was skipped, and why."""

import os
import sys

import pytest


class PassedCases:
    count = 0

    def pytest_runtest_logreport(self, report):
        self.count += report.when == "call" and report.passed


def share_packages():
    """Lets this process and its children import Bazel's packages, and after them torch or JAX."""
    if sites := os.environ.get("KERNELGEN_TEST_SITES"):
        place = 0 if os.environ.get("KERNELGEN_TEST_SITES_FIRST") else len(sys.path)
        sys.path[place:place] = sites.split(os.pathsep)
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)
    if os.environ.get("KERNELGEN_TEST_TORCH"):
        # The cases would skip themselves, where this fails.
        import torch  # noqa: F401


if __name__ == "__main__":
    share_packages()
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    options = ["-ra", "-p", "no:cacheprovider", f"--junitxml={os.environ['XML_OUTPUT_FILE']}"]
    if test_filter := os.environ.get("TESTBRIDGE_TEST_ONLY"):
        options += ["-k", test_filter]
    passed = PassedCases()
    status = pytest.main([*options, *sys.argv[1:]], plugins=[passed])
    if status in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED) and not passed.count:
        sys.exit("No case ran. If this machine lacks something, list it in the target's `needs`.")
    sys.exit(status)
