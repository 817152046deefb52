"""Points that the compiler rejects, and points that need more shared memory than a GPU has."""

import json

import pytest
from consumer import call
from samples import TEMPLATE, ask, declare, points

FUSSY = 'static_assert({{ width }} != 64, "{{ dtype }} is too narrow");\n' + TEMPLATE


def report(package, *flags):
    package.build(":k.report", *flags)
    return json.loads((package.bin / "k.report.json").read_text())


def test_a_rejected_point_is_left_out_and_listed(package):
    plain = call(
        "kernel_library",
        name="plain",
        template="k.j2",
        points=points(["fp16"], [64]),
        language="c++",
        may_fail=True,
    )
    declared = points(["fp16"], [64, 128])
    declare(package, plain, template=FUSSY, points=declared, may_fail=True, round_up=["width"])
    messages = package.build(":probe").messages
    assert "the compiler rejected 1 of 2 points" in messages
    assert "dtype=fp16 width=64: " in messages and "fp16 is too narrow" in messages
    assert ask(package, "fp16 64") == ["fp16 128"]

    found = report(package)
    assert [point["params"]["width"] for point in found["points"]] == [128]
    (rejected,) = found["rejected"]
    assert rejected["params"]["width"] == 64 and "is too narrow" in rejected["error"]

    # Nothing is left of a selection, or of a library without a dispatcher.
    for arguments in [[":k", "--//.:k.select=width=64"], [":plain"]]:
        assert "no point is left" in package.build(*arguments, succeeds=False).messages
    assert report(package, "--//.:k.select=width=64")["points"] == []

    declare(package, template=FUSSY, points=declared, may_fail=True)
    assert package.build(":probe").kernels == []
    assert "as the compiler rejects it; //.:k.report has the error" in ask(package, "fp16 64")[-1]


# Each line of input is an arch.
PROBE = """\
#include <cstdio>
#include "./k.dispatch.h"
int main() {
  for (int arch; scanf("%d", &arch) == 1;) {
    for (const auto& kernel : k::candidates({"fp16"}, arch)) printf("%zu ", kernel.shared_bytes);
    try {
      puts(k::get({"bf16"}, arch).point.data());
    } catch (const kernelgen::MissingKernel& error) {
      puts(error.what());
    }
  }
}
"""

KERNEL = """\
namespace {{ symbol }}_own {
struct Storage { char bytes[{{ kib }} * 1024]; };
extern "C" __global__ void {{ symbol }}{{ "" if device_only else "_kernel" }}() {
  __shared__ volatile char fixed[{{ 64000 if kib == 1 else 16 }}];
  fixed[threadIdx.x] = 1;
}
{% if not device_only %}void {{ symbol }}() { {{ symbol }}_kernel<<<1, 1>>>(); }{% endif %}
}
"""

KINDS = {
    "batched": {"batch": ["dtype", "kib"]},
    "NVRTC": {"device_only": True, "may_fail": True},
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_gpu_is_offered_only_the_points_that_fit(package, kind):
    attributes = KINDS[kind]
    sizes = [("fp16", 164), ("fp16", 99), ("bf16", 100)]
    sizes += [("fp16", 1)] if "may_fail" in attributes else []  # ptxas rejects it.
    declare(
        package,
        call("kernel_budget_test", name="budget", deps=[":k"], max_shared_bytes=100 * 1024),
        template=f"{{% set device_only = {'device_only' in attributes} %}}\n" + KERNEL,
        language="cuda",
        archs=["80"],
        points=[{"dtype": dtype, "kib": kib} for dtype, kib in sizes],
        key=["dtype"],
        signature="void()",
        shared_bytes="sizeof(Storage)",
        **attributes,
    )
    package.write("probe.cc", PROBE)
    package.build(":probe", ":budget")
    lines = package.execute("probe", stdin="90 80 89")
    assert lines[:2] == ["167936 101376 dtype=bf16 kib=100", "101376 dtype=bf16 kib=100"]
    assert lines[2].startswith("101376 //.:k has no kernel for dtype=bf16 on sm_89")
    assert lines[-1] == (
        "The point dtype=bf16 kib=100 needs 102400 bytes of shared memory, "
        "but a block on sm_89 can have 101376."
    )

    found = report(package)
    assert [each["dynamic_shared_bytes"] for each in found["points"]] == [167936, 101376, 102400]
    errors = [each["error"] for each in found["rejected"]]
    assert ["too much shared data" in error for error in errors] == [True] * (len(sizes) - 3)
    excesses = (package.bin / "budget.txt").read_text().splitlines()
    assert [line.partition(":")[0] for line in excesses] == [
        "k (dtype=fp16 kib=164)",
        "k (dtype=bf16 kib=100)",
    ]
