"""Loaded by the repositories that kernel_usage makes. Not public interface."""

load("//rules/private/link:usage.bzl", _usage_records = "usage_records")

usage_records = _usage_records
