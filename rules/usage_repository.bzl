"""Loaded by the repositories that kernel_usage makes. Not public interface."""

load("//rules/private/link:usage.bzl", _usage_points = "usage_points")

usage_points = _usage_points
