"""Which code is built, and which a GPU gets."""

load("//rules/private/declare:archs.bzl", "archs_problem", "best_code", "declared_codes", "in_one_object", "make_code", "winners")
load("//rules/private/declare:toolkits.bzl", "buildable_codes")
load("//tests/cases:best_code.bzl", "BEST_CODE")

def _built(archs, flag = [], toolkit = (13, 0), virtual_arch = None):
    codes, problem = buildable_codes(archs, virtual_arch, [make_code(*name.split("_")) for name in flag], toolkit)
    return problem or " ".join([code.name for code in in_one_object(codes)])

def _best_code(check):
    for archs, expected in BEST_CODE:
        rivals = [declared_codes([arch], None) for arch in archs]
        for gpu, winner in expected.items():
            best = best_code([code for codes in rivals for code in codes], gpu)
            check.equal(([index for index, codes in enumerate(rivals) if best in codes] + [None])[0], winner)
        check.equal(sorted(winners(rivals)), sorted({index: None for index in expected.values() if index != None}))

def _the_flag_narrows_the_archs(check):
    archs = ["100f", "80", "86", "90a"]
    check.equal(_built(archs), "sm_80 sm_86 sm_90a sm_100f compute_86")
    for flag, expected in {"sm_103": "sm_100f", "sm_120": "compute_86", "sm_75": "", "sm_80": "sm_80", "sm_87": "compute_86", "sm_89": "sm_86", "sm_90": "sm_90a"}.items():
        check.equal(_built(archs, [flag]), expected)
    check.equal(_built(archs, ["compute_80", "sm_80", "sm_90a"]), "sm_80 sm_90a compute_86")

def _a_family_covers_all_its_gpus(check):
    check.equal(_built(["100a", "101a", "103a"], ["sm_100f"], (12, 9)), "sm_100a sm_103a")
    check.equal(_built(["100a", "103a"], ["sm_103f"]), "sm_103a")
    check.equal(_built(["100a", "100f", "103a"], ["sm_100f"]), "sm_100a sm_100f sm_103a")
    check.equal(_built(["80", "120a"], ["sm_120f"]), "sm_120a compute_80")
    check.equal(_built(["120", "120f"]), "sm_120f compute_120")

def _the_toolkit_narrows_only_a_default_build(check):
    check.equal(_built(["80", "100"], toolkit = (12, 4)), "sm_80 compute_80")
    check.equal(_built(["70", "80"]), "sm_80 compute_80")
    check.equal(_built(["80", "100"], ["compute_90"], (12, 4)), "compute_80")
    check.equal(_built(["80"], ["sm_70", "sm_80"]), "sm_80")
    check.equal(_built(["80", "100"], ["sm_100"], (12, 4)), "sm_100 needs CUDA 12.8 or later, but the toolkit is CUDA 12.4")
    check.says(_built(["100f"], ["sm_100"], (12, 8)), "sm_100f needs CUDA 12.9 or later")
    check.says(_built(["107a"], ["sm_107"], (13, 3)), "sm_107a needs CUDA 13.4 or later")
    check.equal(_built(["100a", "107a"], ["sm_100f"], (13, 4)), "sm_100a sm_107a")
    check.says(_built(["70"], ["sm_70"]), "sm_70 needs a CUDA before 13.0")

def _mistakes(check):
    check.equal(archs_problem(["110", "90a"], "80"), None)
    check.says(archs_problem([80], None), "write it as a string, \"80\"")
    check.says(archs_problem(["80"], 80), "write it as a string")
    check.says(archs_problem("80", None), "expected a list")
    check.says(archs_problem(["80"], "90a"), "virtual_arch cannot be \"90a\"")

ARCHS_CASES = [_best_code, _the_flag_narrows_the_archs, _a_family_covers_all_its_gpus, _the_toolkit_narrows_only_a_default_build, _mistakes]
