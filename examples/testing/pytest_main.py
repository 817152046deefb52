"""Runs pytest under Bazel, and fails if no case ran. The log says what was skipped, and why."""

import os
import sys

import pytest


class PassedCases:
    count = 0

    def pytest_runtest_logreport(self, report):
        self.count += report.when == "call" and report.passed


passed = PassedCases()
report = f"--junitxml={os.environ['XML_OUTPUT_FILE']}"
status = pytest.main(["-ra", "-p", "no:cacheprovider", report, *sys.argv[1:]], plugins=[passed])
sys.exit(status or (0 if passed.count else "No case ran."))
