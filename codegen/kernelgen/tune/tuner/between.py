"""Chooses further problems between the tuned ones, to find the sizes at which the winner changes.

A call goes to the winner of the nearest row. So the table is right about a change once it has a row
close to either side of it. A *line* is the problems that differ only in the size that is searched.
"""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from kernelgen.tune.tuner.contest import Outcome
from kernelgen.tune.tuner.space import Point, Space
from kernelgen.tune.tuner.standings import Result
from kernelgen.tune.tuner.table import Values, values_text

# Two sizes are close enough at this ratio.
_RESOLUTION = 1.1

# A winner may hide between two sizes that share another. It cannot gain more than the time grows
# from one to the other, so the search stops at this growth.
_MOST_GROWTH = 1.5

# A new size is as aligned as the given ones are, up to this.
_MOST_ALIGNMENT = 16

Line = list[tuple[int, Values, Outcome]]  # In ascending order of the size.
Probe = tuple[Values, Point | None]  # A problem, and the point that the table would now give it.


def own_sizes(space: Space) -> list[str]:
    """Those that are no `round_up` or `divides` axis."""
    return [size for size in space.sizes if not any(size in each.values for each in space.points)]


def most_varied(space: Space, problems: Sequence[Values]) -> str | None:
    counts = {size: len({problem[size] for problem in problems}) for size in own_sizes(space)}
    return max(counts, key=counts.__getitem__, default=None)


def _log(size: int | str) -> float:
    return math.log2(max(int(size), 0.5))


def _distance(row: int | str, call: int | str) -> float:
    """As in rules/runtime/kernelgen/tuning.cc."""
    return abs(_log(row) - _log(call)) + (int(row) < int(call))


def _middle(low: int, high: int, step: int) -> int | None:
    """The roundest multiple of `step` near the geometric mean."""
    if high - low <= step or high <= low * _RESOLUTION:
        return None
    centre, reach = (_log(low) + _log(high)) / 2, (_log(high) - _log(low)) / 4
    for unit in (step << shift for shift in range((high // step).bit_length(), 0, -1)):
        size = round(2**centre / unit) * unit
        if low < size < high and abs(_log(size) - centre) <= reach:
            return size
    return min(max(round(2**centre / step) * step, low + step), high - step)


def _best_time(outcome: Outcome) -> float:
    return statistics.median(outcome.samples[outcome.winner]) if outcome.winner else math.inf


def _would_do(point: Point | None, outcome: Outcome, noise: float) -> bool:
    if point not in outcome.samples or not point or not outcome.winner:
        return False
    return statistics.median(outcome.samples[point]) <= _best_time(outcome) * (1 + noise)


def _nearest(line: Line, size: int) -> tuple[float, Point | None]:
    distance, outcome = min(
        ((_distance(own, size), outcome) for own, _, outcome in line), key=lambda x: x[0]
    )
    return distance, outcome.winner


def _halves(line: Line, size: str, noise: float) -> Iterator[Probe]:
    step = math.gcd(_MOST_ALIGNMENT, *(value for value, _, _ in line))
    for (low, problem, left), (high, _, right) in itertools.pairwise(line):
        agree = _would_do(left.winner, right, noise) and _would_do(right.winner, left, noise)
        if agree and _best_time(right) <= _best_time(left) * _MOST_GROWTH:
            continue
        if middle := _middle(low, high, step):
            yield {**problem, size: str(middle)}, _nearest(line, middle)[1]


def _captured(line: Line, other: Line, size: str, sizes: Sequence[str]) -> Iterator[Probe]:
    """A row of another line may be nearer to a call on this one than this one's own rows are."""
    problem = line[0][1]
    apart = sum(_distance(other[0][1][x], problem[x]) for x in sizes if x != size)
    for value, _, outcome in other:
        distance, own = _nearest(line, value)
        if line[0][0] < value < line[-1][0] and apart <= distance and outcome.winner is not own:
            yield {**problem, size: str(value)}, own


def probes(space: Space, results: Sequence[Result], size: str, noise: float) -> list[Probe]:
    """The problems to tune next. Their results may call for more."""
    sizes = own_sizes(space)
    lines: defaultdict[str, defaultdict[str, Line]] = defaultdict(lambda: defaultdict(list))
    for problem, outcome in sorted(results, key=lambda result: int(result[0][size])):
        key = values_text({field: text for field, text in problem.items() if field not in sizes})
        rest = values_text({field: problem[field] for field in sizes if field != size})
        lines[key][rest].append((int(problem[size]), problem, outcome))
    found = [
        x for group in lines.values() for line in group.values() for x in _halves(line, size, noise)
    ]
    for group in lines.values():
        for line, other in itertools.permutations(group.values(), 2):
            found += _captured(line, other, size, sizes)
    return list({values_text(probe[0]): probe for probe in found}.values())
