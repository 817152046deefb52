"""Tuners, tables and their dispatchers, on C++ points."""

import json
import random
import shutil
import subprocess

import pytest
from consumer import MODULE, Package, call, user_environment

LOADS = 'load("@rules_kernelgen//rules:defs.bzl", "kernel_tuning")'

# A point is the faster the nearer its tile is to n. The faulty ones are the fastest of all.
TEMPLATE = """\
#include <signal.h>
#include <unistd.h>
int {{ symbol }}(int n, int* out) {
{% if fault == "wrong on large" %}
  *out = n < 1000 ? 2 * n : 0;
{% elif fault == "crash" %}
  raise(SIGSEGV);
{% elif fault == "hang" %}
  pause();
{% elif fault != "idle" %}
  if (n % {{ tile[1] }}) return -1;
  usleep(n == {{ tile[0] }} ? 100 : 100000);
  *out = 2 * n;
{% endif %}
  return {{ tile[0] }};
}
"""

TRIAL = """\
#include <cstdlib>
#include "./tuned.tuner.h"
struct Trial {
  explicit Trial(const tuned::Key& key) : n(key.n) {}
  int run(const tuned::Kernel& kernel) { return kernel(n, &out); }
  bool check() const { return out == 2 * n || getenv("ALWAYS_RIGHT"); }
  int n, out = 0;
};
int main() { return tuned::tune<Trial>(); }
"""

# Each line of input is a dtype, n, and an arch for `get`, or 0 for `call`.
PROBE = """\
#include <cstdio>
#include <cstdlib>
#include "./tuned.dispatch.h"
static int allocations;
void* operator new(size_t bytes) { return ++allocations, malloc(bytes); }
int main() {
  char dtype[64];
  for (int n, arch, out; scanf("%s %d %d", dtype, &n, &arch) == 3;) {
    try {
      allocations = 0;
      if (arch) {
        printf("%d", int(tuned::get({dtype, n}, arch).params.tile[0]));
      } else {
        const auto served = tuned::call({dtype, n}, n, &out);
        printf("%s %d", served.backend.data(), served.result);
      }
      puts(allocations ? " allocates" : "");
    } catch (const kernelgen::MissingKernel& error) {
      puts(error.what());
    }
  }
}
"""


def point(tile, fault=None, dtype="a"):
    return {"dtype": dtype, "tile": tile, "fault": fault}


SOUND = [point((10, 2)), point((100, 2)), point((1000, 2))]
FAULTY = [point((1, 1), fault) for fault in ["wrong on large", "idle", "crash", "hang"]]


def declare(package, **tuning):
    library = {"template": "k.j2", "language": "c++", "signature": "int(int, int*)"}
    library |= {"key": ["dtype"]}
    tuning = {"problems": [{"dtype": "a", "n": n} for n in [10, 1000]]} | tuning
    package.declare(
        call("kernel_library", name="fast", points=FAULTY + SOUND, **library),
        call(
            "kernel_library", name="any", points=[point((3, 1), dtype=d) for d in "ab"], **library
        ),
        call(
            "kernel_chain",
            name="all",
            backends={"first": ":fast", "last": ":any"},
            declined="result < 0",
        ),
        call(
            "kernel_tuning",
            name="tuned",
            library=":all",
            table="@table",
            sizes=["n"],
            tuner_srcs=["trial.cc"],
            **tuning,
        ),
        call("cc_binary", name="probe", srcs=["probe.cc"], copts=["-std=c++17"], deps=[":tuned"]),
        loads=LOADS,
    )


@pytest.fixture(scope="module")
def shared(module):
    """One package for all the tests here, so that each source is compiled once."""
    package = Package(module, "tuning")
    (module.root / "MODULE.bazel").write_text(
        MODULE
        + 'kernel_table = use_repo_rule("@rules_kernelgen//rules:defs.bzl", "kernel_table")\n'
        + call("kernel_table", name="table", src="//tuning:k.table")
        + "\n"
        + 'kernel_usage = use_repo_rule("@rules_kernelgen//rules:defs.bzl", "kernel_usage")\n'
        + call("kernel_usage", name="used", srcs=["//tuning:used.jsonl"])
    )
    yield package
    (module.root / "MODULE.bazel").write_text(MODULE)


@pytest.fixture
def package(shared):
    for name, text in {"k.j2": TEMPLATE, "trial.cc": TRIAL, "probe.cc": PROBE}.items():
        shared.write(name, text)
    shared.write("k.table", "")
    declare(shared)
    return shared


def ask(package, *questions, **environment):
    return package.execute("probe", stdin="\n".join(questions), **environment)


def tiles(package):
    return sorted(each["params"]["tile"][0] for each in package.manifest("tuned"))


def rows(path, *places):
    cells = [line.split(" | ") for line in path.read_text().splitlines()[2:]]
    return [(row[1], row[2], row[6]) for row in cells if row[2] in places]


def test_from_an_empty_table_to_calls_by_size(package, tmp_path, simulated_sleep):
    assert "its table is empty" in package.build(":tuned", "--nobuild").messages
    clock = f"--run_under=env LD_PRELOAD={simulated_sleep}"
    options = "--rounds=3", "--timeout=5", "--between=none"
    run = package.bazel("run", clock, ":tuned.tuner", "--", *options)
    assert "[2/2] dtype=a n=1000" in run.messages
    assert "Segmentation fault" in run.messages
    table = package.folder / "k.table"
    assert rows(table, "best", "wrong", "crashed", "hung") == [
        ("dtype=a n=10", "best", "fault=none tile=(10,2)"),
        ("dtype=a n=10", "wrong", "fault=idle tile=(1,1)"),
        ("dtype=a n=10", "crashed", "fault=crash tile=(1,1)"),
        ("dtype=a n=10", "hung", "fault=hang tile=(1,1)"),
        ("dtype=a n=1000", "best", "fault=none tile=(1000,2)"),
        ("dtype=a n=1000", "wrong", "fault=wrong%20on%20large tile=(1,1)"),
    ]
    assert not list(package.folder.glob("*.journal"))

    assert tiles(package) == [3, 3, 10, 1000]
    test = package.bazel("test", ":probe", ":tuned.test", "--test_output=all")
    assert "4 of 9 points are linked, for 2 tuned problems." in test.output
    assert "has changed" not in test.output
    answers = ask(package, "a 10 0", "a 70 0", "a 72 0", "a 5000 0", "a 11 0", "b 10 0", "c 1 0")
    assert answers[:6] == ["first 10", "first 10", "first 1000", "first 1000", "last 3", "last 3"]
    assert answers[6] == "//.:tuned has no point for dtype=c n=1"

    # A recorded workload, tuned by a copy of the tuner that has neither Bazel nor the table.
    ask(package, "a 100 0", "a 100 0", KERNELGEN_USAGE_FILE=str(tmp_path / "usage.jsonl"))
    (record,) = map(json.loads, (tmp_path / "usage.jsonl").read_text().splitlines())
    assert (record["library"], record["sizes"]) == ("@consumer//tuning:fast", {"n": 100})
    package.build(":tuned.tuner")
    shutil.copy(package.bin / "tuned.tuner", tmp_path)

    def alone(*arguments, **environment):
        command = [tmp_path / "tuned.tuner", "--rounds=3", *arguments]
        options = {"cwd": tmp_path, "capture_output": True, "text": True}
        return subprocess.run(command, env=user_environment() | environment, **options)

    result = alone("--workload=usage.jsonl", LD_PRELOAD=simulated_sleep)
    assert (result.returncode, "dropped" in result.stderr) == (0, False), result.stderr
    assert [row[2][11:] for row in rows(tmp_path / "k.table", "best")] == [
        "tile=(10,2)",
        "tile=(100,2)",
        "tile=(1000,2)",
    ]
    result = alone("--problem", "n=10 dtype=b", ALWAYS_RIGHT="1")
    assert result.returncode == 1
    assert "check() is true before a kernel has run" in result.stderr

    # Remarks are no part of a point's code, and a branch is part only of the points that take it.
    package.write("k.j2", "// A remark.\n" + TEMPLATE.replace("pause()", "sleep(99)"))
    output = package.bazel("test", ":tuned.test", "--test_output=all").output
    hung = 1 + [" hung " in line for line in table.read_text().splitlines()].index(True)
    assert [line for line in output.splitlines() if "k.table" in line] == [
        f"  //tuning:k.table, line {hung}: dtype=a n=10 on host"
    ]


WRITTEN = """\
version 1
host | dtype=a n=10 | best | 10 | - | fast | tile=(10,2)
host | dtype=a n=10 | also | 11 | - | fast | tile=(100,2)
host | dtype=a n=1000 | best | 10 | - | fast | tile=(1000,2)
host | dtype=a n=1000 | also | 12.1 | - | fast | tile=(100,2)
"""


def test_a_cap_links_the_all_rounder_and_states_the_loss(package):
    package.write("k.table", WRITTEN)
    declare(package, max_points=3)
    output = package.bazel("test", ":probe", ":tuned.test", "--test_output=all").output
    assert "15.4% longer than their winners as a geometric mean, and at most 21.0%" in output
    assert ask(package, "a 10 0", "a 1000 0") == ["first 100", "first 100"]


def test_a_record_of_a_former_winner_keeps_its_successors(package):
    package.write("k.table", WRITTEN)
    no_candidate = (77, 2)
    for tile, linked in [((10, 2), [10]), ((100, 2), [10, 1000]), (no_candidate, [10, 1000])]:
        record = {"version": 1, "library": "//tuning:fast", "params": point(tile), "hit": True}
        package.write("used.jsonl", json.dumps(record))
        points = package.manifest("tuned", "--//tuning:tuned.usage=@used")
        assert sorted(each["params"]["tile"][0] for each in points) == linked


def test_rows_of_the_arch_come_first_and_then_the_default(package):
    text = WRITTEN.replace("host", "sm_90 A GPU") + "sm_80 | dtype=a n=1 | best | - | - | any |\n"
    package.write("k.table", b"\xef\xbb\xbf" + text.replace("\n", "\r\n\r\n").encode())
    declare(package, default=[{"tile": (100, 2)}])
    package.build(":probe")
    answers = ask(package, "a 10 90", "a 900 90", "a 10 80", "a 10 100", "a 10 0")
    assert answers == ["10", "1000", "3", "100", "first 100"]
    declare(package)
    package.build(":probe", ":tuned.report")
    assert ask(package, "a 1 100", "a 900 100") == ["10", "1000"]
    report = (package.bin / "tuned.report.json").read_text()
    assert (report.count('"reachable": true'), report.count('"reachable": false')) == (4, 0)


def test_a_choice_does_not_depend_on_the_calls_before_it(package):
    """A thread remembers its recent choices, and has room for fewer than these."""
    text = WRITTEN.replace("host", "sm_90 A GPU") + "sm_80 | dtype=a n=1 | best | - | - | any |\n"
    package.write("k.table", text)
    package.build(":probe")
    cases = [(d, n, arch) for d in "ab" for n in range(2, 200, 9) for arch in (80, 90)]
    calls = random.Random(0).choices(cases, k=2000)
    expected = [3 if d == "b" or arch == 80 else 10 if n < 71 else 1000 for d, n, arch in calls]
    assert ask(package, *("{} {} {}".format(*each) for each in calls)) == list(map(str, expected))


def test_faulty_rows_fail_the_test_but_not_the_build(package):
    lines = WRITTEN.splitlines()
    package.write("k.table", "\n".join([*lines, lines[1]]).replace("(1000,2)", "(999,2)"))
    assert tiles(package) == [3, 3, 10, 100]
    output = package.bazel("test", ":tuned.test", "--test_output=all", succeeds=False).output
    assert 'line 4: it names no point: axis tile has no value "(999,2)"; the valid' in output
    assert "line 6: it is a duplicate of line 2" in output


def test_mistakes(package):
    with (package.folder / "BUILD.bazel").open("a") as file:
        file.write(call("kernel_chain", name="outer", backends={"x": ":tuned"}))
    assert "chain the libraries, and tune the chain" in package.error(":outer")
    declare(package, problems=[{"dtype": "c", "n": 1}])
    assert (
        "dtype is c; the valid choices are: a, b"
        in package.build(":tuned.tuner", succeeds=False).messages
    )
    (package.folder / "k.table").unlink()
    assert "//.:k.table does not exist; create it as an empty file" in package.error(":tuned")


ROUNDING_PROBE = """\
#include <cstdio>
#include "./tuned.dispatch.h"
int main() {
  for (int width : {30, 60, 64, 100, 129}) {
    const auto kernel = tuned::find({width});
    printf("%s\\n", kernel ? kernel->point.data() : "none");
  }
}
"""


def test_a_row_serves_the_calls_that_round_up_to_it(package):
    package.write("k.j2", "void {{ symbol }}() {}  // {{ width }} {{ way }}\n")
    package.write("probe.cc", ROUNDING_PROBE)
    package.write("k.table", "version 1\nhost | width=64 | best | - | - | k | way=1 width=128\n")
    points = [{"width": width, "way": way} for width in [32, 64, 128] for way in [0, 1]]
    library = {"template": "k.j2", "language": "c++", "signature": "void()", "key": ["width"]}
    package.declare(
        call("kernel_library", name="k", points=points, round_up=["width"], **library),
        call("kernel_tuning", name="tuned", library=":k", table="@table"),
        call("cc_binary", name="probe", srcs=["probe.cc"], copts=["-std=c++17"], deps=[":tuned"]),
        loads=LOADS,
    )
    assert set(package.build(":probe").kernels) <= {
        "k_way0_width32",
        "k_way0_width64",
        "k_way1_width128",
    }
    assert ask(package) == ["way=0 width=32", *["way=1 width=128"] * 3, "none"]
