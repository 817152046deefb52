"""Runs pytest under Bazel. The log ends with what was skipped, and why."""

import os
import sys

import pytest

report = f"--junitxml={os.environ['XML_OUTPUT_FILE']}"
sys.exit(pytest.main(["-ra", "-p", "no:cacheprovider", report, *sys.argv[1:]]))
