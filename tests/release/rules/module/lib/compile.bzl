"""A `compile` macro that takes exactly the documented arguments."""

load("@rules_cc//cc:defs.bzl", "cc_library")

def with_factor(name, srcs, copts, deps, tags, visibility):
    cc_library(name = name, srcs = srcs, copts = copts + ["-DFACTOR=10"], deps = deps, tags = tags, visibility = visibility)
