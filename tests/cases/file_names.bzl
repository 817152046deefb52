"""Names of generated files. The rules and the `kernelgen` command are both held to this."""

# A `file_name` or None, a point, and its file in the CUDA library `k`.
FILE_NAMES = [
    (None, {"dtype": "fp16", "fused": True, "width": 64}, "k_fp16_fused_width64.cu"),
    (None, {"dtype": "", "fused": False, "width": -1}, "k_width-1.cu"),
    (None, {"dtype": "Pair<é, b>"}, "k_Pair_b_58870cbf.cu"),
    (None, {"dtype": "x" * 200}, "k_" + "x" * 98 + "_79507ad28501605f.cu"),
    ("{dtype}{fused:_f}", {"dtype": "a", "fused": False}, "a.cu"),
    ("{dtype}{fused:_f}.cpp", {"dtype": "a", "fused": True}, "a_f.cpp"),
    ("k_{fused}", {"fused": True}, "k_true.cu"),
    ("k_{n}_v1.2", {"n": 16}, "k_16_v1.2.cu"),
    ("v1.x_{n}", {"n": 16}, "v1.x_16.cu"),
    ("k{fused:.f}", {"fused": True}, "k.f.cu"),
]
