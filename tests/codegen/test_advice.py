import shlex

from kernelgen.link.advice import Filter, how_to_build, what_was_built


def test_flags_survive_a_shell():
    terms = [("dtype", ["a b"]), ("absent", ["1"])]
    flag = Filter("flag", "--//p:k.select", frozenset([0]), terms)
    assert shlex.split(flag.undo({"dtype": "it's<$x>"}))[-2:] == [
        "--//p:k.select=dtype=a b,it's<$x>",
        "--//p:k.select=absent=1",
    ]


def test_only_the_filters_that_dropped_a_point_are_named():
    filters = [Filter("chain", name, frozenset([index])) for index, name in enumerate("ab")]
    assert how_to_build(1, {}, filters) == "\n  pass b"


def test_many_points_are_summarised_by_axis():
    built = [{"width": width, "fused": fused} for width in range(9) for fused in [True, False]]
    assert what_was_built(built, 20, ["sm_80"]).splitlines() == [
        "Built: 18 of 20 points, as sm_80, among",
        "  fused=false,true",
        "  width=0,1,2,3,4,5,6,7,8",
    ]
