"""One run of the tuner: each problem in turn, with a line of progress for each."""

import statistics
import sys
import time
from collections.abc import Sequence

from kernelgen.tune.tuner import standings
from kernelgen.tune.tuner.contest import Contest, Outcome
from kernelgen.tune.tuner.journal import Journal
from kernelgen.tune.tuner.runner import Failure, Runner
from kernelgen.tune.tuner.space import Point, Space
from kernelgen.tune.tuner.table import Row, Values, values_text


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _verdict(outcome: Outcome, incumbent: Point | None) -> str:
    assert outcome.winner
    medians = {point: statistics.median(times) for point, times in outcome.samples.items()}
    text = f"{medians[outcome.winner]:.4g} us, {len(medians)} timed: {outcome.winner.name}"
    if incumbent is outcome.winner:
        return f"{text} (stays)"
    if incumbent in medians:
        return f"{text} (the last winner took {medians[incumbent]:.4g} us)"
    return text


class Session:
    def __init__(self, space: Space, runner: Runner, contest: Contest, journal: Journal) -> None:
        self._space, self._runner, self._contest, self._journal = space, runner, contest, journal
        self.results: list[standings.Result] = []
        self.failures: list[str] = []  # The problems that could not be tuned.

    def tune(self, problems: Sequence[Values], rows: Sequence[Row]) -> None:
        gpu = self._runner.gpu
        done = self._journal.read()
        self.results += [(p, done[values_text(p)]) for p in problems if values_text(p) in done]
        pending = [problem for problem in problems if values_text(problem) not in done]
        resumed = len(self.results)
        say(f"Tuning on {gpu}" + (f", with {resumed} done in an earlier run" if resumed else ""))

        # A dropped point gets another chance only when the problem that it failed is tuned again.
        others = standings.rows_apart_from(rows, gpu, problems)
        dropped = standings.still_dropped(self._space, gpu, others)
        dropped.update(*(outcome.dropped for _, outcome in self.results))
        best = {frozenset(r.problem.items()): r for r in rows if (r.gpu, r.place) == (gpu, "best")}
        start = time.monotonic()
        for number, problem in enumerate(pending):
            left = (time.monotonic() - start) / max(number, 1) * (len(pending) - number)
            estimate = f", about {left / 60:.0f} min left" if left > 60 else ""
            say(f"[{resumed + number + 1}/{len(problems)}{estimate}] {values_text(problem)}")
            try:
                self._tune_one(problem, best.get(frozenset(problem.items())), dropped)
            except Failure as failure:
                self._fail(problem, f"it could not be set up: {failure}")

    def _tune_one(self, problem: Values, best: Row | None, dropped: set[Point]) -> None:
        candidates = [point for point in self._runner.pose(problem) if point not in dropped]
        incumbent = standings.named(candidates, best) if best else None
        outcome = self._contest.hold(candidates, incumbent)
        if outcome.winner:
            say(f"  {_verdict(outcome, incumbent)}")
            self._journal.add(problem, outcome)
            self.results.append((problem, outcome))
            dropped.update(outcome.dropped)
        elif outcome.dropped:
            # The fault may well be the check's, so nothing is held against the points.
            self._fail(problem, "no point gave the right result")
        else:
            say("  skipped: every point declines it, has been dropped, or does not run here")

    def _fail(self, problem: Values, reason: str) -> None:
        say(f"  failed: {reason}")
        self.failures.append(values_text(problem))
