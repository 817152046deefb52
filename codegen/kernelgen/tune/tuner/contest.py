"""Checks and times the candidates for one problem, and picks the winner."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from kernelgen.tune.tuner.runner import Failure, Runner
from kernelgen.tune.tuner.space import Point

# After this many rounds, a point whose best time is this far behind is not timed again.
_QUALIFYING_ROUNDS = 3
_QUALIFYING_RATIO = 1.25

Samples = Sequence[float]


@dataclass
class Outcome:
    winner: Point | None = None
    samples: dict[Point, list[float]] = field(default_factory=dict)
    dropped: dict[Point, str] = field(default_factory=dict)  # The table's word for each.


def _standard_error(samples: Samples) -> float:
    """Of the median, from the median deviation, so that a few disturbed runs count for little."""
    middle = statistics.median(samples)
    deviation = statistics.median(abs(sample - middle) for sample in samples)
    return 1.858 * deviation / math.sqrt(len(samples))


def elect(samples: Mapping[Point, Samples], incumbent: Point | None, noise: float) -> Point:
    """The fastest point, unless its lead over the incumbent could be noise."""
    fastest = min(samples, key=lambda point: statistics.median(samples[point]))
    if incumbent is None or incumbent not in samples:
        return fastest
    old, new = samples[incumbent], samples[fastest]
    scatter = 2 * math.hypot(_standard_error(old), _standard_error(new))
    lead = statistics.median(old) - statistics.median(new)
    return fastest if lead > max(scatter, noise * statistics.median(new)) else incumbent


class Contest:
    """`hold` raises Failure if the problem itself cannot be set up."""

    def __init__(self, runner: Runner, rounds: int, noise: float, say: Callable[[str], None]):
        self._runner, self._rounds, self._noise, self._say = runner, rounds, noise, say

    def hold(self, candidates: Sequence[Point], incumbent: Point | None) -> Outcome:
        outcome = Outcome()
        for point in candidates:
            if self._passes(point, outcome):
                outcome.samples[point] = []
        self._time(outcome, incumbent)
        # A point may be right only the first time, or only when it is lucky.
        while outcome.samples and not outcome.winner:
            leader = elect(outcome.samples, incumbent, self._noise)
            if self._passes(leader, outcome):
                outcome.winner = leader
            else:
                outcome.samples.pop(leader, None)
        return outcome

    def _passes(self, point: Point, outcome: Outcome) -> bool:
        self._runner.prepare()
        try:
            if not self._runner.run(point):
                return False
            if self._runner.check():
                return True
            self._runner.stop()  # The point may have damaged the inputs too.
            raise Failure("wrong", "its result is wrong")
        except Failure as failure:
            self._drop(point, failure, outcome)
            return False

    def _time(self, outcome: Outcome, incumbent: Point | None) -> None:
        """In turns, and from another point each round, so that a drifting clock favours none."""
        running = list(outcome.samples)
        for number in range(self._rounds):
            if number >= _QUALIFYING_ROUNDS and running:
                limit = _QUALIFYING_RATIO * min(min(outcome.samples[point]) for point in running)
                running = [p for p in running if p is incumbent or min(outcome.samples[p]) <= limit]
            first = number * len(running) // self._rounds
            for point in running[first:] + running[:first]:
                try:
                    outcome.samples[point].append(self._runner.time(point))
                except Failure as failure:
                    self._drop(point, failure, outcome)
                    running.remove(point)

    def _drop(self, point: Point, failure: Failure, outcome: Outcome) -> None:
        self._say(f"  dropped {point.name}: {failure}")
        outcome.samples.pop(point, None)
        outcome.dropped[point] = failure.place
