"""Keeps the back ends that lose on the tuned GPU fit for the GPUs that they alone serve.

A *family* is the points of one library that run on the same archs. If a family wins only small
problems, its winners must not be left with the large ones elsewhere.
"""

visibility(["//rules/private/...", "//tests/starlark"])

# The slowdown of a point that the table does not list for a problem, where it lists a rival.
_UNLISTED = 2

def lost_contests(contests, family_of):
    """Ranks each family by itself, where one for other archs has won.

    Args:
        contests: As `slowdowns_of` returns them.
        family_of: For each point, its library and its archs.

    Returns:
        For each contest and such family, the slowdowns of its points over its fastest, which is first.
    """
    lost = {}
    for contest, slowdowns in contests.items():
        winner = family_of[slowdowns.keys()[0]]
        for point, slowdown in slowdowns.items():
            if family_of[point][1] != winner[1]:
                own = lost.setdefault((contest, family_of[point]), {})
                own[point] = slowdown / slowdowns[own.keys()[0]] if own else 1
    return lost

def key_need(points, lost):
    """What one key needs of one family.

    Args:
        points: Those for the key, with the preferred first.
        lost: The values of `lost_contests` in which one of them is the fastest.

    Returns:
        A need, as `choose_points` takes it. A point's slowdown is its mean over `lost`.
    """
    totals = {point: 0 for point in points}
    for slowdowns in lost:
        for point in points:
            totals[point] += slowdowns.get(point, _UNLISTED)
    ranked = sorted(points, key = totals.get)
    return {point: totals[point] / totals[ranked[0]] if lost else 1 for point in ranked}
