"""The definition in docs/fp4.md, in NumPy. It rounds by searching tables, not by moving bits."""

from typing import NamedTuple

import numpy as np

E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
E4M3 = np.array([(8 * (e > 0) + m) * 2.0 ** (max(e, 1) - 10) for e in range(16) for m in range(8)])[
    :-1
]
SIGNS = np.array([1 if sign == "+" else -1 for sign in "+++-+------+-+--"])
HADAMARD = np.array([[(-1) ** (i & j).bit_count() for j in range(16)] for i in range(16)])
BLOCK_SIZES = {"nvfp4": 16, "mxfp4": 32}
ERRORS = {
    "mse": lambda miss: (miss**2).sum(axis=-1),
    "mae": lambda miss: miss.sum(axis=-1),
    "abs_max": lambda miss: miss.max(axis=-1),
}


class Blocks(NamedTuple):
    codes: np.ndarray  # (rows, blocks, block size)
    scales: np.ndarray  # (rows, blocks)
    decoded: np.ndarray  # Like codes.


def nearest(table, magnitudes):
    """The index of the nearest entry, and of two the even one."""
    middles = (table[1:] + table[:-1]) / 2
    below, above = (np.searchsorted(middles, magnitudes, side) for side in ("left", "right"))
    return np.where(below % 2 == 0, below, above).astype(np.uint8)


def round_to(dtype, x):
    """Returns float32."""
    if dtype == "float16":
        return x.astype(np.float16).astype(np.float32)
    step = 2.0 ** (np.maximum(np.frexp(x)[1], -125) - 8)
    return (np.rint(x / step) * step).astype(np.float32)


def prepare(x, dtype, rht, transpose):
    x = x.T if transpose else x
    if not rht:
        return x
    runs = x.reshape(-1, 16).astype(np.float64)
    return round_to(dtype, (runs * SIGNS) @ HADAMARD / 4 + 0.0).reshape(x.shape)


def encode(scaled):
    return nearest(E2M1, np.abs(scaled)) | np.signbit(scaled).astype(np.uint8) << 3


def decode(codes):
    return np.where(codes & 8, -1, 1) * E2M1[codes & 7]


def quantize(x, format, scale_rule):
    """`x` is float32 and finite. Returns the result, and another that may replace it in a tie."""
    size = BLOCK_SIZES[format]
    blocks = x.reshape(len(x), x.shape[1] // size, size)
    target = np.float32(4 if scale_rule == "static_4" else 6)
    wanted = np.abs(blocks).max(axis=-1) / target
    if format == "mxfp4":
        exponents = np.ceil(np.log2(np.maximum(wanted.astype(np.float64), 2.0**-127)))
        steps = 2.0 ** exponents[..., None]
        codes = encode(blocks / steps)
        return [Blocks(codes, (exponents + 127).astype(np.uint8), decode(codes) * steps)] * 2

    amax = np.abs(x).max()
    span = target * np.float32(256 if scale_rule in ERRORS else 448)
    e = span / amax

    def candidate(exact):
        scales = nearest(E4M3, exact)
        steps = E4M3[scales][..., None].astype(np.float32)
        one = np.float32(1)
        with np.errstate(divide="ignore", invalid="ignore"):
            codes = np.where(steps == 0, 0, encode(blocks * (one / (one / e * steps))))
        return Blocks(codes, scales, decode(codes) * steps * (np.float64(amax) / span))

    plain = candidate(wanted * e)
    if scale_rule not in ERRORS:
        return plain, plain
    wide = candidate(wanted * e * np.float32(1.5))
    plain_error, wide_error = (
        ERRORS[scale_rule](np.abs(c.decoded - blocks)) for c in (plain, wide)
    )

    def choose(margin):
        better = wide_error < margin * plain_error
        masks = better[..., None], better, better[..., None]
        return Blocks(*map(np.where, masks, wide, plain))

    return choose(1 - 1e-5), choose(1 + 1e-5)


def unpack_values(values, size):
    return np.stack([values & 15, values >> 4], axis=-1).reshape(len(values), -1, size)


def untile_scales(scales):
    r, c = np.indices(scales.shape)
    tile = r // 128 * (scales.shape[1] // 4) + c // 4
    return scales.ravel()[tile * 512 + r % 32 * 16 + r % 128 // 32 * 4 + c % 4]
