"""The points of the host path."""

load("//csrc/attention/core:axes.bzl", "HOST_TYPES")
load("//csrc/paged/core:axes.bzl", "BY_HEAD_DIM", "LATENT_POINTS", "POINTS")
load("//rules:defs.bzl", "kernel_library")

visibility("//csrc/paged")

def host(name):
    kernel_library(
        name = name,
        batch = ["head_dim", "kv_dtype"],
        copts = ["-std=c++17"],
        language = "c++",
        namespace = "flash::paged::" + name,
        points = POINTS + LATENT_POINTS,
        signature = "void(const flash::PagedParams&)",
        signature_includes = ["csrc/paged/core/params.h"],
        spellings = {
            "dtype": HOST_TYPES,
            "kv_dtype": HOST_TYPES | {"e4m3": "__nv_fp8_e4m3", "e5m2": "__nv_fp8_e5m2"},
        },
        template = Label(":attend.cc.j2"),
        deps = [Label(":attend")],
        **BY_HEAD_DIM
    )
