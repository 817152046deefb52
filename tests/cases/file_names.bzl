"""Names of generated files. The rules and the `kernelgen` command are both held to this."""

# A `file_name` or None, a point, and its file in the CUDA library `k`.
FILE_NAMES = [
    (None, {"dtype": "fp16", "fused": True, "width": 64}, "k_fp16_fused_width64.cu"),
    (None, {"dtype": "", "fused": False, "width": -1}, "k_width-1.cu"),
    (None, {"dtype": "Pair<é, b>"}, "k_Pair_b_58870cbf.cu"),
    (None, {"dtype": "x" * 200}, "k_" + "x" * 98 + "_79507ad28501605f.cu"),
    (None, {"eps": 1e-5, "tile": (128, 64), "window": None}, "k_eps1e-05_tile128x64_window_none.cu"),
    (None, {"cap": 1e16, "empty": (), "zero": 0.0}, "k_cap1e16_empty_zero0.0.cu"),
    (None, {"types": ("fp16", ("a b", True))}, "k_types_fp16_a_b_04833892_true.cu"),
    ("{tile}_{window}{fused:_f}_{scale}", {"fused": None, "scale": 0.5, "tile": (8, 4), "window": None}, "8x4_none_0.5.cu"),
    ("{dtype}{fused:_f}", {"dtype": "a", "fused": False}, "a.cu"),
    ("{dtype}{fused:_f}.cpp", {"dtype": "a", "fused": True}, "a_f.cpp"),
    ("k_{fused}", {"fused": True}, "k_true.cu"),
    ("k_{n}_v1.2", {"n": 16}, "k_16_v1.2.cu"),
    ("v1.x_{n}", {"n": 16}, "v1.x_16.cu"),
    ("k{fused:.f}", {"fused": True}, "k.f.cu"),
]
