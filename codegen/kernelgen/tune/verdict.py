"""What a table's test prints."""

import statistics
from collections.abc import Iterator

from kernelgen.model import Request
from kernelgen.tune.code import digests

_LISTED = 20
_PASSED = "Every row names one point, and none is duplicated."


def _cost(request: Request) -> Iterator[str]:
    slowdowns = request["slowdowns"]
    linked, declared = request["linked"], request["declared"]
    yield f"{linked} of {declared} points are linked, for {len(slowdowns)} tuned problems."
    worst = max(slowdowns, key=slowdowns.get, default=None)
    if worst and slowdowns[worst] > 1:
        mean = statistics.geometric_mean(slowdowns.values())
        yield (
            f"With the cap, they take {mean - 1:.1%} longer than their winners as a geometric "
            f"mean, and at most {slowdowns[worst] - 1:.1%} longer ({worst})."
        )


def _stale(request: Request) -> Iterator[str]:
    codes = {library["name"]: digests(library) for library in request["libraries"]}
    rows = [row for row in request["rows"] if codes[row["library"]][row["index"]] != row["code"]]
    if rows:
        yield "The code of these rows has changed since they were timed; tune their problems again:"
        yield from (f"  {row['where']}: {row['problem']}" for row in rows[:_LISTED])
    if rows[_LISTED:]:
        yield f"  and {len(rows) - _LISTED} more"


def verdict(request: Request) -> str:
    faults = [f"error: {fault}" for fault in request["faults"]]
    return "".join(
        f"{line}\n" for line in [*_cost(request), *_stale(request), *(faults or [_PASSED])]
    )
