"""The dtypes that ops know, and their names."""

# DLPack's code and bits for each dtype, under the name that NumPy, torch and JAX share.
DLPACK = {
    "bool": (6, 8),
    **{f"int{bits}": (0, bits) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (1, bits) for bits in (8, 16, 32, 64)},
    **{f"float{bits}": (2, bits) for bits in (16, 32, 64)},
    "bfloat16": (4, 16),
    "float8_e4m3fn": (10, 8),
    "float8_e5m2": (12, 8),
    "float8_e8m0fnu": (14, 8),
    "complex64": (5, 64),
    "complex128": (5, 128),
}

NAMES = {name: name for name in DLPACK} | {
    "fp16": "float16",
    "fp32": "float32",
    "fp64": "float64",
    "bf16": "bfloat16",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "half": "float16",
    "double": "float64",
}


def shared_name(argument: str, dtype: object, names: dict[str, str] = NAMES) -> str:
    """The name in DLPACK of a dtype of any framework, or of one of `names`."""
    name = dtype.__name__ if isinstance(dtype, type) else str(dtype).removeprefix("torch.")
    if name not in names:
        raise ValueError(f"{argument} is {name}; expected a dtype: {', '.join(names)}")
    return names[name]
