"""Works out, from a table, which points a tuning links and when it calls each."""

load("//rules/private/support:text.bzl", "distinct")
load(":cap.bzl", "choose_points")
load(":fallbacks.bzl", "key_need", "lost_contests")
load(":rows.bzl", "default_points", "dropped_points", "resolve_rows", "slowdowns_of")

visibility(["//rules/private/...", "//tests/starlark"])

# A row with this arch only orders the points of its own back end.
_NO_ARCH = -1

PlanInfo = provider(
    "A point is (its library's name, its index).",
    fields = {
        "entries": "list of EntryInfo: the valid rows.",
        "faults": "list of string: what is wrong with the others.",
        "linked": "list of points",
        "points": "dict: for each library's name, what the dispatcher knows of its points, sorted by index.",
        "slowdowns": "dict: for each contest, the time of its linked point over its winner's.",
    },
)

def _all_rounders_first(points, contests):
    """Those with the most rows, and then with the least slowdown. The rest stay as they were declared."""
    ranks = {}
    for slowdowns in contests.values():
        for point, slowdown in slowdowns.items():
            count, total = ranks.get(point, (0, 0))
            ranks[point] = (count - 1, total + slowdown)
    return sorted(points, key = lambda point: ranks.get(point, (0, 0)))

def plan_tuning(*, rows, fields, sizes, libraries, available, default, max_points, max_loss):
    """Applies a table to the points of one build.

    Args:
        rows: As for `resolve_rows`, like the next three.
        fields: See there.
        sizes: See there.
        libraries: See there.
        available: For each point that this build can link, the `coverage` of its object.
        default: As for `default_points`.
        max_points: As for `choose_points`.
        max_loss: See there.

    Returns:
        A PlanInfo and None, or None and a message.
    """
    defaults, problem = default_points(default, libraries)
    if problem:
        return None, problem
    entries, faults = resolve_rows(rows, fields, sizes, libraries)
    dropped_on = dropped_points(rows, [field for field in fields if field not in sizes], libraries)

    def is_usable(entry):
        arch = entry.row.arch
        runs = [first for first, last, _ in available.get(entry.point, []) if first <= arch and arch <= last]
        return runs and arch not in dropped_on.get(entry.point, []) and 0 not in dropped_on.get(entry.point, [])

    usable = [entry for entry in entries if is_usable(entry)]
    contests = slowdowns_of(usable)

    # Points that run on different GPUs cannot stand in for each other, so each set of archs needs its own.
    family_of = {point: (point[0], tuple(ranges)) for point, ranges in available.items()}
    key_of = {point: (family, tuple([libraries[point[0]][point[1]].get(field) for field in fields])) for point, family in family_of.items()}
    keys = {}
    for point in _all_rounders_first(available, contests):
        if point not in dropped_on:
            keys.setdefault(key_of[point], []).append(point)
    lost = lost_contests(contests, family_of)
    lost_by_key = {}
    for slowdowns in lost.values():
        lost_by_key.setdefault(key_of[slowdowns.keys()[0]], []).append(slowdowns)
    needs = contests.values() + [key_need(points, lost_by_key.get(key, [])) for key, points in keys.items()]

    defaults = [point for point in defaults if point in available]
    chosen, problem = choose_points(needs, defaults, max_points, max_loss)
    if problem:
        return None, problem

    served_by = {contest: min([point for point in need if point in chosen], key = need.get) for contest, need in contests.items()}
    won = {}
    for entry in usable:
        if served_by.get(entry.contest) == entry.point:
            won.setdefault(entry.point, []).append({"arch": entry.row.arch, "model": entry.row.gpu.partition(" ")[2], "sizes": entry.sizes})
        elif entry.point in [point for point in lost.get((entry.contest, family_of[entry.point]), []) if point in chosen][:1]:
            won.setdefault(entry.point, []).append({"arch": _NO_ARCH, "model": "", "sizes": entry.sizes})
    points = {name: [] for name in libraries}
    for point in sorted(distinct(won.keys() + defaults + dropped_on.keys())):
        points[point[0]].append({
            "dropped_on": distinct(dropped_on.get(point, [])),
            "index": point[1],
            "is_default": point in defaults,
            "rows": won.get(point, []),
        })
    return PlanInfo(
        entries = entries,
        faults = faults,
        linked = chosen.keys(),
        points = points,
        slowdowns = {contest: contests[contest][point] for contest, point in served_by.items()},
    ), None
