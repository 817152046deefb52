"""Checks of a library's points and of the attributes that name its axes.

Each returns a message, or None if all is well.
"""

load("//rules/private/support:text.bzl", "choices", "distinct", "flattened", "is_identifier", "is_select", "point_text", "unknown", "value_text")
load(":archs.bzl", "archs_problem")
load(":values.bzl", "values_problem")

visibility(["//rules/private/...", "//tests/starlark"])

# A point's keys that set how it is compiled, and their types. They are not axes.
_SETTINGS = {"_archs": "list", "_copts": "list", "_memory_mb": "int"}

POINTS_ADVICE = "declare the points of every configuration, and choose among them with kernel_subset(select = select({...}))"

def params_of(point):
    return {axis: point[axis] for axis in sorted(point) if not axis.startswith("_")}

def _axes_of(point):
    return [axis for axis in sorted(point) if not axis.startswith("_")]

def axis_values(points):
    """Maps each axis to its distinct values, in order of first use."""
    return {axis: {point[axis]: None for point in points}.keys() for axis in _axes_of(points[0])}

def _keys_problem(point, axes):
    if type(point) != "dict" or [key for key in point if type(key) != "string"]:
        return "the point {} is not a dict from axis names to values".format(repr(point))
    if axes != None and _axes_of(point) != axes:
        return "the point ({}) has the axes {}, but the first point has {}".format(
            point_text(params_of(point)),
            choices(_axes_of(point)),
            choices(axes),
        )
    return unknown("a point has the unknown setting", [key for key in point if key.startswith("_")], _SETTINGS)

def _column_problem(key, column):
    for kind, value in {type(value): value for value in column}.items():
        if is_select(value) and key != "_copts":
            return "{} of a point cannot be a select(); {}".format(key, POINTS_ADVICE)
        if key in _SETTINGS and kind != _SETTINGS[key] and not is_select(value):
            return "{} is {}; expected type {}".format(key, repr(value), _SETTINGS[key])
    return None if key in _SETTINGS else values_problem(key, column)

def points_problem(points):
    """Checks that there are points, that they have the same axes, and that they differ.

    It goes axis by axis, which takes far fewer steps than point by point.

    Args:
        points: The attribute, as the user gave it.

    Returns:
        A message or None.
    """
    if type(points) not in ["list", "tuple"] or not points:
        return "points is {}; expected a list of at least one point".format(
            "empty" if not points else "a " + type(points),
        )
    by_keys = {tuple(point) if type(point) == "dict" else None: point for point in reversed(points)}
    problem = _keys_problem(points[0], None)
    axes = [] if problem else _axes_of(points[0])
    for axis in axes:
        if not is_identifier(axis) or axis == "symbol":
            return "{} cannot name an axis; expected an identifier other than symbol".format(repr(axis))
    for point in by_keys.values():
        problem = problem or _keys_problem(point, axes)
    if problem:
        return problem

    columns = {axis: [point[axis] for point in points] for axis in axes}
    settings = {key: [point[key] for point in points if key in point] for key in _SETTINGS if [keys for keys in by_keys if key in keys]}
    for key, column in (columns | settings).items():
        problem = _column_problem(key, column)
        if problem:
            return problem
    rows = zip(*columns.values()) if axes else [()] * len(points)
    last = {row: index for index, row in enumerate(rows)}
    if len(last) < len(rows):
        repeated = [point for index, point in enumerate(points) if last[rows[index]] != index]
        return "duplicate point ({})".format(point_text(params_of(repeated[0])))
    return None

def settings_problem(points, language, archs, virtual_arch, memory_mb):
    """Checks the archs and the memory of a library and of its points, except inside a select().

    Args:
        points: The attribute of that name, like all that follow.
        language: See kernel_library.
        archs: See kernel_library.
        virtual_arch: See kernel_library.
        memory_mb: See kernel_library.

    Returns:
        A message or None.
    """
    for each in {repr(each): each for each in [archs] + [point["_archs"] for point in points if "_archs" in point]}.values():
        if each and language != "cuda":
            return "archs are {}, but only the language cuda has archs".format(repr(each))
        problem = not is_select(each) and archs_problem(each, None if is_select(virtual_arch) else virtual_arch)
        if problem:
            return problem
    for each in [memory_mb] + distinct([point["_memory_mb"] for point in points if "_memory_mb" in point]):
        if each != None and not is_select(each) and (type(each) != "int" or each <= 0):
            return "memory_mb is {}; expected a positive integer".format(repr(each))
    return None

def spellings_problem(spellings):
    """Checks the shape of the attribute. It may have spare entries, so that libraries can share it.

    Args:
        spellings: The attribute, as the user gave it.

    Returns:
        A message or None.
    """
    if type(spellings) != "dict":
        return "spellings is {}; expected a dict from axes to dicts".format(repr(spellings))
    for axis, spelled in spellings.items():
        if type(spelled) != "dict" or [text for text in spelled.values() if type(text) != "string"]:
            return "the spellings of {} are {}; expected a dict from values to strings".format(
                repr(axis),
                repr(spelled),
            )
    return None

def spellings_by_text(spellings, values):
    """The spellings of the axes in `values`, keyed by the text of each value."""
    return {
        axis: {value_text(value): text for value, text in spelled.items()}
        for axis, spelled in spellings.items()
        if axis in values and spelled
    }

def _needing_spellings(values, spelled):
    """The values of an axis; or, if tuples are spelled item by item, the items of those types."""
    present = [value for value in values if value != None]
    if not present or spelled.keys() == ["none"] and None in values:
        return []
    if type(present[0]) != "tuple":
        return present
    items = distinct([item for value in present for item in flattened(value)[1]])
    kinds = [type(item) for item in items if value_text(item) in spelled]
    return [item for item in items if item != None and type(item) in kinds] if kinds else present

def spellings_warning(by_text, values):
    """Finds values without a spelling on an axis that has some, which is how a typing mistake shows.

    Args:
        by_text: The result of `spellings_by_text`.
        values: The result of `axis_values`.

    Returns:
        A message or None.
    """
    return "; ".join([
        "the spellings of {} have no entry for {}, which is therefore written as it is (they have {})".format(
            axis,
            repr(value),
            choices(spelled),
        )
        for axis, spelled in by_text.items()
        for value in _needing_spellings(values[axis], spelled)
        if value_text(value) not in spelled
    ]) or None

def point_spellings(spellings, params):
    """Picks a point's own spellings, so that a new value elsewhere does not render it again.

    Args:
        spellings: C++ texts, keyed by `axis=value`.
        params: The point's.

    Returns:
        For each axis that has any, its value's text, or a dict with those of its tuple's items.
    """
    found = {}
    for axis, value in params.items() if spellings else []:
        whole = spellings.get(axis + "=" + value_text(value))
        items = [value_text(item) for item in flattened(value)[1]]
        parts = {item: spellings[axis + "=" + item] for item in items if axis + "=" + item in spellings}
        if whole != None or parts:
            found[axis] = parts if whole == None else whole
    return found

def axis_lists_problem(values, **lists):
    """Checks attributes that are lists of axes.

    Args:
        values: The result of `axis_values`.
        **lists: The attributes, by name.

    Returns:
        A message or None.
    """
    for attribute, axes in lists.items():
        if type(axes) != "list" or len(distinct(axes)) != len(axes):
            return "{} is {}; expected a list of distinct axes".format(attribute, repr(axes))
        problem = unknown(attribute + " names the unknown axis", axes, values)
        if problem:
            return problem
    return None
