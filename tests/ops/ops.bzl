"""The same ops on C++ points, on ordinary CUDA points and on device-only points."""

load("//rules:defs.bzl", "kernel_chain", "kernel_library", "kernel_op", "product", "py_extension")

visibility("//tests/ops/...")

def sample_ops(*, name, kind, further = []):
    """Declares the libraries, the ops and their extension.

    Args:
        name: The extension.
        kind: `host`, `cuda` or `device_only`.
        further: Other ops for the extension.
    """
    device_only = kind == "device_only"
    stream = {"cuda": ", cudaStream_t", "device_only": "", "host": ", void*"}[kind]
    common = {"tags": ["manual"], "testonly": True}

    def library(name, template, points, parameters, key, **kwargs):
        kernel_library(
            name = name,
            archs = [] if kind == "host" else ["80"],
            device_only = device_only,
            key = key,
            key_order = "written",
            language = "c++" if kind == "host" else "cuda",
            points = [dict(point, kind = kind, threads = 32) for point in points],
            signature = "void({}{})".format(parameters, stream),
            spellings = {"dtype": {"fp32": "float", "fp64": "double"}},
            template = Label(template),
            template_includes = [Label("each_row.j2")],
            **(common | kwargs)
        )

    def op(call, **kwargs):
        launch = {"block": "point.threads", "grid": "ceil_div(rows, point.threads)"} if device_only else {}
        kernel_op(call = call + (stream and ", stream"), **(common | launch | kwargs))

    library(
        "rms_norm_kernels",
        "rms_norm.j2",
        [{"dtype": "fp32", "width": 8}, {"dtype": "fp32", "width": 16}, {"dtype": "fp64", "width": 8}],
        "const void*, const void*, const float*, void*, void*, float, int",
        ["dtype", "width"],
    )
    op(
        name = "rms_norm",
        backward = ":rms_norm_backward",
        call = "x, weight, offset, out, rstd, eps, rows",
        independent = ["rows"],
        doc = "Scales each row to a root mean square of 1.",
        library = ":rms_norm_kernels",
        schema = """(x: dtype[*rows, width], weight: dtype[width], eps: float = 1e-6, offset: fp32[()] | None = None)
            -> (out: dtype[*rows, width], rstd: dtype[*rows])""",
    )

    library(
        "backward_kernels",
        "rms_norm_backward.j2",
        product(dtype = ["fp32", "fp64"]),
        "const void*, const void*, const void*, const void*, void*, void*, int, int",
        ["dtype"],
    )
    op(
        name = "rms_norm_backward",
        call = "grad_out, x, weight, rstd, grad_x, grad_weight, width, rows",
        independent = ["rows"],
        library = ":backward_kernels",
        schema = """(grad_out: dtype[*rows, width], x: dtype[*rows, width], weight: dtype[width], rstd: dtype[*rows])
            -> (grad_x: dtype[*rows, width], grad_weight: summed(zeros(dtype[width])))""",
    )

    library(
        "mirror_kernels",
        "mirror.j2",
        product(mode = ["plain", "negated"]),
        "const float*, int, const float*, int*, float*, float*, float*, float, int, int",
        ["mode"],
    )
    op(
        name = "mirror",
        call = "x, x.stride(0), bias, counts, out, sums, workspace(rows * n * x.itemsize()), limit.value_or(1e30), n, rows",
        derived = {"mode": "'negated' if sign == 'the minus sign' else sign", "pairs": "ceil_div(n, 2)"},
        library = ":mirror_kernels",
        requires = ["n <= 64 or bias is None"],
        schema = """(x: fp32[*rows, n], bias: float32[n] | None = None, counts: mutable(int32[n]) | None = None, *,
            sign: str = "plain", limit: float | None = None) -> (out: fp32[*rows, n], sums: zeros(fp32[pairs]))""",
    )

    for backend, width, mark in [("narrow", 4, 100), ("wide", 8, 200)]:
        library(backend, "mark.j2", [{"mark": mark, "width": width}], "const int*, int*, int, int", ["width"], round_up = ["width"])
    kernel_chain(name = "marks", backends = {"narrow": ":narrow", "wide": ":wide"}, **common)
    op(
        name = "mark",
        call = "x, out, point.mark, rows",
        library = ":marks",
        schema = "(x: aligned(int32[rows, width], 16)) -> int32[rows]",
    )

    py_extension(
        name = name,
        ops = [":mark", ":mirror", ":rms_norm"] + further,
        visibility = ["//tests/ops:__pkg__"],
        **common
    )
