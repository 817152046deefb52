"""Runs pytest under Bazel. The log ends with what was skipped, and why."""

import os
import sys

import pytest


class SkippedFiles:
    """pytest calls it a failure when every file skips itself on import."""

    seen = False

    def pytest_collectreport(self, report):
        self.seen |= report.skipped


if __name__ == "__main__":
    options = ["-ra", "-p", "no:cacheprovider", f"--junitxml={os.environ['XML_OUTPUT_FILE']}"]
    if test_filter := os.environ.get("TESTBRIDGE_TEST_ONLY"):
        options += ["-k", test_filter]
    skipped = SkippedFiles()
    status = pytest.main([*options, *sys.argv[1:]], plugins=[skipped])
    sys.exit(0 if status == pytest.ExitCode.NO_TESTS_COLLECTED and skipped.seen else status)
