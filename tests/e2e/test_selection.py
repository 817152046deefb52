"""Subsets, by flag and from a BUILD file."""

import shlex

import pytest
from consumer import Starlark, call
from samples import ask, binary, declare, library, points


def selected(package, name, *terms):
    flags = [f"--//.:{name}.select={term}" for term in terms]
    return sorted(point["file"].removesuffix(".cc") for point in package.manifest(name, *flags))


def test_widening_compiles_only_the_new_points(package):
    declare(package)
    fp16 = "--//.:k.select=dtype=fp16"
    assert package.build(":probe", fp16, "--//.:k.select=width=64").kernels == ["k_fp16_width64"]
    wider = package.build(":probe", fp16)
    assert wider.kernels == ["k_fp16_width128"]
    assert len(wider.other_compiles) == 1
    assert package.build(":probe").kernels == ["k_bf16_width128", "k_bf16_width64"]


def test_a_miss_prints_the_flags_that_build_the_point(package):
    declare(package)
    package.build(":probe", "--//.:k.select=dtype=fp16", "--//.:k.select=width=64")
    *miss, advice = ask(package, "bf16 64")
    assert miss == [
        "//.:k has no kernel for dtype=bf16 width=64.",
        "Built: 1 of 4 points",
        "  dtype=fp16 width=64",
        "To build the point dtype=bf16 width=64:",
    ]
    flags = shlex.split(advice.removeprefix("  change the selection to "))
    assert package.build(":probe", *flags).kernels == ["k_bf16_width64"]
    assert ask(package, "bf16 64", "fp16 64") == ["bf16 64", "fp16 64"]


def test_an_axis_that_a_library_lacks_does_not_filter_it(package):
    package.write("binding.cc", "")
    package.write("other.j2", "")
    other_points = Starlark('product(dtype = ["fp16", "e4m3"], fused = [False, True])')
    declare(
        package,
        library("other", points=other_points, template="other.j2", signature=None),
        'cc_library(name = "between", deps = [":other"])',
        'py_extension(name = "ext", srcs = ["binding.cc"], deps = [":k", ":between"])',
    )
    assert selected(package, "ext", "width=64", "dtype=fp16") == [
        "k_fp16_width64",
        "other_fp16",
        "other_fp16_fused",
    ]
    assert selected(package, "ext", "dtype=e4m3", "fused=true") == ["other_e4m3_fused"]
    assert selected(package, "ext", "library=k", "file=k_bf16_width64.cc") == ["k_bf16_width64"]
    assert "no point matches dtype=e4m3 and width=64" in package.error(
        ":ext", "--//.:ext.select=dtype=e4m3", "--//.:ext.select=width=64"
    )


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        (["widht=64"], 'unknown axis "widht"; the valid choices are: file, library, dtype, width'),
        (["width=65"], 'axis width has no value "65"; the valid choices are: 64, 128'),
        (["dtype=FP16"], 'axis dtype has no value "FP16"; the valid choices are: fp16, bf16'),
        (["width="], "no value is given for axis width; the valid choices are: 64, 128"),
        (["64"], 'the term "64" is not of the form axis=value,value'),
        (
            ["width=64", "width=128"],
            "no point matches width=64 and width=128; "
            "the points that can be selected have width=64, 128",
        ),
    ],
)
def test_mistakes(package, terms, message):
    declare(package)
    flags = [f"--//.:k.select={term}" for term in terms]
    assert f"--//.:k.select: {message}" in package.error(":k", *flags)


def test_stray_characters_in_a_selection(package):
    declare(package)
    term = "\ufeff width = 64 , 128,\r\n\r\n dtype=bf16\r"
    assert selected(package, "k", term) == ["k_bf16_width128", "k_bf16_width64"]


def test_a_value_may_hold_commas(package):
    declare(package, points=points(["pair<a, b>", "a", "b>"], [1]))
    manifest = package.manifest("k", "--//.:k.select=dtype=a,pair<a, b>")
    assert [point["params"]["dtype"] for point in manifest] == ["pair<a, b>", "a"]


def test_two_binaries_link_different_subsets_of_the_same_objects(package):
    declare(
        package,
        'cc_library(name = "between", deps = [":k"])',
        call("kernel_subset", name="narrow", deps=[":between"], select=["width=64"]),
        call("kernel_subset", name="half", deps=[":k"], select=["dtype=fp16"]),
        binary("narrow_probe", ":narrow"),
        binary("half_probe", ":half"),
    )
    build = package.build(":narrow_probe", ":half_probe")
    assert build.kernels == ["k_bf16_width64", "k_fp16_width128", "k_fp16_width64"]
    assert ask(package, "bf16 64", program="narrow_probe") == ["bf16 64"]
    assert ask(package, "fp16 128", program="half_probe") == ["fp16 128"]
    assert ask(package, "fp16 128", program="narrow_probe")[-1] == (
        '  set select = ["width=64,128"] on //.:narrow'
    )
    assert b"bf16 64" not in (package.bin / "half_probe").read_bytes()
