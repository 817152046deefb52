"""Chooses the points to link.

A *need* is a dict from the points that can meet it to their slowdowns, with the preferred first.
Each tuned problem is one. So is each key, since a tuning serves every key that its library does.

The best set within a cap is hard to find, so this adds the most useful point until it has enough,
and then replaces points while that helps.
"""

visibility(["//rules/private/...", "//tests/starlark"])

_UNMET = 1e12
_TOO_SLOW = 1e6
_PASSES = 5

def _costs(needs, chosen):
    return [min([_UNMET] + [cost for point, cost in need.items() if point in chosen]) for need in needs]

def _suffices(needs, chosen):
    return max([0] + _costs(needs, chosen)) < _TOO_SLOW

def _gains(needs, chosen):
    gains = {}
    for need, now in zip(needs, _costs(needs, chosen)):
        for point, cost in need.items():
            if cost < now:
                # Count newly met needs apart from saved time. _UNMET is so large that a float sum with it
                # would lose the time.
                met, saved = gains.get(point, (0, 0))
                gains[point] = (met + 1, saved - cost) if now == _UNMET else (met, saved + now - cost)
    return gains

def _without(chosen, point):
    return {each: None for each in chosen if each != point}

def _search(needs, fixed, cap, frugal):
    """With `frugal`, it stops as soon as no need is too slow."""
    chosen = dict(fixed)
    for _ in range(cap - len(chosen)):
        gains = {} if frugal and _suffices(needs, chosen) else _gains(needs, chosen)
        if not gains:
            break
        chosen[max(gains, key = gains.get)] = None
    for _ in range(_PASSES):
        before = chosen
        for point in [point for point in before if point not in fixed]:
            others = _without(chosen, point)
            gains = {} if frugal and _suffices(needs, others) else _gains(needs, others)
            best = max(gains, key = gains.get) if gains else None
            if not best:
                chosen = others
            elif gains[best] != gains.get(point):
                chosen = others | {best: None}
        gains = _gains(needs, chosen) if len(chosen) < cap and not frugal else {}
        if gains:
            chosen = chosen | {max(gains, key = gains.get): None}
        if chosen == before:
            break
    return chosen

def choose_points(needs, fixed, max_points, max_loss):
    """Meets every need, with the preferred points unless a limit asks for fewer.

    Args:
        needs: A list of them, the problems before the keys.
        fixed: The points to link in any case.
        max_points: A number, or None.
        max_loss: A number, or None.

    Returns:
        A dict whose keys are the points, and a message or None.
    """
    fixed = {point: None for point in fixed}
    chosen = dict(fixed)
    for need in needs:
        if not [point for point, slowdown in need.items() if slowdown == 1 and point in chosen]:
            chosen[need.keys()[0]] = None
    needs = [
        {point: min(slowdown, _TOO_SLOW / 1000) + (_TOO_SLOW if max_loss != None and slowdown > 1 + max_loss + 1e-9 else 0) for point, slowdown in need.items()}
        for need in needs
    ]

    def fewest():
        found = _search(needs, fixed, len(chosen), frugal = True)
        return found if _suffices(needs, found) else chosen

    frugal = chosen if max_loss == None else fewest()
    if not max_points or len(frugal) <= max_points:
        return frugal, None
    capped = _search(needs, fixed, max_points, frugal = False)
    if len(capped) <= max_points and _suffices(needs, capped):
        return capped, None
    least = fewest()
    if len(least) <= max_points:
        return least, None
    return None, "max_points is {}, but it takes {} points to have the defaults, and to serve each key and each tuned problem{}".format(
        max_points,
        len(least),
        "" if max_loss == None else " within max_loss",
    )
