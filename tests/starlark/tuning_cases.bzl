"""Tuning tables, and which points a build links for them."""

load("//rules/private/tune:arguments.bzl", "cap_problem", "dicts_problem", "sizes_problem")
load("//rules/private/tune:cap.bzl", "choose_points")
load("//rules/private/tune:plan.bzl", "plan_tuning")
load("//rules/private/tune:rows.bzl", "dropped_points")
load("//rules/private/tune:table_file.bzl", "RowInfo", "cell_text")
load(":unit_test.bzl", "chance")

def _texts(check):
    check.equal([cell_text(value) for value in ["a |%", (1, None)]], ["a%20%7C%25", "(1,none)"])

def _arguments(check):
    check.says(sizes_problem(["m", "m"]), "expected a list of different names")
    check.says(sizes_problem(["new"]), "the size \"new\" cannot be")
    check.says(cap_problem(0, None), "max_points is 0; expected a positive integer")
    check.says(cap_problem(None, "3%"), "max_loss is \"3%\"")
    check.says(dicts_problem("default", {"tile": 1}), "expected a list of dicts")

_POINTS = [{"dtype": dtype, "tile": tile} for dtype in ["a", "b"] for tile in ["1", "2", "3"]]

def _values(text):
    return dict([word.split("=") for word in text.split(" ") if word])

def _row(number, problem, place, time, point):
    return RowInfo(
        arch = 90,
        code = None,
        gpu = "sm_90 X",
        library = "k",
        microseconds = None if time == "-" else float(time),
        place = place,
        point = _values(point),
        problem = _values(problem),
        where = "t, line {}".format(number),
    )

def _planned(lines, **changes):
    """Each line is a problem, a place, a time and a point, on sm_90."""
    rows = [_row(number, *line.split(",")) for number, line in enumerate(lines, 2)]
    arguments = {
        "available": {("k", index): [(80, 999, 0)] for index in range(len(_POINTS))},
        "default": [],
        "fields": ["dtype", "m"],
        "libraries": {"k": _POINTS},
        "max_loss": None,
        "max_points": None,
        "sizes": ["m"],
    }
    return plan_tuning(rows = rows, **(arguments | changes))

def _plan(*lines, **changes):
    plan, problem = _planned(lines, **changes)
    return problem or "".join(plan.faults) or " ".join([_POINTS[index]["dtype"] + _POINTS[index]["tile"] for _, index in sorted(plan.linked)])

_BEST = "dtype=a m=1,best,10,tile=3"
_ALSO = "dtype=a m=1,also,11,tile=2"

def _each_key_keeps_a_point(check):
    check.equal(_plan(), "a1 b1")
    check.equal(_plan(_BEST, _ALSO), "a3 b1")
    check.equal(_plan(_BEST, default = [{"tile": "2"}]), "a2 a3 b2")
    check.equal(_plan("dtype=b m=1,wrong,-,tile=1"), "a1 b2")
    check.equal(_plan(_BEST, _ALSO, "dtype=a m=2,hung,-,tile=3"), "a2 b1")
    check.says(_plan(default = [{"tile": "9"}]), "default has tile=9, but axis tile has no value \"9\"; the valid choices are: 1, 2, 3")

def _a_runner_up_follows_a_winner_that_is_not_built(check):
    check.equal(_plan(_BEST, _ALSO, available = {("k", 0): [(80, 999, 0)], ("k", 1): [(80, 999, 0)]}), "a2")
    check.equal(_plan(_BEST, _ALSO, available = {("k", index): [(80, 89, 0)] for index in range(3)}), "a1")

def _a_back_end_that_wins_nothing_keeps_its_all_rounder(check):
    archs = {("k", index): [(80 if index < 2 else 90, 999, 0)] for index in range(3)}
    check.equal(_plan(_BEST, available = archs), "a1 a3")
    check.equal(_plan(_BEST, _ALSO, available = archs), "a2 a3")

def _a_back_end_that_wins_small_problems_keeps_a_point_for_large_ones(check):
    archs = {("k", index): [(80 if index < 2 else 90, 999, 0)] for index in range(3)}
    small = ["dtype=a m=1,best,10,tile=1", "dtype=a m=1,also,12,tile=2"]
    large = ["dtype=a m=99,best,50,tile=3", "dtype=a m=99,also,80,tile=2"]
    check.equal(_plan(available = archs, *(small + large)), "a1 a2 a3")
    check.equal(_plan(available = archs, max_loss = 0.05, *(small + large)), "a1 a2 a3")
    check.equal(_plan("dtype=a m=99,also,82,tile=1", available = archs, max_loss = 0.05, *(small + large)), "a1 a3")
    plan, _ = _planned(small + large, available = archs)
    rows = [(point["index"], row["arch"], row["sizes"]) for point in plan.points["k"] for row in point["rows"]]
    check.equal(rows, [(0, 90, [1]), (1, -1, [99]), (2, 90, [99])])

def _faulty_rows(check):
    check.says(_plan(_BEST, "m=01 dtype=a,best,9,tile=2"), "t, line 3: it is a duplicate of line 2: a second best point for dtype=a m=1 on sm_90 X")
    check.says(_plan(_BEST, "dtype=a m=1,also,9,tile=3"), "the same point again")
    check.says(_plan("dtype=c m=1,best,1,tile=1"), "it names no point: axis dtype has no value \"c\"; the valid choices are: a, b")
    check.says(_plan("dtype=a m=1,best,1,warps=1"), "unknown axis \"warps\"")
    check.says(_plan("dtype=a m=1,best,1,"), "it fits 3 points; give it these axes too: tile")
    check.says(_plan("dtype=a m=1,best,1,dtype=b tile=1"), "its problem and its point differ in dtype")
    check.says(_plan("dtype=a,best,1,tile=1"), "expected a value for each of: dtype, m")
    check.says(_plan("dtype=a m=1e3,best,1,tile=1"), "m is 1e3; expected an integer")
    check.says(_plan("dtype=a m=-5,best,1,tile=1"), "m is -5; expected a size of 0 or more")

def _a_faulty_row_still_rules_its_points_out(check):
    rows = [_row(2, *_BEST.split(",")), _row(3, "dtype=a m=1", "wrong", "-", "tile=3 gone=1"), _row(4, "dtype=b", "hung", "-", "")]
    check.equal(dropped_points(rows, ["dtype"], {"k": _POINTS}), {("k", index): [90] for index in [2, 3, 4, 5]})

def _caps(check):
    rows = [_BEST, _ALSO, "dtype=a m=2,best,10,tile=1", "dtype=a m=2,also,10.2,tile=2"]
    check.equal(_plan(max_points = 3, *rows), "a1 a3 b1")
    check.equal(_plan(max_points = 2, *rows), "a2 b1")
    check.equal(_plan(max_loss = 0.1, *rows), "a2 b1")
    check.equal(_plan(max_loss = 0.01, *rows), "a1 a3 b1")
    check.says(_plan(max_points = 1, *rows), "max_points is 1, but it takes 2 points")
    check.says(_plan(max_points = 2, max_loss = 0.05, *rows), "it takes 3 points to have the defaults, and to serve each key and each tuned problem within max_loss")

def _total(needs, points):
    total = 0
    for need in needs:
        total += min([need[point] for point in points])
    return total

def _random_caps_are_kept_and_nearly_the_best(check):
    choose = chance(3)
    points = "abcdef".elems()
    for _ in range(40):
        winners = [choose(points) for _ in range(8)]
        needs = [{winner: 1} | {point: choose([1.01, 1.05, 1.2, 1.5]) for point in points if point != winner} for winner in winners]
        chosen, problem = choose_points(needs, [], 2, None)
        best = min([_total(needs, [a, b]) for a in points for b in points])
        check.equal((problem, len(chosen) <= 2, _total(needs, chosen) < 1.03 * best), (None, True, True))
        chosen, problem = choose_points(needs, ["a"], None, 0.05)
        check.equal(("a" in chosen, max([_total([need], chosen) for need in needs]) <= 1.05), (True, True))

TUNING_CASES = [
    _texts,
    _arguments,
    _each_key_keeps_a_point,
    _a_runner_up_follows_a_winner_that_is_not_built,
    _a_back_end_that_wins_nothing_keeps_its_all_rounder,
    _a_back_end_that_wins_small_problems_keeps_a_point_for_large_ones,
    _faulty_rows,
    _a_faulty_row_still_rules_its_points_out,
    _caps,
    _random_caps_are_kept_and_nearly_the_best,
]
