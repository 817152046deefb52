"""The points of the host path."""

load("//csrc/attention/core:axes.bzl", "DTYPES", "HEAD_DIMS", "HOST_TYPES", "LATENT_DIM")
load("//rules:defs.bzl", "kernel_library", "product")

visibility("//csrc/attention")

def host(name):
    kernel_library(
        name = name,
        batch = ["head_dim"],
        copts = ["-std=c++17"],
        language = "c++",
        namespace = "flash::" + name,
        points = product(dtype = DTYPES, head_dim = HEAD_DIMS + [LATENT_DIM]),
        round_up = ["head_dim"],
        signature = "void(const flash::Params&, const flash::BackwardParams*)",
        signature_includes = ["csrc/attention/core/params.h"],
        spellings = {"dtype": HOST_TYPES},
        template = Label(":attend.cc.j2"),
        deps = [Label(":attend")],
    )
