"""The tuner's decisions, with made-up times in place of a program that runs points."""

import itertools
import json
import math
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from tables import FAULTY_TABLES, SOUND_TABLES, TABLE_ROW

from kernelgen.model import UserError
from kernelgen.tune.code import Digester
from kernelgen.tune.tuner import between, standings, table
from kernelgen.tune.tuner.contest import Contest, Outcome, elect
from kernelgen.tune.tuner.journal import Journal
from kernelgen.tune.tuner.main import update_table
from kernelgen.tune.tuner.session import Session
from kernelgen.tune.tuner.space import Point, Space

A, B, C = POINTS = [
    Point("k", "@m//:k", i, {"dtype": "x"}, {"tile": t}, "c0de") for i, t in enumerate("abc")
]
SPACE = Space("@m//:tuned", ["dtype", "m"], ["m"], POINTS)
GPU = "sm_90 X"


def parse(text):
    return table.parse("t", text.encode())


class Runner:
    """`times` has the microseconds of A, B and C for each m, with None for a wrong result."""

    gpu = GPU

    def __init__(self, times):
        self.times, self.timed = times, []

    def pose(self, problem):
        if int(problem["m"]) not in self.times:
            raise KeyboardInterrupt
        self.now = dict(zip(POINTS, self.times[int(problem["m"])], strict=True))
        return POINTS

    def prepare(self):
        self.ran = None

    stop = prepare

    def run(self, point):
        self.ran = point
        return True

    def check(self):
        return self.now[self.ran] is not None

    def time(self, point):
        self.timed.append(point)
        return self.now[point]


@pytest.fixture
def tune(tmp_path):
    builds = itertools.count()

    def run(runner, sizes, text="", build=None):
        old = parse(text)
        journal = Journal(tmp_path / "journal", SPACE, build or str(next(builds)), GPU)
        session = Session(SPACE, runner, Contest(runner, 6, 0.02, print), journal)
        session.tune([{"dtype": "x", "m": str(m)} for m in sizes], old.rows)
        return table.render(old.remarks, standings.merged(SPACE, GPU, old.rows, session.results))

    return run


def places(text):
    return [f"{r.problem['m']} {r.place} {r.point['tile']}" for r in parse(text).rows]


@pytest.mark.parametrize("text", SOUND_TABLES)
def test_a_table_as_users_save_it(text):
    rows = parse(text).rows
    assert rows == [table.Row(*TABLE_ROW)]
    assert parse(table.render([], rows)).rows == rows


@pytest.mark.parametrize(("text", "words"), FAULTY_TABLES)
def test_a_faulty_table(text, words):
    with pytest.raises(UserError, match=re.escape(words)):
        parse(text)


def test_an_incumbent_stays_within_the_noise():
    assert elect({A: [100] * 5, B: [99] * 5}, None, 0.02) is B
    assert elect({A: [100] * 5, B: [99] * 5}, A, 0.02) is A
    assert elect({A: [100] * 5, B: [97] * 5}, A, 0.02) is B
    assert elect({A: [80, 90, 100, 110, 120], B: [75, 85, 95, 105, 115]}, A, 0.02) is A


def test_the_table_names_the_incumbent(tune):
    first = tune(Runner({1: [10, 20, 20]}), [1])
    assert places(tune(Runner({1: [10, 9.9, 20]}), [1], first)) == ["1 best a", "1 also b"]
    assert places(tune(Runner({1: [10, 9, 20]}), [1], first)) == ["1 best b"]


def test_points_take_turns_and_a_slow_one_leaves_early(tune):
    runner = Runner({1: [10, 11, 50]})
    tune(runner, [1])
    assert [set(runner.timed[start : start + 3]) for start in [0, 3, 6]] == [{A, B, C}] * 3
    assert [runner.timed.count(point) for point in POINTS] == [6, 6, 3]
    assert runner.timed[0] is not runner.timed[6]


def test_a_point_that_is_wrong_once_wins_nothing(tune):
    first = tune(Runner({1: [1, 1.01, 9]}), [1])
    second = tune(Runner({2: [None, 5, 9]}), [2], first)
    assert places(second) == ["1 best b", "2 best b", "2 wrong a"]
    assert "3 best b" in places(tune(Runner({3: [1, 5, 9]}), [3], second))
    assert "3 best a" in places(tune(Runner({3: [1, 5, 9]}), [3], second.replace("c0de", "01d")))
    assert "2 best a" in places(tune(Runner({2: [1, 5, 9]}), [2], second))


def test_a_library_that_wins_nothing_has_an_all_rounder_for_each_rounded_up_value():
    def point(library, m, tile):
        return Point(library, library, 0, {}, {"m": m, "tile": tile}, "c0de")

    fast, slow, slower, wide = points = [point(*each) for each in ["f2f", "s1a", "s1b", "s2c"]]
    results = [
        ({"m": "1"}, Outcome(fast, {fast: [1], slower: [3], slow: [2], wide: [4]})),
        ({"m": "2"}, Outcome(fast, {fast: [1], wide: [4]})),
    ]
    rows = standings.merged(Space("t", ["m"], ["m"], points), GPU, [], results)
    assert places(table.render([], rows)) == ["1 best f", "1 also a", "2 best f", "2 also c"]


def test_a_winner_is_checked_again(tune):
    class Flaky(Runner):
        def check(self):
            return not (self.ran is A and self.timed)

    assert places(tune(Flaky({1: [1, 2, 9]}), [1])) == ["1 best b", "1 wrong a"]


def test_a_check_that_fails_every_point_changes_nothing(tune):
    first = tune(Runner({1: [1, 2, 3]}), [1])
    assert tune(Runner({1: [None] * 3}), [1], first) == first


def test_a_run_resumes_after_a_torn_journal(tune, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        tune(Runner({16: [None, 2, 3]}), [16, 128], build="one")
    with (tmp_path / "journal").open("a") as journal:
        journal.write('{"version": 1, "bu')
    text = tune(Runner({128: [1, 4, 3]}), [16, 128], build="one")
    assert [row for row in places(text) if "also" not in row] == [
        "16 best b",
        "16 wrong a",
        "128 best c",
    ]
    assert tune(Runner({}), [16, 128], build="one") == text
    with pytest.raises(KeyboardInterrupt):
        tune(Runner({}), [16], build="another")


def test_tuners_that_finish_at_once_keep_each_others_rows(tmp_path, monkeypatch):
    render = table.render
    monkeypatch.setattr(table, "render", lambda *given: time.sleep(0.02) or render(*given))
    outcome = Outcome(A, {A: [1.0]})
    journal = Journal(tmp_path / "journal", SPACE, "build", GPU)
    journal.add({"dtype": "x", "m": "9"}, outcome)  # Its run was interrupted.

    def finish(m):
        problem = {"dtype": "x", "m": str(m)}
        journal.add(problem, outcome)
        update_table(tmp_path / "t", {"table": ""}, SPACE, GPU, [(problem, outcome)])
        journal.forget([problem])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(finish, range(4)))
    assert places((tmp_path / "t").read_text()) == [f"{m} best a" for m in range(4)]
    assert list(journal.read()) == ["dtype=x m=9"]
    finish(9)
    assert [path.name for path in tmp_path.iterdir()] == ["t"]


def test_remarks_and_the_rows_of_other_gpus_stay(tune):
    foreign = "sm_80 Y | dtype=x m=1 | best | - | - | gone | tile=z"
    lines = tune(Runner({1: [1, 2, 3]}), [1], f"version 1\n# Mine.\n{foreign}\n").splitlines()
    assert (lines[1], lines[3]) == ("# Mine.", foreign)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("m=1", "expected a value for each of: dtype, m"),
        ("m=1 dtype=y", "dtype is y; the valid choices are: x"),
        ("m=1.5 dtype=x", "m is 1.5; expected an integer"),
        ("m=-5 dtype=x", "m is -5; expected a size of 0 or more"),
    ],
)
def test_a_faulty_problem(text, words):
    with pytest.raises(UserError, match=words):
        SPACE.problem(table.parse_values(text))


def test_a_workload_as_programs_and_users_leave_it(tmp_path):
    def record(m, tuning=SPACE.id):
        params = {"dtype": "x", "tile": "a"}
        return json.dumps({"version": 1, "params": params, "tuning": tuning, "sizes": {"m": m}})

    text = (
        f"\ufeff{record(1)}\r\n\r\n{record(2)[:30]}{record(3)}\n{record(4, 'other')}\n {record(5)}"
    )
    (tmp_path / "usage").write_bytes(text.encode())
    assert [problem["m"] for _, problem in SPACE.recorded(tmp_path / "usage")] == ["1", "3", "5"]


def test_a_digest_covers_what_the_point_reads_and_no_more(tmp_path):
    def digest(*argv, source='#include "lib/a.h"\nint x = TILE;', b="int b;", other=""):
        files = {"k.cc": source, "lib/a.h": '#include "b.h"', "lib/b.h": b, "b.h": other}
        (tmp_path / "lib").mkdir(exist_ok=True)
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        source, *headers = (str(tmp_path / name) for name in files)
        return Digester(headers).digest(source, argv)

    assert digest() == digest("-DUNUSED", b="/* A remark. */ int\r\n b;", other="int c;")
    assert len({digest(), digest(b="long b;"), digest("-DTILE=1"), digest("-D", "TILE=2")}) == 4
    assert digest(source=f"int kg_old_{'0' * 16}();") == digest(source=f"int kg_new_{'f' * 16}();")


class Curves(Runner):
    """`times` is a function of the sizes."""

    def pose(self, problem):
        sizes = [int(problem[size]) for size in "mn" if size in problem]
        self.now = dict(zip(POINTS, self.times(*sizes), strict=True))
        return POINTS


def search(folder, times, problems, space=SPACE):
    runner = Curves(times)
    journal = Journal(folder / "journal", space, "build", GPU)
    session = Session(space, runner, Contest(runner, 3, 0.02, print), journal)
    session.tune(problems, [])
    session.search(between.most_varied(space, problems), 0.02)
    assert not session.failures
    return runner, {tuple(int(p[x]) for x in space.sizes): o.winner for p, o in session.results}


def served(winners, *sizes):
    def distance(row):
        return sum(abs(math.log2(a / b)) + (a < b) for a, b in zip(row, sizes, strict=True))

    return winners[min(winners, key=distance)]


@pytest.mark.parametrize("seed", range(20))
def test_the_search_finds_where_the_winner_changes(tmp_path, seed):
    first, second = sorted(random.Random(seed).sample(range(32, 4096, 16), 2))

    def times(m):
        return [10 + 10 * (m > first), 15, 10 + 10 * (m <= second)]

    problems = [{"dtype": "x", "m": str(m)} for m in (16, 4096)]
    _, winners = search(tmp_path, times, problems)
    assert len(winners) < 16
    for m in range(16, 4097, 16):
        if all(max(m / edge, edge / m) > 1.1 for edge in (first, second)):
            assert served(winners, m) is (A if m <= first else B if m <= second else C)
    runner, again = search(tmp_path, times, problems)
    assert (again, runner.timed) == (winners, [])


def test_winners_that_would_do_for_each_other_need_no_search(tmp_path):
    problems = [{"dtype": "x", "m": str(m)} for m in (16, 4096)]
    _, winners = search(tmp_path, lambda m: [100, 101 if m < 99 else 99, 200], problems)
    assert winners == {(16,): A, (4096,): B}


def test_a_third_winner_is_found_between_two_sizes_that_share_one(tmp_path):
    """A's tiles need a second wave from 513 on, and B's from 769 on."""
    problems = [{"dtype": "x", "m": str(m)} for m in (512, 1024)]
    _, winners = search(tmp_path, lambda m: [10 * -(-m // 512), 15 * -(-m // 768), 99], problems)
    assert [served(winners, m) for m in (512, 513, 768, 769, 1024)] == [A, B, B, A, A]


def test_a_size_between_that_cannot_be_tuned_is_skipped(tmp_path):
    known = {16: [1, 2, 2], 4096: [2, 1, 2]}
    problems = [{"dtype": "x", "m": str(m)} for m in known]
    _, winners = search(tmp_path, lambda m: known.get(m, [None] * 3), problems)
    assert winners == {(16,): A, (4096,): B}


def test_new_rows_do_not_take_the_calls_of_other_problems(tmp_path):
    space = Space(SPACE.id, ["dtype", "m", "n"], ["m", "n"], POINTS)
    problems = [{"dtype": "x", "m": m, "n": n} for m in ("16", "4096") for n in ("64", "96")]
    _, winners = search(
        tmp_path, lambda m, n: [10 + 10 * (m > 200), 15, 1 if n == 96 else 99], problems, space
    )
    assert {served(winners, m, 96) for m in range(16, 4097)} == {C}
