"""A tuner that runs an op, from a script in Python. test_tuning.py has what all tuners do."""

import subprocess
import sys

import pytest
from consumer import MODULE, Package, call, framework_environment

# A point is fast if its tile is n. The faulty ones are the fastest of all.
TEMPLATE = """\
#include <signal.h>
#include <unistd.h>
int {{ symbol }}(const float* x, float* calls, float* out, int n) {
  if (n % {{ tile }}) return -1;
  *calls += {{ 2 if fault == "state" else 1 }};
  if ({{ fault == "crash" }}) raise(SIGSEGV);
  if ({{ fault == "none" }}) usleep(n == {{ tile }} ? 100 : 20000);
  for (int i = {{ "n" if fault == "idle" else 0 }}; i < n; ++i) out[i] = 2 * x[i];
  if ({{ fault == "last" }}) out[n - 1] *= 1.01f;
  return 0;
}
"""

SCRIPT = """\
import os

library = __import__(os.environ["LIBRARY"])
exec(os.environ.get("SETTING", ""))


def inputs(dtype, n):
    assert dtype == "fp32"
    return eval(os.environ.get("INPUTS", "library.ones(n, dtype=library.float32), calls()"))


def calls():
    return library.zeros(1, dtype=library.float32)


def reference(x, calls):
    calls += 1
    return 2 * x
"""

FAULTS = {"idle": "wrong", "last": "wrong", "state": "wrong", "crash": "crashed"}


@pytest.fixture(scope="module")
def tune(module, tmp_path_factory, simulated_sleep):
    package = Package(module, "op_tuner")
    for name, text in {"k.j2": TEMPLATE, "trial.py": SCRIPT, "k.table": ""}.items():
        package.write(name, text)
    (module.root / "MODULE.bazel").write_text(
        MODULE
        + 'kernel_table = use_repo_rule("@rules_kernelgen//rules:defs.bzl", "kernel_table")\n'
        + call("kernel_table", name="table", src="//op_tuner:k.table")
    )
    points = [(4, "none"), (8, "none"), *((8, fault) for fault in FAULTS)]
    package.declare(
        call(
            "kernel_library",
            name="k",
            template="k.j2",
            points=[{"dtype": "fp32", "tile": tile, "fault": fault} for tile, fault in points],
            language="c++",
            signature="int(const float*, float*, float*, int)",
            key=["dtype"],
            declined="result == -1",
        ),
        call(
            "kernel_tuning",
            name="tuned",
            library=":k",
            table="@table",
            sizes=["n"],
            problems=[{"dtype": "fp32", "n": n} for n in [4, 8]],
            tuner_op=":double",
            tuner_script="trial.py",
        ),
        call(
            "kernel_op",
            name="double",
            library=":tuned",
            schema="(x: dtype[n], calls: mutable(fp32[1])) -> dtype[n]",
            call="x, calls, out, n",
        ),
        loads='load("@rules_kernelgen//rules:defs.bzl", "kernel_tuning")',
    )
    package.build(":tuned.tuner")

    usual = {"LIBRARY": "numpy", "LD_PRELOAD": simulated_sleep}

    def run(*arguments, **environment):
        folder = tmp_path_factory.mktemp("tuner")
        result = subprocess.run(
            [sys.executable, package.bin / "tuned.tuner", "--rounds=3", *arguments],
            cwd=folder,
            env=framework_environment() | usual | environment,
            capture_output=True,
            text=True,
        )
        lines = (folder / "k.table").read_text().splitlines() if result.returncode == 0 else []
        rows = [line.split(" | ") for line in lines if line.startswith("host")]
        return {(row[1][-3:], row[2], row[-1]) for row in rows if row[2] != "also"}, result.stderr

    yield run
    (module.root / "MODULE.bazel").write_text(MODULE)


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_the_fastest_right_point_wins(tune, library):
    rows, messages = tune(LIBRARY=library)
    assert rows == {
        ("n=4", "best", "fault=none tile=4"),
        ("n=8", "best", "fault=none tile=8"),
        *(("n=8", place, f"fault={fault} tile=8") for fault, place in FAULTS.items()),
    }, messages
    assert "result 0 has nan at (0,); expected 2.0" in messages
    assert "argument 1 has 2.0 at (0,); expected 1.0" in messages


@pytest.mark.parametrize(
    "setting", ["TOLERANCE = 0.02", "check = lambda ours, theirs: ours[0] == theirs[0]"]
)
def test_the_script_may_say_what_is_right(tune, setting):
    rows, messages = tune("--problem=dtype=fp32 n=8", SETTING=setting)
    assert ("n=8", "wrong", "fault=idle tile=8") in rows, messages
    assert ("n=8", "wrong", "fault=last tile=8") not in rows


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ("library.ones(3, 'float32'), calls()", "the inputs have n=3; expected the problem's 4"),
        ("dict(x=library.ones((n, 1), 'float32'), calls=calls())", "ValueError: x has"),
        ("[1, 2]", "inputs returned no torch tensor and no NumPy array"),
        ("1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_mistake_in_the_script_is_not_held_against_a_point(tune, inputs, message):
    rows, messages = tune("--problem=dtype=fp32 n=4", INPUTS=inputs)
    assert message in messages
    assert not rows
    assert "dropped" not in messages
