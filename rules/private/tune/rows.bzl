"""Finds the points that the rows of a table name. A point is (its library's name, its index)."""

load("//rules/private/support:text.bzl", "choices", "distinct", "unknown")
load(":table_file.bzl", "TIMED", "is_number", "values_text")

visibility(["//rules/private/...", "//tests/starlark"])

EntryInfo = provider(
    "A valid row.",
    fields = {
        "contest": "string: its GPU and its problem.",
        "point": "(string, int)",
        "row": "RowInfo",
        "sizes": "list of int",
    },
)

def _no_point(values, points):
    for axis, text in values.items():
        if axis not in points[0]:
            return unknown("unknown axis", [axis], points[0])
        valid = distinct([point[axis] for point in points])
        if text not in valid:
            return unknown("axis {} has no value".format(axis), [text], valid)
    return "no point has " + values_text(values)

def _point_of(row, exact, libraries, indices):
    """Returns the point, and a message or None. A row may leave out axes that the others decide."""
    if row.library not in libraries:
        return None, unknown("unknown library", [row.library], libraries)
    points = libraries[row.library]
    values = row.point | {axis: row.problem[axis] for axis in exact}
    for axis in exact:
        if row.point.get(axis, values[axis]) != values[axis]:
            return None, "its problem and its point differ in " + axis
    axes = tuple(sorted(values))
    if (row.library, axes) not in indices:
        by_values = indices.setdefault((row.library, axes), {})
        for index, point in enumerate(points):
            by_values.setdefault(tuple([point.get(axis) for axis in axes]), []).append(index)
    found = indices[row.library, axes].get(tuple([values[axis] for axis in axes]), [])
    if len(found) > 1:
        return None, "it fits {} points; give it these axes too: {}".format(len(found), choices([axis for axis in points[0] if axis not in values]))
    return ((row.library, found[0]), None) if found else (None, "it names no point: " + _no_point(values, points))

def _entry(row, fields, sizes, libraries, indices):
    if sorted(row.problem) != sorted(fields):
        return None, "the problem is {}; expected a value for each of: {}".format(values_text(row.problem) or "empty", choices(fields))
    for size in sizes:
        digits = row.problem[size].removeprefix("-")
        if not is_number(digits) or len(digits) > 18:
            return None, "{} is {}; expected an integer of at most 18 digits".format(size, row.problem[size])
        if int(row.problem[size], 10) < 0 and size not in libraries.values()[0][0]:
            return None, "{} is {}; expected a size of 0 or more".format(size, row.problem[size])
    point, problem = _point_of(row, [field for field in fields if field not in sizes], libraries, indices)
    numbers = {size: int(row.problem[size], 10) for size in sizes}
    contest = "{} on {}".format(values_text({field: numbers.get(field, row.problem[field]) for field in fields}), row.gpu)
    return EntryInfo(contest = contest, point = point, row = row, sizes = numbers.values()), problem

def resolve_rows(rows, fields, sizes, libraries):
    """Checks a table against the libraries that it is for.

    Args:
        rows: A list of RowInfo.
        fields: What a problem gives.
        sizes: Those of `fields` that may be any integer.
        libraries: For each name, the `cell_text` of the axes of each declared point.

    Returns:
        An EntryInfo for each valid row, and a message for each other.
    """
    indices = {}
    seen = {}
    entries = []
    faults = []
    for row in rows:
        entry, problem = _entry(row, fields, sizes, libraries, indices)
        claims = [] if problem else [(entry.contest, entry.point)] + ([(entry.contest, "best")] if row.place == "best" else [])
        for claim in [claim for claim in claims if claim in seen][:1]:
            what = "a second best point" if claim[1] == "best" else "the same point again"
            problem = "it is a duplicate of line {}: {} for {}".format(seen[claim].rpartition(" ")[2], what, entry.contest)
        if problem:
            faults.append("{}: {}".format(row.where, problem))
        else:
            seen.update([(claim, row.where) for claim in claims])
            entries.append(entry)
    return entries, faults

def dropped_points(rows, exact, libraries):
    """Finds the points that were wrong, crashed or hung. Even a faulty row rules out all that it fits.

    Args:
        rows: A list of RowInfo.
        exact: The axes that a problem must match exactly.
        libraries: As for `resolve_rows`.

    Returns:
        For each such point, the archs on which it failed.
    """
    dropped = {}
    for row in [row for row in rows if row.place not in TIMED and row.library in libraries]:
        points = libraries[row.library]
        given = {axis: text for axis, text in row.problem.items() if axis in exact} | row.point
        values = {axis: text for axis, text in given.items() if axis in points[0]}
        for index, point in enumerate(points):
            if point | values == point:
                dropped.setdefault((row.library, index), []).append(row.arch)
    return dropped

def slowdowns_of(entries):
    """Compares the points that each contest has rows for.

    Args:
        entries: A list of EntryInfo, for points that can be linked.

    Returns:
        For each contest, each point's time over the winner's. The winner comes first, and it alone
        has 1. If the `best` row is gone, the fastest of the others wins.
    """
    contests = {}
    for entry in entries:
        if entry.row.place == "best" or entry.row.place in TIMED and entry.row.microseconds:
            contests.setdefault(entry.contest, []).append(entry)
    slowdowns = {}
    for contest, rivals in contests.items():
        rivals = sorted(rivals, key = lambda entry: (entry.row.place != "best", entry.row.microseconds or 0))
        time = rivals[0].row.microseconds
        others = {entry.point: max(entry.row.microseconds / time, 1.000001) for entry in rivals[1:] if time}
        slowdowns[contest] = {rivals[0].point: 1} | others
    return slowdowns

def default_points(wanted, libraries):
    """Finds the points that a tuning's `default` stands for.

    Args:
        wanted: A list of dicts, with the `cell_text` of each value.
        libraries: As for `resolve_rows`.

    Returns:
        A list of points, and a message or None.
    """
    views = {(name, index): {"library": name} | point for name, points in libraries.items() for index, point in enumerate(points)}
    found = []
    for values in wanted:
        matches = [point for point, view in views.items() if view | values == view]
        if not matches:
            every_axis = {axis: "none" for view in views.values() for axis in view}
            return [], "default has {}, but {}".format(values_text(values), _no_point(values, [every_axis | view for view in views.values()]))
        found += matches
    return distinct(found), None
