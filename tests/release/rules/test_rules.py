"""The rules, the command and the stored formats, as the release at 99c6ba9 has them."""

import importlib
import json
import re
import shutil
from pathlib import Path

import pytest
from consumer import Module, unpack_snapshot

STORED = Path(__file__).with_name("stored")
ARCHS = "--@rules_cuda//cuda:archs="

# These depend on the machine or on the compiler.
MEASURED = {"cpu_seconds", "peak_mb", "suggested_memory_mb", "object_bytes", "registers", "name"}


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    root = unpack_snapshot(folder / "ruleset") / "tests/release/rules/module"
    shutil.copy(STORED / "usage.jsonl", root / "lib")
    module = Module(root, folder / "output")
    yield module
    module.close()


def load(path):
    return json.loads(path.read_text())


def assert_holds(today, stored, where=""):
    """A later release may add fields to a format."""
    if isinstance(stored, dict):
        for field, value in stored.items():
            assert field in today, where
            if field in MEASURED:
                assert isinstance(today[field], type(value) if field == "name" else int | float)
            else:
                assert_holds(today[field], value, f"{where}/{field}")
    elif isinstance(stored, list):
        assert len(today) == len(stored), where
        for new, old in zip(today, stored, strict=True):
            assert_holds(new, old, where)
    else:
        assert today == stored, where


def test_the_programs_pass_and_record_their_usage(user, tmp_path):
    record = tmp_path / "usage.jsonl"
    run = user.bazel("test", "//...", "--test_output=errors", log=False)
    assert run.output.count("PASSED") == 3
    recording = f"--run_under=env KERNELGEN_USAGE_FILE={record}"
    user.bazel("run", "//app:cpp_test", recording, log=False)
    today = [json.loads(line) for line in record.read_text().splitlines()]
    stored = [json.loads(line) for line in (STORED / "usage.jsonl").read_text().splitlines()]
    assert_holds(today, stored)


def test_every_macro_has_the_same_targets(user):
    names = ["lib:size", "lib:narrow", "lib:chain", "app:sizes"]
    ends = ["srcs", "manifest", "report", "compile_commands", "select", "usage"]
    user.bazel("build", *[f"//{name}.{end}" for name in names for end in ends], log=False)
    built = user.root / "bazel-bin/lib"
    assert_holds(load(built / "size.manifest.json"), load(STORED / "manifest.json"))
    assert "sizeof(int16_t)" in (built / "size.srcs/size_i16_8_fused.cc").read_text()
    assert (built / "any.srcs/any_n3_b.cc").read_text().endswith("template int times<3>(int);\n")
    assert "dtype=i32 fused=false width=8" in (built / "size.report.html").read_text()
    assert "dtype=i32 fused=false width=8" in (built / "size.report.txt").read_text()


def test_the_report_and_the_compile_commands(user):
    assert "2 points" in user.bazel("run", "//cuda:fill.report", log=False).output
    text = (user.root / "bazel-bin/cuda/fill.report.json").read_text()
    stored = (STORED / "report.json").read_text()
    assert_holds(*(json.loads(re.sub(r"bazel-out/[^\"]*/", "", each)) for each in [text, stored]))

    user.bazel("run", "//lib:narrow.compile_commands", log=False)
    files = {Path(entry["file"]).name for entry in load(user.root / "compile_commands.json")}
    assert files == {"size_i16_8.cc", "size_i16_8_fused.cc", "types.h"}


def test_the_flags(user):
    flags = [
        "--//lib:size.select=fused=false",
        "--//lib:narrow.select=file=size_i16_8.cc",
        "--//lib:chain.backends=plain",
        "--//lib:chain.select=n=3",
        "--//lib:even.usage=@workload",
        "--//app:sizes.select=library=size",
        ARCHS + "sm_89",
    ]
    expected = {
        "lib:size": ["size_i16_8.cc", "size_i16_16.cc", "size_i32_8.cc"],
        "lib:narrow": ["size_i16_8.cc"],
        "lib:chain": ["any_n3_a.cc", "any_n3_b.cc"],
        "lib:even": ["even.cc", "even.cc"],
        "app:sizes": ["size_i32_8.cc"],
        "cuda:fill": ["fill_n1_portable.cu"],
    }
    user.bazel("build", *flags, *[f"//{name}.manifest" for name in expected], log=False)
    for name, files in expected.items():
        points = load(user.root / f"bazel-bin/{name.replace(':', '/')}.manifest.json")["points"]
        assert [point["file"] for point in points] == files
    assert points[0]["archs"] == ["sm_86"]


@pytest.fixture
def kernelgen(tmp_path, monkeypatch, capsys):
    """Calls what `pip install` makes the command of."""
    ruleset = unpack_snapshot(tmp_path / "ruleset")
    entry = re.search(r'kernelgen = "(.*):(\w+)"', (ruleset / "pyproject.toml").read_text())
    monkeypatch.chdir(ruleset / "tests/release/rules/module/lib")

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["kernelgen", *map(str, arguments)])
        assert not getattr(importlib.import_module(entry[1]), entry[2])()
        return [Path(line).name for line in capsys.readouterr().out.splitlines()]

    return run


def test_the_command_reads_a_stored_manifest(kernelgen, tmp_path):
    options = ["--include=extra.j2", "--spelling=dtype=i32=int32_t", "--name=size"]
    manifest = STORED / "manifest.json"
    files = kernelgen("size.cc.j2", "--out", tmp_path / "out", "--manifest", manifest, *options)
    points = load(manifest)["points"]
    assert files == [point["file"] for point in points]
    text = (tmp_path / "out" / files[-1]).read_text()
    assert f"Size {points[-1]['symbol']}(" in text
    assert "sizeof(int32_t)" in text


def test_the_command_reads_a_stored_folder_record(kernelgen, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    shutil.copy(STORED / "folder_record.json", out / ".even.kernelgen.json")
    for name in [*load(STORED / "folder_record.json")["files"], "mine.cc"]:
        (out / name).write_text("old")
    assert kernelgen("even.cc.j2", "--out", out, "--axis", "n=2,3") == ["even_n2.cc", "even_n3.cc"]
    assert {path.name for path in out.glob("[!.]*")} == {"even_n2.cc", "even_n3.cc", "mine.cc"}
    assert "x * 2;" in (out / "even_n2.cc").read_text()

    options = ["--axis=n=4", "--axis=on=false,true", "--file-name=e{n}{on:_on}", "--max-points=2"]
    assert kernelgen("even.cc.j2", "--out", out, *options) == ["e4.cc", "e4_on.cc"]
