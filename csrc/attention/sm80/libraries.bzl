"""The points of the portable back end. The two `_tuning.cuh` headers have their tiles."""

load("//csrc/attention/core:axes.bzl", "BACKWARD", "DTYPES", "FORWARD", "HEAD_DIMS")
load("//rules:defs.bzl", "kernel_library", "product")

visibility("//csrc/...")

PORTABLE_ARCHS = ["80", "90"]

def portable_forward(name):
    _forward(name, Label(":forward.cu.j2"), Label(":forward"))

def split_kv(name):
    _forward(name, Label(":split_kv.cu.j2"), Label(":split_kv"))

def _forward(name, template, kernel):
    kernel_library(
        name = name,
        archs = PORTABLE_ARCHS,
        namespace = "flash::" + name,
        points = product(causal = [False, True], dtype = DTYPES, head_dim = HEAD_DIMS),
        template = template,
        # These kernels use nothing newer than sm_80, so one front-end pass serves both cubins.
        virtual_arch = "80",
        deps = [kernel],
        **FORWARD
    )

def portable_backward(name):
    kernel_library(
        name = name,
        archs = PORTABLE_ARCHS,
        namespace = "flash::" + name,
        points = product(dtype = DTYPES, head_dim = HEAD_DIMS),
        template = Label(":backward.cu.j2"),
        deps = [Label(":backward")],
        **BACKWARD
    )
