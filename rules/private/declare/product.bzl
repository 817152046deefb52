"""The Cartesian product of axes."""

load("//rules/private/support:text.bzl", "check", "is_select")
load(":points.bzl", "POINTS_ADVICE")

visibility(["//rules/...", "//tests/starlark"])

MAX_POINTS = 10000

def count_problem(count, max_points):
    if count > max_points:
        return "{} points are more than the limit of {}; pass a larger max_points if you mean it".format(
            count,
            max_points,
        )
    return None

def _axis_problem(axis, values):
    if is_select(values):
        return "axis {} cannot be a select(); {}".format(repr(axis), POINTS_ADVICE)
    if type(values) not in ["list", "tuple", "range"]:
        return "axis {} is {}; expected a list of values".format(repr(axis), repr(values))
    if not values:
        return "axis {} is empty; expected at least one value".format(repr(axis))
    return None

def product(*, max_points = MAX_POINTS, **axes):
    """Returns every combination of the axes' values, as a list of dicts.

    Unions, constraints and derived values are ordinary Starlark on the result.

    Args:
        max_points: A larger product fails before it is expanded.
        **axes: The values of each axis: a list of strings, integers, booleans, floats or tuples,
            which may also have None.

    Returns:
        The points. The last axis varies fastest.
    """
    count = 1
    for axis, values in axes.items():
        check("product", _axis_problem(axis, values))
        count *= len(values)
    check("product", count_problem(count, max_points))

    points = [{}]
    for axis, values in axes.items():
        points = [point | {axis: value} for point in points for value in values]
    return points
