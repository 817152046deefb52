"""What a user's function is told when it goes wrong. tests/e2e has it under Bazel."""

import random
import sys

import pytest

from kernelgen.generate.user_generator import UserGenerator
from kernelgen.model import UserError

MISTAKES = {
    "def generate(point):\n    return point['widht']": 'File "pkg/emit.py", line 2.*KeyError.*n=1',
    "def generate(point):\n    print('text')": "returned None; expected the text",
    "def emit(point): ...": "no function 'generate'; the valid choices for `function` are: emit",
    "import sys\nsys.exit(2)": "exits, with 2; keep what it does as a script under",
    "import absent": "No module named 'absent'.*only the srcs, deps and data",
    "def generate(point:": "SyntaxError",
    "import os\ndef generate(point):\n    os._exit(3)": "pkg/emit.py died, with 3",
    "from pathlib import Path\n"
    "try:\n    Path(__file__).resolve().with_name('other.txt').read_text()\n"
    "except Exception:\n    pass": "it reads pkg/other.txt, which the build does not know of",
}


@pytest.fixture
def render(tmp_path, monkeypatch):
    """Lays the script out as Bazel does, with a link to it among the runfiles."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    source, link = tmp_path / "repository/pkg/emit.py", tmp_path / "runfiles/_main/pkg/emit.py"

    def render(script):
        for path in [source, link]:
            path.parent.mkdir(parents=True)
        source.write_text(script, encoding="utf-8")
        source.with_name("other.txt").touch()
        link.symlink_to(source)
        generator = UserGenerator(tmp_path / "runfiles", "_main/pkg/emit.py", "generate")
        return generator.render({"n": 1, "tile": [8, 4]}, "f")

    yield render
    sys.modules.pop("emit", None)


@pytest.mark.parametrize("script", MISTAKES, ids=range(len(MISTAKES)))
def test_mistakes(render, script):
    with pytest.raises(UserError, match="(?s)" + MISTAKES[script]):
        render(script)


def test_a_script_with_a_bom_and_crlf_gets_the_point(render):
    script = "\ufeffdef generate(point):\r\n    return f'é {point}'\r\n"
    assert render(script) == "é {'n': 1, 'tile': (8, 4), 'symbol': 'f'}"


def test_random_numbers_follow_from_the_point(render):
    script = "import random\ndef generate(point):\n    return str(random.random())"
    assert render(script) == str(random.Random("f").random())
