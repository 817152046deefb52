"""Finds the points that a dispatcher never returns."""

from collections.abc import Mapping, Sequence
from typing import Any

from kernelgen.model import Params

Codes = Sequence[Mapping[str, Any]]


def _rank_on(codes: Codes, gpu: int) -> int:
    running = [code["rank"] for code in codes if code["lowest"] <= gpu <= code["highest"]]
    return max(running, default=-1) if codes else 0


def unreachable(
    points: Sequence[tuple[Params, Codes]], key: Sequence[str], gpus: Sequence[int]
) -> set[int]:
    """The indices of the points that, on every GPU, lose to another with the same key.

    As in rules/runtime/kernelgen/lookup.cc, the best code wins, and then the first declared.
    """
    rivals: dict[tuple[object, ...], list[int]] = {}
    for index, (params, _) in enumerate(points):
        rivals.setdefault(tuple(params[axis] for axis in key), []).append(index)
    losers = set(range(len(points)))
    for indices in rivals.values():
        for gpu in gpus:
            ranks = [_rank_on(points[index][1], gpu) for index in indices]
            if max(ranks) >= 0:
                losers.discard(indices[ranks.index(max(ranks))])
    return losers
