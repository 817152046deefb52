"""The modules that the manifest lists, for two sets of target archs."""

import json
from collections import Counter
from pathlib import Path

PACKAGE = Path("flashinfer")
AMPERE, HOPPER = (
    json.loads((PACKAGE / name).read_text())["points"] for name in ["ampere.json", "hopper.json"]
)

ON_ANY_ARCH = {
    "single_decode": 216,
    "batch_decode": 216,
    "persistent": 36,
    "fa2_single_prefill": 432,
    "fa2_batch_prefill": 432,
    "fixed": 2,
}


def combinations(prefix, *axes):
    return {
        tuple(point["params"][axis] for axis in axes)
        for point in HOPPER
        if point["library"].startswith(prefix)
    }


def test_hopper_has_every_module():
    fa3 = {"fa3_single_prefill": 24, "fa3_batch_prefill": 24}
    assert Counter(point["library"] for point in HOPPER) == ON_ANY_ARCH | fa3
    assert len({point["file"] for point in HOPPER}) == 1382


def test_ampere_has_no_fa3():
    assert Counter(point["library"] for point in AMPERE) == ON_ANY_ARCH


def test_dtypes_differ_only_with_a_one_byte_cache():
    for library in ON_ANY_ARCH.keys() - {"fixed"}:
        assert combinations(library, "dtype", "kv_dtype") == {
            (q, kv) for q in ["f16", "bf16"] for kv in [q, "e4m3", "e5m2"]
        }


def test_where_fa3_applies():
    assert combinations("fa3", "dtype", "kv_dtype", "posenc", "fp16_qk") == {
        ("f16", "f16", "none", False),
        ("bf16", "bf16", "none", False),
    }
    fa3 = [point for point in HOPPER if point["library"].startswith("fa3")]
    assert {tuple(point["archs"]) for point in fa3} == {("sm_90a",)}


def test_the_fixed_modules():
    assert combinations("fixed", "module") == {("page",), ("quantization",)}


def test_each_module_has_a_source_of_its_own():
    texts = {(PACKAGE / f"{p['library']}.srcs" / p["file"]).read_text() for p in AMPERE}
    assert len(texts) == len(AMPERE)
