"""The adapters of the compile stage."""

load("//rules/private/compile:codes.bzl", "unit_codes")
load("//rules/private/compile/compilers:choice.bzl", "adapter_for", "read_arch_options", "split_arch_options")
load("//rules/private/compile/compilers:clang.bzl", "CLANG")
load("//rules/private/compile/compilers:host.bzl", "HOST")
load("//rules/private/compile/compilers:nvcc.bzl", "NVCC", "fatbinary_options")
load("//rules/private/compile/compilers:nvrtc.bzl", "nvrtc_options")
load("//rules/private/compile/compilers:other.bzl", "OTHER")
load("//rules/private/declare:archs.bzl", "make_code")

_JOB = struct(defines = [], source = "k.cu", object = "k.o", relocatable = False, rewritten = True, sanitizers = ["-fsanitize=address,undefined"])

def _the_toolchains_say_what_a_compiler_is(check):
    compilers = {"bin/cc": "gcc", "bin/cuda_wrapper": "nvcc", "bin/llvm_wrapper": "clang", "bin/vendor": "icc"}
    for line, expected in {
        "/opt/nvcc k.cu": "nvcc",
        "bin/cc -x cuda k.cc": "other",
        "bin/cc k.cc": "host",
        "bin/cuda_wrapper k.cu": "nvcc",
        "bin/llvm_wrapper -x cuda k.cc": "clang",
        "bin/llvm_wrapper -xhip k.cc": "other",
        "bin/llvm_wrapper k.cc": "host",
        "bin/llvm_wrapper k.cu": "clang",
        "bin/vendor k.cc": "host",
        "hipcc k.cc": "other",
    }.items():
        argv = line.split(" ")
        check.equal((line, adapter_for(argv, argv[-1], compilers).name), (line, expected))

def _arch_options_in_every_spelling(check):
    for line, expected in {
        "--cuda-gpu-arch=sm_80 --offload-arch=sm_90,sm_86 --no-offload-arch=sm_86 --cuda-include-ptx=sm_80": "sm_80 sm_90 compute_80",
        "--generate-code arch=compute_80,code=[sm_80,compute_80]": "sm_80 compute_80",
        "--gpu-architecture=compute_80 -code sm_86,sm_89": "sm_86 sm_89",
        "-Xptxas -arch=sm_80 -O3": "",
        "-arch sm_86": "sm_86 compute_86 compute_86",
        "-arch=all-major": "sm_75 sm_80 sm_90 sm_100 sm_110 sm_120 compute_120",
        "-gencode arch=compute_100f,code=sm_100": "sm_100f",
        "-gencode=arch=compute_90a,code=\"sm_90a\"": "sm_90a",
    }.items():
        codes, problem = read_arch_options(split_arch_options(line.split(" "))[0], (13, 0))
        check.equal((" ".join([code.name for code in codes]), problem), (expected, None))
    check.equal(split_arch_options(["-O3", "-arch", "sm_80", "-DX"]), (["-arch=sm_80"], ["-O3", "-DX"]))
    check.says(read_arch_options(["-arch=native"], (13, 0))[1], "cannot tell which GPUs run \"native\"")

def _codes(adapter, archs = [], own = [], recipe = [], flag = [], toolkit = (12, 8)):
    codes, problem = unit_codes(
        adapter = adapter,
        archs = archs,
        virtual_arch = "80",
        own_options = own,
        recipe_options = recipe,
        requested = [make_code(*name.split("_")) for name in flag],
        toolkit = toolkit,
    )
    return problem or " ".join([code.name for code in codes])

def _what_an_object_holds(check):
    check.equal(_codes(NVCC), "sm_52 compute_52")
    check.equal(_codes(NVCC, ["80"], own = ["-gencode=arch=compute_90a,code=sm_90a"], flag = ["sm_80"]), "sm_80 sm_90a")
    check.equal(_codes(NVCC, ["80"], flag = ["sm_120"]), "compute_80")
    check.equal(_codes(CLANG, ["80"], flag = ["sm_120"]), "sm_80 compute_80")
    check.equal(_codes(CLANG, recipe = ["--cuda-gpu-arch=sm_80"], flag = ["compute_80"]), "sm_80 compute_80")
    check.equal(_codes(CLANG, flag = ["sm_86"]), "sm_86")
    check.equal(_codes(OTHER, ["80", "90"], flag = ["sm_90"]), "sm_80 sm_90 compute_80")
    check.equal(_codes(HOST), "")
    check.says(_codes(NVCC, flag = ["sm_103"]), "sm_103 needs CUDA 12.9 or later")

def _dependency_files_and_plain_objects(check):
    argv = ["cc", "-MD", "-MF", "old.d", "-flto"]
    check.equal(HOST.finish(argv, _JOB), (["cc", "-flto", "-fPIC", "-fno-lto"], {}))
    check.equal("-fno-lto" in HOST.finish(argv, struct(object = "k.o", rewritten = False))[0], False)
    check.equal(OTHER.finish(argv, _JOB), (["cc", "-flto"], {}))
    check.says(" ".join(NVCC.finish(["nvcc", "-Xcompiler", "-flto"], _JOB)[0]), "-Xcompiler -fno-lto")
    check.says(" ".join(NVCC.finish(["nvcc"], _JOB)[0]), "-Xcompiler -fsanitize=address -Xcompiler -fsanitize=undefined")
    check.equal(CLANG.lists("k")[1], ["k.d", "k.includes"])

def _nvccs_options_for_nvrtc(check):
    for line, expected in {
        "--ftemplate-depth 900": None,
        "--threads 4 -t2 -Xfatbin -compress-all --compress-mode=size -Wno-deprecated-gpu-targets -O3": "",
        "-DA=1 -U A -Xcompiler -D -maxrregcount 64": "-DA=1 -UA -maxrregcount=64",
        "-Werror cross-execution-space-call": "",
        "-Werror=reorder": None,
        "-Xptxas -v,-O2 --use_fast_math -lineinfo": "-Xptxas=-v -Xptxas=-O2 --use_fast_math -lineinfo",
    }.items():
        options = nvrtc_options(["nvcc"] + line.split(" "))
        check.equal((line, options and " ".join(options[3:])), (line, expected))
    check.equal(fatbinary_options(["-Xfatbin=-a,-b", "-compress-mode", "size", "-no-compress"]), ["-a", "-b", "--compress-mode=size", "--compress=false"])

COMPILERS_CASES = [_nvccs_options_for_nvrtc, _the_toolchains_say_what_a_compiler_is, _arch_options_in_every_spelling, _what_an_object_holds, _dependency_files_and_plain_objects]
