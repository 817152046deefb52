"""Arch specs, such as `compute_80:sm_80,sm_86;sm_90`."""

CudaArchsInfo = provider("The parsed value of //cuda:archs.", fields = ["arch_specs"])

cuda_archs = (
    "30 32 35 37 50 52 53 60 61 62 70 72 75 80 86 87 89 90 90a".split(" ") +
    [number + suffix for number in ["100", "101", "103", "120", "121"] for suffix in ["", "a", "f"]]
)

def _parse_target(text):
    kind, _, arch = text.partition("_")
    if kind not in ["sm", "compute", "lto"] or arch not in cuda_archs:
        fail("{} is not a supported cuda arch; expected sm_N, compute_N or lto_N with N in {}".format(
            repr(text),
            ", ".join(cuda_archs),
        ))
    return struct(arch = arch, gpu = kind == "sm", lto = kind == "lto", virtual = kind == "compute")

def _parse_spec(text):
    virtual, _, real = text.rpartition(":")
    targets = [_parse_target(target) for target in real.split(",")]
    lowest = cuda_archs[min([cuda_archs.index(target.arch) for target in targets])]
    stage1_arch = _parse_target(virtual).arch if virtual else lowest
    return struct(stage1_arch = stage1_arch, stage2_archs = targets)

def parse_specs(text):
    return [_parse_spec(spec) for spec in text.split(";") if spec]

archs_flag = rule(
    implementation = lambda ctx: [CudaArchsInfo(arch_specs = parse_specs(ctx.build_setting_value))],
    build_setting = config.string(flag = True),
)
