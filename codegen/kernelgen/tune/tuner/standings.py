"""Turns what a run found into rows, and merges them with those that the table has."""

import dataclasses
import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from kernelgen.tune.tuner.contest import Outcome
from kernelgen.tune.tuner.space import Point, Space
from kernelgen.tune.tuner.table import DROPPED, Row, Values, arch_of, values_text

# A cap on the points needs the times of those that could stand in for a winner. So a problem also
# lists its closest rivals, the winners of other problems that suit it best, and each library's
# all-rounder. That one also serves the key if the library wins nothing.
_RIVALS = 3
_RIVAL_RATIO = 1.05
_OTHER_WINNERS = 6

Times = Mapping[Point, float]
Result = tuple[Values, Outcome]


def named(points: Sequence[Point], row: Row) -> Point | None:
    matches = [point for point in points if point.is_named_by(row)]
    return matches[0] if len(matches) == 1 else None


def still_dropped(space: Space, gpu: str, rows: Sequence[Row]) -> set[Point]:
    """The points that these rows rule out on a GPU, unless their code has changed."""
    rows = [row for row in rows if row.place in DROPPED and arch_of(row.gpu) == arch_of(gpu)]
    found = [(row, named(space.points, row)) for row in rows]
    return {point for row, point in found if point and row.code in (None, point.code)}


def rows_apart_from(rows: Sequence[Row], gpu: str, problems: Sequence[Values]) -> list[Row]:
    known = {frozenset(problem.items()) for problem in problems}
    return [row for row in rows if row.gpu != gpu or frozenset(row.problem.items()) not in known]


def _all_rounders(contests: Sequence[Times]) -> Iterable[Point]:
    """Of each library's points that serve the most problems, that with the best geometric mean."""
    logs = defaultdict(list)
    for times in contests:
        for point, time in times.items():
            logs[point].append(math.log(max(time, 1e-3)))
    worst_first = sorted(logs, key=lambda point: (len(logs[point]), -sum(logs[point])))
    return {point.library: point for point in worst_first}.values()


def _all_rounders_by_problem(
    results: Sequence[Result], contests: Sequence[Times]
) -> list[set[Point]]:
    """Problems that differ on a `round_up` or `divides` axis have all-rounders of their own.

    Otherwise the widest point would be the only one, since it alone serves them all.
    """
    axes = {axis for times in contests for point in times for axis in point.values}
    keys = [frozenset(item for item in each.items() if item[0] in axes) for each, _ in results]
    by_key = defaultdict(list)
    for key, times in zip(keys, contests, strict=True):
        by_key[key].append(times)
    found = {key: set(_all_rounders(group)) for key, group in by_key.items()}
    return [found[key] for key in keys]


def _fastest(times: Times) -> Point | None:
    return min(times, key=times.__getitem__, default=None)


def _stand_ins(times: Times, winner: Point, winners: set[Point | None]) -> list[Point]:
    others = sorted((point for point in times if point is not winner), key=times.__getitem__)
    rivals = [point for point in others if times[point] <= _RIVAL_RATIO * times[winner]]
    return rivals[:_RIVALS] + [point for point in others if point in winners][:_OTHER_WINNERS]


def _rows_of_key(
    gpu: str, results: Sequence[Result], dropped: set[Point], old_winners: set[Point | None]
) -> Iterator[Row]:
    def row(problem: Values, place: str, point: Point, time: float | None) -> Row:
        return Row(gpu, problem, place, time, point.code, point.library, point.values)

    contests = [
        {p: statistics.median(s) for p, s in outcome.samples.items() if p not in dropped}
        for _, outcome in results
    ]
    winners = [
        outcome.winner if outcome.winner in times else _fastest(times)
        for (_, outcome), times in zip(results, contests, strict=True)
    ]
    all_winners = old_winners | set(winners)
    for (problem, outcome), times, winner, all_rounders in zip(
        results, contests, winners, _all_rounders_by_problem(results, contests), strict=True
    ):
        yield from (row(problem, place, point, None) for point, place in outcome.dropped.items())
        if winner:
            listed = {winner, *all_rounders, *_stand_ins(times, winner, all_winners)}
            for point in filter(listed.__contains__, times):
                yield row(problem, "best" if point is winner else "also", point, times[point])


def _with_successors(rows: Sequence[Row]) -> Iterator[Row]:
    """Promotes the fastest row of each problem that has lost its winner."""
    by_problem = defaultdict(list)
    for row in rows:
        by_problem[row.gpu, frozenset(row.problem.items())].append(row)
    for group in by_problem.values():
        heirs = [row for row in group if row.place == "also" and row.microseconds]
        heir = None
        if heirs and all(row.place != "best" for row in group):
            heir = min(heirs, key=lambda row: row.microseconds or 0)
        yield from (dataclasses.replace(r, place="best") if r is heir else r for r in group)


def merged(space: Space, gpu: str, old: Sequence[Row], results: Sequence[Result]) -> list[Row]:
    """A point that failed on one problem loses all its rows: it would be given nearby sizes too."""
    kept = rows_apart_from(old, gpu, [problem for problem, _ in results])
    dropped = still_dropped(space, gpu, kept).union(*(outcome.dropped for _, outcome in results))
    kept = [
        row
        for row in kept
        if row.gpu != gpu or row.place in DROPPED or not any(p.is_named_by(row) for p in dropped)
    ]
    old_winners = {named(space.points, r) for r in kept if r.gpu == gpu and r.place == "best"}
    by_key = defaultdict(list)
    for result in results:
        by_key[values_text(space.key_of(result[0]))].append(result)
    new = [r for each in by_key.values() for r in _rows_of_key(gpu, each, dropped, old_winners)]
    return [*_with_successors(kept), *new]
