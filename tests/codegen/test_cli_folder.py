import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from kernelgen.cli.main import main


@pytest.fixture(autouse=True)
def templates(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ["t.cu.j2", "t.cpp.j2", "t.other.cu.j2"]:
        Path(name).write_text(name + " {{ n }}")


def run(template, values, *arguments):
    return main([template, "--out=out", f"--axis=n={values}", *arguments])


def files():
    return {path.name for path in Path("out").glob("[!.]*")}


@pytest.mark.parametrize("step", [0, 50], ids=["equal", "different"])
def test_runs_at_once_take_turns(step):
    def generate(index):
        return run("t.cu.j2", ",".join(str(index * step + n) for n in range(100)))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(generate, range(12))) == [0] * 12
    assert len(files()) == 100
    assert files() == set(json.loads(Path("out/.t.kernelgen.json").read_text())["files"])


def test_templates_with_one_stem_keep_their_own_files():
    assert [run("t.cu.j2", "1,2"), run("t.cpp.j2", "1,2"), run("t.other.cu.j2", "3")] == [0, 0, 0]
    assert run("t.cu.j2", "2") == 0
    assert files() == {"t_n2.cu", "t_n1.cpp", "t_n2.cpp", "t_n3.cu"}


def test_only_a_named_run_replaces_the_file_of_another_template(capsys):
    assert [run("t.cu.j2", "1"), run("t.other.cu.j2", "1")] == [0, 1]
    assert "pass another --name to keep both" in capsys.readouterr().err
    assert Path("out/t_n1.cu").read_text() == "t.cu.j2 1"
    assert run("t.other.cu.j2", "1", "--name=t") == 0
    assert "t.cu.j2, and is replaced" in capsys.readouterr().err
    assert Path("out/t_n1.cu").read_text() == "t.other.cu.j2 1"


def test_a_renamed_template_removes_its_earlier_files():
    assert run("t.cu.j2", "1") == 0
    Path("t.cu.j2").rename("t.cc.j2")
    assert run("t.cc.j2", "1") == 0
    assert files() == {"t_n1.cc"}


def test_a_record_that_names_no_templates():
    Path("out").mkdir()
    for name in ["t_n1.cu", "t_n2.cu"]:
        Path("out", name).write_text("stale")
    Path("out/.t.kernelgen.json").write_text('{"version": 1, "files": ["t_n1.cu", "t_n2.cu"]}')
    assert [run("t.cpp.j2", "1"), len(files()), run("t.cu.j2", "2")] == [0, 3, 0]
    assert files() == {"t_n1.cpp", "t_n2.cu"}
    assert Path("out/t_n2.cu").read_text() == "t.cu.j2 2"
