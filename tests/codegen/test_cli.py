import json
import os
from pathlib import Path

import pytest

from kernelgen.cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("k.cu.j2").write_text("{{ dtype }} {{ width * 2 }}\n")

    def run(*arguments, status=0):
        assert main(["k.cu.j2", "--out=out", *arguments]) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out.splitlines()

    return run


def files():
    return {path.name: path.read_text() for path in Path("out").glob("[!.]*")}


def test_a_product(run):
    axes = ['--axis=dtype=fp16, "P<a, b>"', "--axis=width=64", "--axis=fused=False,true"]
    listed = run(*axes, "--spelling=dtype=fp16=__half", "--file-name={dtype}{fused:_fused}")
    assert listed[:2] == ["out/fp16.cu", "out/fp16_fused.cu"]
    assert [Path(path).read_text() for path in listed[1:3]] == ["__half 128\n", "P<a, b> 128\n"]


def test_only_changes_are_written_and_only_its_own_files_removed(run):
    run("--axis=dtype=a", "--axis=width=1,2")
    run("--axis=dtype=a", "--axis=width=1", "--name=other")
    Path("out/k_a_width9.cu").write_text("mine")
    os.utime("out/k_a_width2.cu", (0, 0))
    run("--axis=dtype=a", "--axis=width=2,3")
    assert Path("out/k_a_width2.cu").stat().st_mtime == 0
    expected = {
        "k_a_width2.cu": "a 4\n",
        "k_a_width3.cu": "a 6\n",
        "k_a_width9.cu": "mine",
        "other_a_width1.cu": "a 2\n",
    }
    assert files() == expected
    assert "was not generated for k" in run("--axis=dtype=a", "--axis=width=4,9", status=1)
    assert files() == expected


def write_manifest(file="both.cu", **fields):
    Path("k.cu.j2").write_text("int {{ symbol }} = {{ width * 2 }};\n")
    points = [
        {"library": "k", "params": {"dtype": "a", "width": w}, "file": file, "symbol": f"s{w}"}
        for w in [1, 2]
    ]
    text = json.dumps({"version": 1, "points": points} | fields, indent=1)
    Path("m.json").write_text(text, encoding="utf-8-sig", newline="\r\n")


def test_a_manifest(run):
    write_manifest()
    assert run("--manifest=m.json") == ["out/both.cu"]
    assert files() == {"both.cu": "int s1 = 2;\n\nint s2 = 4;\n"}
    assert "the valid choices for --name are: k" in run("--manifest=m.json", "--name=j", status=1)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"version": 2}, "m.json has version 2; this release reads version 1"),
        ({"points": [{}]}, "m.json is not a manifest: it lacks the field 'params'"),
        ({"points": [{"params": {"w": {}}, "file": "", "symbol": ""}]}, "of these, not {}"),
        ({"file": "../a.cu"}, "'../a.cu' cannot name a file"),
    ],
)
def test_a_bad_manifest(run, fields, message):
    write_manifest(**fields)
    assert message in run("--manifest=m.json", status=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "k.cu.j2:1: unknown variable 'width'; the valid choices are: dtype, symbol"),
        (["--axis=width="], "--axis 'width=': expected at least one value"),
        (["--axis=width=1,1"], "and none twice"),
        (["--axis=dtype=b"], "with a new identifier"),
        (["--axis=width=1,2", "--file-name={dtype}"], "have one file name, a.cu"),
        (["--axis=width=1", "--file-name={w}"], "the valid axes there are: dtype, width"),
        (["--axis=width=1", "--spelling=dtype=b=c"], "for one of: dtype=a, width=1"),
        ([f"--axis=x{i}=0,1,2,3,4,5,6,7,8,9" for i in range(9)], "1000000000 points are more"),
        (["--include=none.j2"], "No such file or directory: 'none.j2'"),
    ],
)
def test_a_mistake_writes_nothing(run, arguments, message):
    assert message in run("--axis=dtype=a", *arguments, status=1)
    assert not Path("out").exists()
