"""Device-only points with several kernels, and chains of unlike ones. tests/gpu launches them."""

import pytest
from consumer import call
from samples import binary, declare, library, points

KERNEL = 'extern "C" __global__ void {{ symbol }}(float*) {}\n'
MERGE = 'extern "C" __global__ void {{ symbol }}_merge(int*, int) {}\n'

DEVICE_ONLY = {
    "language": "cuda",
    "device_only": True,
    "archs": ["80"],
    "points": points(["fp16"], [64]),
    "signature": "void(float*)",
}
WITH_MERGE = DEVICE_ONLY | {"siblings": {"merge": "void(int*, int)"}, "namespace": "acme::k"}

PROBE = """\
#include <cstdio>
#include "./chain.dispatch.h"
#include "./k.dispatch.h"
#include "./other.dispatch.h"

cudaError_t run_other(const other::Kernel& kernel) {
  printf("other %d\\n", int(kernel.params.rows));
  return cudaSuccess;
}

int main() {
  cudaError_t answer = cudaSuccess;
  const auto run_k = [&](const acme::k::Kernel& kernel) {
    if (kernel.siblings.merge.launch({0, 0}, nullptr, 1) != cudaSuccess) puts("k");
    return answer;
  };
  puts(chain::call({"fp16", 64}, run_other, run_k).backend.data());
  answer = cudaErrorNotSupported;
  puts(chain::call({"fp16", 64}, run_k, run_other).backend.data());
  try {
    chain::call({"fp16", 64}, run_k);
  } catch (const std::invalid_argument& error) {
    puts(error.what());
  }
}
"""


def test_each_back_end_has_its_launcher(package):
    other = DEVICE_ONLY | {
        "template": "other.j2",
        "signature": "void(double)",
        "points": [{"dtype": "fp16", "rows": 7, "width": 64}],
        "key": ["dtype", "width"],
    }
    package.write("k.j2", KERNEL + MERGE)
    package.write("other.j2", KERNEL.replace("float*", "double"))
    package.write("probe.cc", PROBE)
    package.declare(
        library(**WITH_MERGE),
        library("other", **other),
        call(
            "kernel_chain",
            name="chain",
            backends={"first": ":k", "second": ":other"},
            declined="result == cudaErrorNotSupported",
        ),
        binary(dep=":chain"),
    )
    package.build(":probe")
    *lines, error = package.execute("probe")
    assert lines == ["k", "first", "k", "other 7", "second", "k"]
    assert "no launcher that takes the Kernel of //" in error and ":other" in error
    # This is the name that a profiler shows.
    assert package.manifest("k")[0]["symbol"].startswith("kg_acme_k_fp16_64_")

    # The first mistake would pass a float* to the second back end, which takes a double.
    wrong = PROBE.replace("run_other, run_k", "kernelgen::Launch{1, 1}, nullptr")
    package.write("probe.cc", wrong.replace("nullptr, 1)", '"text", 1)'))
    messages = package.build(":probe", succeeds=False).messages
    assert "GiveEachBackEndALauncher" in messages and "int*" in messages


MISTAKES = {
    "missing": ("", "must define the sibling {{ symbol }}_merge, of type void(int*, int)"),
    "other parameters": (MERGE.replace("int*", "long*"), "merge does not have the signature"),
    "no extern C": (MERGE.replace('extern "C" ', ""), "__global__ void {{ symbol }}_merge(...)"),
}


@pytest.mark.parametrize("case", MISTAKES)
def test_mistakes_in_a_sibling(package, case):
    sibling, message = MISTAKES[case]
    declare(package, template=KERNEL + sibling, **WITH_MERGE)
    assert message in package.build(":k", succeeds=False).messages
