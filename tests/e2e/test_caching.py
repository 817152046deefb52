"""Which actions really run after each kind of change."""

import shutil
from pathlib import Path

import pytest
from consumer import call
from samples import TEMPLATE, ask, declare, points

ALL = ["k_bf16_width128", "k_bf16_width64", "k_fp16_width128", "k_fp16_width64"]

both_languages = pytest.mark.parametrize("language", ["c++", "cuda"])


@both_languages
def test_only_new_points_compile(package, language):
    def build(dtypes, widths):
        declare(package, language=language, points=points(dtypes, widths))
        return package.build(":probe")

    assert build(["fp16", "bf16"], [64, 128]).kernels == ALL
    assert build(["fp16", "bf16"], [64, 128]).spawns == []

    added = build(["fp16", "bf16"], [32, 64, 128])
    assert added.kernels == ["k_bf16_width32", "k_fp16_width32"]
    assert [path.split("/")[-2] for path in added.other_compiles] == ["k.linkable", "k"]
    assert ask(package, "bf16 32") == ["bf16 32"]

    assert build(["bf16", "fp16"], [128, 32, 64]).kernels == []
    assert build(["bf16"], [128, 32]).kernels == []
    assert "has no kernel" in ask(package, "fp16 32")[0]


def test_edits_that_leave_the_text_alone_compile_nothing(package):
    declare(package)
    package.build(":probe")

    declare(package, template="{# A comment. #}" + TEMPLATE)
    build = package.build(":probe")
    assert len(build.executed("KernelGenerate")) == 4
    assert build.kernels == build.other_compiles == []

    generator = package.module.root / "../ruleset/codegen/kernelgen/model.py"
    original = generator.read_text()
    generator.write_text(original + "# A comment.\n")
    build = package.build(":probe")
    generator.write_text(original)
    assert len(build.executed("KernelGenerate")) == 7
    assert build.kernels == build.other_compiles == []


def test_real_edits_to_templates_rebuild(package):
    def build(outer, inner):
        package.write("part.j2", inner)
        text = 'const char* {{ symbol }}() { return "%s {%% include "part.j2" %%}"; }'
        declare(package, template=text % outer, template_includes=["part.j2"])
        assert package.build(":probe").kernels == ALL
        return ask(package, "fp16 64")

    assert build("a", "b") == ["a b"]
    assert build("c", "b") == ["c b"]
    assert build("c", "d") == ["c d"]


HEADERS = 'cc_library(name = "headers", hdrs = ["fp16.h", "bf16.h", "deep.h"])'


@both_languages
def test_a_header_edit_recompiles_the_points_that_include_it(package, language):
    def edit(name, text):
        package.write(name, text)
        return package.build(":probe").kernels

    package.write("fp16.h", '#define TEXT "a"\n')
    package.write("bf16.h", '#define TEXT "b"\n')
    template = '#include "./{{ dtype }}.h"\nconst char* {{ symbol }}() { return TEXT; }'
    declare(
        package,
        HEADERS,
        template=template,
        language=language,
        points=points(width=[64]),
        deps=[":headers"],
    )
    assert len(edit("deep.h", '#define TEXT "c"\n')) == 2
    assert edit("deep.h", '#define TEXT "d"\n') == []
    assert edit("fp16.h", '#include "deep.h"\n') == ["k_fp16_width64"]
    assert ask(package, "fp16 64", "bf16 64") == ["d", "b"]
    assert edit("deep.h", '#define TEXT "e"\n') == ["k_fp16_width64"]
    assert ask(package, "fp16 64", "bf16 64") == ["e", "b"]

    package.module.bazel("shutdown", log=False)
    assert edit("bf16.h", '#define TEXT "f"\n') == ["k_bf16_width64"]


@pytest.mark.parametrize(
    "condition", ["__CUDA_ARCH__ == 800", "__CUDA_ARCH__ == 900", "!__CUDA_ARCH__"]
)
def test_a_header_that_only_one_pass_includes_is_watched(package, condition):
    template = f'#if {condition}\n#include "./only.h"\n#endif\n{TEMPLATE}'
    declare(
        package,
        'cc_library(name = "headers", hdrs = ["only.h"])',
        template=template,
        language="cuda",
        archs=["80", "90"],
        points=points(["fp16"], [64]),
        deps=[":headers"],
    )
    for value in range(2):
        package.write("only.h", f"#define VALUE {value}\n")
        assert package.build(":k").kernels == ["k_fp16_width64"]


def test_wildcards_under_opt_compile_each_point_once(package):
    declare(package, language="cuda", points=points(["fp16"]))
    assert package.build("//./...", "-c", "opt").kernels == ["k_fp16_width128", "k_fp16_width64"]


def test_another_python_version_compiles_no_kernel(package, other_python_version):
    declare(package, language="cuda", points=points(["fp16"], [64]))
    assert package.build(":probe").kernels == ["k_fp16_width64"]
    flag = f"--@rules_python//python/config_settings:python_version={other_python_version}"
    assert package.build(":probe", flag).kernels == []


@pytest.mark.parametrize("kind", ["c++", "cuda", "device_only"])
def test_with_only_a_shared_cache_just_the_readers_of_a_change_compile(package, tmp_path, kind):
    def build(*deps):
        """Without its outputs, Bazel remembers no more of a compile than a fresh checkout does."""
        declare(
            package,
            HEADERS,
            call("cc_library", name="new", hdrs=["new/new.h"], includes=["new"]),
            call("cuda_library", name="device", hdrs=["new/new.h"]),
            loads='load("@rules_cuda//cuda:defs.bzl", "cuda_library")',
            template='#include "./{{ dtype }}.h"\n' + function,
            points=points(width=[64]),
            deps=[":headers", *deps],
            **options,
        )
        shutil.rmtree(package.bin, ignore_errors=True)
        result = package.build(":k", f"--disk_cache={tmp_path}", "--remote_download_all")
        paths = result.executed("KernelCompile") + result.executed("KernelDeviceCompile")
        return sorted(Path(path).name.split("_")[1] for path in paths)

    options, function = {"language": kind}, "const char* {{ symbol }}() { return nullptr; }"
    if kind == "device_only":
        options = {"language": "cuda", "archs": ["80"], kind: True, "signature": "void()"}
        function = 'extern "C" __global__ void {{ symbol }}() {}'
    for header in ["fp16.h", "bf16.h", "deep.h", "new/new.h"]:
        package.write(header, f"// {header}\n")
    package.write("fp16.h", '#include "deep.h"\n')
    assert build() == ["bf16", "fp16"]
    package.write("deep.h", "// An edit.\n")
    assert build() == ["fp16"]
    assert build(":new", *[":device"] * (kind != "c++")) == []
    package.write("bf16.h", "#include <new.h>\n")
    assert build(":new") == ["bf16"]
