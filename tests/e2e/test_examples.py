"""The examples module, as a user would build it."""

import pytest
from consumer import Module, unpack_snapshot


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    module = Module(unpack_snapshot(folder / "checkout") / "examples", folder / "output")
    yield module
    module.close()


def test_the_quick_start(examples):
    assert examples.bazel("run", "//quickstart:demo").output == "[ 0.  1.  8. 27.]\n"


def test_their_own_tests(examples, capsys):
    run = examples.bazel("test", "//...", "--test_output=errors", log=False)
    with capsys.disabled():  # It lists those that were skipped.
        print(run.output)
    assert "PASSED" in run.output
