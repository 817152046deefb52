"""Runs pytest, with a report from which Bazel lists each passed and skipped test."""

import os
import sys

import pytest

report = f"--junitxml={os.environ['XML_OUTPUT_FILE']}"
sys.exit(pytest.main(["-ra", "-p", "no:cacheprovider", report, *sys.argv[1:]]))
