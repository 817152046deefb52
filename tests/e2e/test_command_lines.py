"""cuda_library's command line. It runs in both profiles, so the stand-in cannot drift unnoticed."""

import json
import subprocess

import pytest
from consumer import call, output_of
from samples import declare, objects, points

MODES = {
    "fastbuild": "-O0 -Xcompiler -g1",
    "dbg": "-O0 -g",
    "opt": "-Xcompiler -g0 -O2 -DNDEBUG -Xcompiler -ffunction-sections -Xcompiler -fdata-sections "
    "--dopt on",
}


def command(package, mnemonic, mode):
    query = f'mnemonic("{mnemonic}", outputs(".*pic.o", //.:all))'
    found = package.bazel(
        "aquery", query, "-c", mode, "--force_pic", "--output=jsonproto", log=False
    )
    (action,) = json.loads(found.output)["actions"]
    return action["arguments"]


@pytest.mark.parametrize("mode", MODES)
def test_nvcc(package, mode):
    options = {
        "copts": ["-w"],
        "host_copts": ["-Wextra"],
        "local_defines": ["A"],
        "ptxasopts": ["-w"],
    }
    package.declare(
        call("cuda_library", name="device", srcs=["k.cu"], archs=["sm_80"], **options),
        call("cc_library", name="host", srcs=["h.cc"]),
        loads='load("@rules_cuda//cuda:defs.bzl", "cuda_library")',
    )
    host, nvcc = command(package, "CppCompile", mode), command(package, "CudaCompile", mode)
    kept = [
        word
        for word, before in zip(nvcc[1:], nvcc, strict=False)
        if not {word, before} & {"-I", "-isystem"}
    ]
    source, output = f"{package.name}/k.cu", nvcc[nvcc.index("-o") + 1]
    start = f"-x cu -gencode arch=compute_80,code=sm_80 -Xcompiler -fPIC -ccbin {host[0]} "
    start += f"{MODES[mode]} -DA -w -Xcompiler -Wextra"
    end = f"-Xptxas -w -c {source} -o {output} --expt-relaxed-constexpr --extended-lambda "
    end += f"--frandom-seed={output}"
    head, tail = start.split(), end.split()
    assert (kept[: len(head)], kept[-len(tail) :]) == (head, tail)

    # Between them are the C++ toolchain's own options.
    forwarded = kept[len(head) : -len(tail)]
    assert set(forwarded[::2]) == {"-Xcompiler"}
    assert {"-Wall", "-fstack-protector"} <= set(forwarded[1::2]) <= set(host)


def code_of(path, scratch):
    """The instructions of the host's function, and those of the kernel that it launches."""
    subprocess.run(["objcopy", "-Obinary", "-j.nv_fatbin", path, scratch], check=True)
    fatbin = scratch.read_bytes()
    scratch.write_bytes(fatbin[fatbin.index(b"\x7fELF") :])
    dumps = [(path, ".text.launch"), (scratch, ".text.scale")]
    found = [output_of("readelf", "--hex-dump", section, file) for file, section in dumps]
    assert all("0x00000010" in dump for dump in found)
    return found


def test_our_action_makes_the_code_of_the_points_own_cuda_library(package, tmp_path):
    template = """\
    extern "C" __global__ void scale(float* x) { x[threadIdx.x] /= x[{{ width }}] * FACTOR; }
    extern "C" int launch(float* x) { return scale<<<FACTOR, {{ width }}>>>(x), 0; }
    """
    declare(
        package,
        template=template,
        language="cuda",
        archs=["90a"],
        points=points(["fp16"], [64]),
        signature=None,
        copts=["--use_fast_math"],
        host_copts=["-O2", "-ffunction-sections"],
        local_defines=["FACTOR=3"],
    )
    recipe = package.bazel("query", "kind(cuda_library, //.:*)", log=False).output.strip()
    built = package.build(":k", recipe).executed("CudaCompile")
    (theirs,) = [path for path in built if path.endswith(".pic.o")]
    (ours,) = objects(package)
    paths = [package.module.root / theirs, package.bin / "k.objects" / ours]
    assert code_of(paths[0], tmp_path / "cubin") == code_of(paths[1], tmp_path / "cubin")
