"""The released targets, flags and library ids. BUILD.bazel sets the flags of each manifest."""

import json
import zipfile
from itertools import product
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
PREFIX = "@rules_kernelgen//csrc/"


def grid(**axes):
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def with_caches(points, fp8=("e4m3", "e5m2")):
    return [each | {"kv_dtype": kv} for each in points for kv in (each["dtype"], *fp8)]


BOTH, DTYPES, FORMATS = [False, True], ["fp16", "bf16"], ["nvfp4", "mxfp4"]
WIDTHS = range(32, 257, 32)
THREE_WIDTHS = grid(dtype=DTYPES, head_dim=[64, 128, 256])

# The points of each library, without the axes that only say how a kernel is tuned.
RELEASED = {
    "attention:hopper_forward": grid(causal=BOTH, dtype=DTYPES, head_dim=[64, 128, 192, 256]),
    "attention:hopper_backward": THREE_WIDTHS,
    "attention:portable_forward": grid(causal=BOTH, dtype=DTYPES, head_dim=WIDTHS),
    "attention:split_kv": grid(causal=BOTH, dtype=DTYPES, head_dim=WIDTHS),
    "attention:portable_backward": grid(dtype=DTYPES, head_dim=WIDTHS),
    "attention:host": grid(dtype=DTYPES, head_dim=WIDTHS),
    "paged:decode": with_caches(THREE_WIDTHS),
    "paged:hopper_prefill": with_caches(THREE_WIDTHS, fp8=()),
    "paged:portable_prefill": with_caches(THREE_WIDTHS),
    "paged:append": with_caches(grid(dtype=DTYPES)),
    "paged:host": with_caches(THREE_WIDTHS),
    "fp4:quantize": grid(dtype=DTYPES, format=FORMATS, rht=BOTH, transpose=BOTH),
    "fp4:dequantize": grid(dtype=[*DTYPES, "fp32"], format=FORMATS),
    "fp4:host_quantize": grid(dtype=DTYPES, format=FORMATS),
    "fp4:host_dequantize": grid(dtype=[*DTYPES, "fp32"], format=FORMATS),
}
EXTENSIONS = {"attention": "flash_kernels", "paged": "paged_kernels", "fp4": "fp4_kernels"}
each_library = pytest.mark.parametrize("library", RELEASED)


def points_of(library, manifests):
    package, name = library.split(":")
    manifest = json.loads((HERE / manifests / f"{EXTENSIONS[package]}.manifest.json").read_text())
    points = [point for point in manifest["points"] if point["id"] == PREFIX + library]
    assert all(point["library"] == name for point in points)
    return points


def has(params, part):
    return params.items() >= part.items()


def linked(library, manifests):
    """Which of the released points are in these manifests."""
    points = points_of(library, manifests)
    return [each for each in RELEASED[library] if any(has(p["params"], each) for p in points)]


def released_with(library, **terms):
    return [
        point
        for point in RELEASED[library]
        if all(point.get(axis, value) == value for axis, value in terms.items())
    ]


@each_library
def test_every_point_is_built_by_default(library):
    assert linked(library, "by_default") == RELEASED[library]


@each_library
def test_the_select_flags_of_the_extensions(library):
    terms = {"dtype": "bf16", "head_dim": 128, "causal": True, "kv_dtype": "bf16"}
    terms |= {"format": "nvfp4", "rht": True, "transpose": False}
    assert linked(library, "by_axes") == released_with(library, **terms)


@each_library
def test_selecting_libraries_by_name(library):
    assert linked(library, "by_names") == ([] if "host" in library else RELEASED[library])


@each_library
def test_the_flags_of_the_libraries_and_the_chains(library):
    expected = released_with(library, dtype="fp16")
    if library == "attention:hopper_forward":
        expected = released_with(library, dtype="fp16", head_dim=64)
    elif library.endswith(("portable_forward", "hopper_backward", "hopper_prefill")):
        expected = []
    assert linked(library, "by_libraries") == expected


@each_library
def test_stored_usage_records_select_their_points(library):
    records = map(json.loads, (HERE / "usage.jsonl").read_text().splitlines())
    (params,) = [each["params"] for each in records if each["library"] == PREFIX + library]
    (expected,) = [point for point in RELEASED[library] if has(params, point)]
    assert linked(library, "by_usage") == [expected]


@pytest.mark.parametrize("library", [name for name in RELEASED if "host" not in name])
def test_default_archs(library):
    points = points_of(library, "by_default")
    assert points
    for archs in (set(point["archs"]) for point in points):
        if "hopper" in library:
            assert "sm_90a" in archs
        else:
            assert {"sm_80", "sm_90"} <= archs and archs & {"compute_80", "compute_90"}


@each_library
def test_the_reports_and_the_sources(library):
    package, name = library.split(":")
    assert name in (ROOT / f"{EXTENSIONS[package]}.report.txt").read_text()
    sources = {path.name for path in (ROOT / "csrc" / package).rglob("*")}
    assert {point["file"] for point in points_of(library, "by_default")} <= sources


def test_the_wheel():
    (wheel,) = ROOT.glob("dist/flash_kernels-*-py3-none-manylinux_*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {"flash_kernels/__init__.py", "flash_kernels/py.typed"} <= set(names)
    assert {"LICENSE", "NOTICE"} <= {name.rpartition("/")[2] for name in names}
