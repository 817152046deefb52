"""The cost report, the budget test and the compilation database."""

import json
import subprocess

import pytest
from consumer import Starlark, call
from samples import declare, points

# Its live values outnumber its registers from a width of about 20.
HUNGRY = """\
__global__ void __maxnreg__(32) {{ symbol }}_kernel(float* x) {
  __shared__ float tile[{{ width }}];
  float live[{{ width }}];
#pragma unroll
  for (int i = 0; i < {{ width }}; ++i) live[i] = x[i * threadIdx.x];
  tile[threadIdx.x] = live[0];
  __syncthreads();
#pragma unroll
  for (int i = 0; i < {{ width }}; ++i) x[i] = live[i] * tile[i];
}
const char* {{ symbol }}() { return ""; }
"""


def declare_hungry(package, *others):
    attributes = {"language": "cuda", "archs": ["80", "90a"], "points": points(["fp16"], [2, 64])}
    declare(package, *others, template=HUNGRY, **attributes)


def report(package, *flags, name="k"):
    package.build(f":{name}.report", *flags)
    return json.loads((package.bin / f"{name}.report.json").read_text())


def test_it_measures_the_builds_own_compiles(package):
    declare_hungry(package)
    build = package.build(":k")
    assert len(build.kernels) == 2
    assert "ptxas" not in build.messages
    run = package.bazel("run", ":k.report")
    assert run.kernels == []

    found = report(package)
    small, large = found["points"]
    assert found["version"] == 1
    assert small["archs"] == ["compute_80", "sm_80", "sm_90a"]
    assert (small["shared_bytes"], large["shared_bytes"]) == (8, 256)
    assert small["registers"] < large["registers"] == 32
    assert small["spill_bytes"] == 0 < large["spill_bytes"]
    assert large["object_bytes"] == (package.bin / "k.objects/k_fp16_width64.o").stat().st_size
    assert large["cpu_seconds"] > 0
    assert found["libraries"][0]["suggested_memory_mb"] > large["peak_mb"] > 20
    kernels = found["objects"][large["object"]]["kernels"]
    assert sorted(kernel["arch"] for kernel in kernels) == ["sm_80", "sm_90a"]

    (row,) = [line for line in run.output.splitlines() if "dtype=fp16 width=64" in line]
    assert row.split()[-4:] == ["32", "256", "-", f"{large['spill_bytes']:,}"]
    assert "dtype=fp16 width=64" in (package.bin / "k.report.html").read_text()


BATCHED = """\
#pragma once
template <int kWords>
__global__ void fill(int* x) {
  __shared__ int tile[kWords];
  tile[threadIdx.x] = *x;
  __syncthreads();
  *x = tile[*x];
}
template <int kWords>
void launch(int* x) { fill<kWords><<<1, 1>>>(x); }
"""


def test_each_point_of_a_batch_has_its_own_kernels(package):
    package.write("fill.h", BATCHED)
    template = """\
    #include "./fill.h"
    {% if width == 2 %}static __global__ void {{ symbol }}_only(int* x) { *x = 1; }{% endif %}
    const char* {{ symbol }}() {
      launch<{{ width }}>(nullptr);
      launch<1>(nullptr);
      {% if width == 2 %}{{ symbol }}_only<<<1, 1>>>(nullptr);{% endif %}
      return "";
    }
    """
    declare(
        package,
        template=template,
        language="cuda",
        archs=["80"],
        points=points(["fp16"], [2, 8, 64]),
        batch=["width"],
        hdrs=["fill.h"],
    )
    found = [(each["shared_bytes"], len(each["kernels"])) for each in report(package)["points"]]
    assert found == [(8, 3), (32, 2), (256, 2)]


def test_totals_follow_the_selection_and_count_a_batch_once(package):
    declare(package, call("kernel_subset", name="all", deps=[":k"]), batch=["width"])
    found = report(package, name="all")
    sizes = {path.stem: path.stat().st_size for path in package.bin.glob("k.objects/*.o")}
    totals = {(row["axis"], row["value"]): row for row in found["by_value"]}
    assert found["total"]["object_bytes"] == sum(sizes.values())
    assert totals["dtype", "bf16"]["object_bytes"] == sizes["k_bf16"]
    assert totals["width", 64]["points"] == 2
    assert found["total"]["registers"] is None
    assert found["identical_sources"] == []
    assert report(package, "--//.:all.select=dtype=fp16", name="all")["total"]["points"] == 2


def test_it_says_which_batch_would_save_the_time_in_headers(package):
    template = '#include <string>\nconst char* {{ symbol }}() { return "{{ dtype }} {{ width }}"; }'
    declare(package, template=template)
    best, *_ = report(package)["batches"]
    assert (best["batch"], best["objects"]) == (["dtype", "width"], 1)
    assert best["saved_cpu_seconds"] == pytest.approx(best["header_cpu_seconds"] * 0.75, abs=0.02)
    assert 'batch = ["dtype", "width"]' in (package.bin / "k.report.txt").read_text()


def test_it_finds_waste(package):
    template = 'const char* {{ symbol }}() { return "{{ dtype }}"; }'
    declare(package, template=template, key=["dtype"])
    found = report(package)
    assert [[path.split("/")[-1] for path in group] for group in found["identical_sources"]] == [
        ["k_fp16_width64.cc", "k_fp16_width128.cc"],
        ["k_bf16_width64.cc", "k_bf16_width128.cc"],
    ]
    assert [p["params"]["width"] for p in found["points"] if not p["reachable"]] == [128, 128]


def test_a_budget_fails_only_when_it_is_passed(package):
    budgets = {
        "roomy": {"max_object_bytes": 10**7, "max_registers": 32, "max_spill_bytes": 10**4},
        "size": {"max_object_bytes": 1000},
        "registers": {"max_registers": 31},
        "spills": {"max_spill_bytes": 0},
    }
    tests = [call("kernel_budget_test", name=n, deps=[":k"], **b) for n, b in budgets.items()]
    declare_hungry(package, *tests)
    package.bazel("test", ":roomy")
    for name, words in {
        "size": "over max_object_bytes = 1000; the largest point is k (dtype=fp16 width=64)",
        "registers": "k (dtype=fp16 width=64): registers = 32, over max_registers = 31",
        "spills": "k (dtype=fp16 width=64): spill_bytes = ",
    }.items():
        output = package.bazel("test", f":{name}", "--test_output=errors", succeeds=False).output
        assert words in output
        assert "width=2" not in output


def test_a_budget_that_checks_nothing_fails(package):
    declare(package, call("kernel_budget_test", name="t", deps=[":k"]))
    assert "//.:t: it has no limit" in package.error(":t")
    declare(package, call("kernel_budget_test", name="t", deps=[":k"], max_registers=1))
    output = package.bazel("test", ":t", "--test_output=errors", succeeds=False).output
    assert "was compiled to a cubin" in output


def test_compile_commands_cover_sources_and_headers_and_keep_other_entries(package):
    package.write("impl.h", '#include "./made.h"\nstatic_assert(MADE == OWN);\n')
    declare(
        package,
        call("genrule", name="made", outs=["made.h"], cmd="echo '#define MADE 7' >$@"),
        call("cc_library", name="impl", hdrs=["impl.h", "made.h"]),
        template='#include "./impl.h"\nconst char* {{ symbol }}() { return ""; }',
        points=Starlark('[{"dtype": "fp16", "width": 1, "_copts": ["-DOWN=7"]}]'),
        deps=[":impl"],
    )
    database = package.module.root / "compile_commands.json"
    other = {"directory": "/elsewhere", "file": "a.cc", "command": "g++ a.cc"}
    database.write_text(json.dumps([other]))
    for _ in range(2):
        assert package.bazel("run", ":k.compile_commands").kernels == []

    *entries, kept = json.loads(database.read_text())
    assert kept == other
    assert [entry["file"].split("/")[-1] for entry in entries] == ["k_fp16_width1.cc", "impl.h"]
    for entry in entries:
        command = ["g++", "-fsyntax-only", "-std=c++17", *entry["arguments"][1:]]
        subprocess.run(command, cwd=entry["directory"], check=True)

    database.write_text("[{")
    assert "is no compilation database" in (
        package.bazel("run", ":k.compile_commands", succeeds=False).messages
    )
    assert database.read_text() == "[{"
