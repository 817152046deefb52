"""Many points, and long names."""

import json

from samples import ask, declare, points


def test_five_thousand_points(package):
    dtypes = [f"type{index}" for index in range(50)]
    declare(package, points=points(dtypes, range(100)), round_up=["width"])
    few = package.build(":probe", "--//.:k.select=dtype=type7,type49", "--//.:k.select=width=3,99")
    assert len(few.kernels) == 4
    assert len(few.executed("KernelGenerate")) == 7
    assert ask(package, "type7 0", "type49 4") == ["type7 3", "type49 99"]

    declare(package, points=points(dtypes, range(100)), batch=["width"])
    listed = ",".join(map(str, range(100))), ",".join(dtypes[:2])
    package.build(
        ":probe", "--//.:k.select=width=" + listed[0], "--//.:k.select=dtype=" + listed[1]
    )
    assert (package.bin / "probe").stat().st_size < 1_500_000  # No row repeats the selection.
    assert ask(package, "type9 3")[-1].endswith(f"--//.:k.select=dtype={listed[1]},type9")

    assert len(package.build(":probe").kernels) == 48
    queries = [f"{dtype} {width}" for dtype in dtypes for width in range(100)]
    assert ask(package, *queries) == queries


def test_a_point_that_its_library_drops_has_no_compile_to_analyse(package):
    declare(package, points=points(["fp16", "bf16"], range(20)))
    query = 'mnemonic("KernelCompile", deps(//.:probe))'
    for flags, expected in ([], 40), (["--//.:k.select=width=3"], 2):
        found = package.bazel("aquery", query, *flags, "--output=jsonproto", log=False)
        assert len(json.loads(found.output)["actions"]) == expected


def test_long_names_are_shortened_and_stay_unique_and_stable(package):
    dtypes = ["x" * 300 + tail for tail in "abc"]
    declare(package, language="cuda", points=points(dtypes[:2], [64]))
    first = package.build(":probe").kernels
    assert len(set(first)) == 2
    declare(package, language="cuda", points=points(dtypes[::-1], [64]))
    (added,) = package.build(":probe").kernels
    assert added not in first
    assert max(len(path.name.encode()) for path in package.bin.rglob("*")) <= 143
