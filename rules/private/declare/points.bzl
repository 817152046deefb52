"""Checks of a library's points and of the attributes that name its axes.

Each returns a message, or None if all is well.
"""

load("//rules/private/support:text.bzl", "choices", "is_identifier", "point_text", "unknown")

visibility("//rules/private/...")

# A point's keys that set how it is compiled, and their types. They are not axes.
_SETTINGS = {"_archs": "list", "_copts": "list", "_memory_mb": "int"}

_CPP_KEYWORDS = """
alignas alignof and asm auto bool break case catch char class concept const constexpr continue
decltype default delete do double else enum explicit export extern false float for friend goto if
inline int long mutable namespace new noexcept not nullptr operator or private protected public
register requires return short signed sizeof static struct switch template this throw true try
typedef typeid typename union unsigned using virtual void volatile while xor
""".replace("\n", " ").split(" ")

def params_of(point):
    return {axis: point[axis] for axis in sorted(point) if not axis.startswith("_")}

def axis_values(all_params):
    """Maps each axis to its distinct values, in order of first use."""
    return {axis: {params[axis]: None for params in all_params}.keys() for axis in all_params[0]}

def _point_problem(point, first):
    if type(point) != "dict" or [key for key in point if type(key) != "string"]:
        return "the point {} is not a dict from axis names to values".format(repr(point))
    params = params_of(point)
    for key, value in point.items():
        if key not in params and type(value) != _SETTINGS.get(key):
            return unknown("a point has the unknown setting", [key], _SETTINGS) or \
                   "{} is {}; expected type {}".format(key, repr(value), _SETTINGS[key])
    if params.keys() != first.keys():
        return "the point ({}) has the axes {}, but the first point has {}".format(
            point_text(params),
            choices(params),
            choices(first),
        )
    for axis, value in params.items():
        if type(value) not in ["string", "int", "bool"]:
            return "axis {} has the value {}; expected a string, an integer or a boolean".format(
                repr(axis),
                repr(value),
            )
        if type(value) != type(first[axis]):
            return "axis {} mixes {} and {}; expected values of one type".format(
                repr(axis),
                repr(first[axis]),
                repr(value),
            )
    return None

def points_problem(points):
    """Checks that there are points, that they have the same axes, and that they differ.

    Args:
        points: The attribute, as the user gave it.

    Returns:
        A message or None.
    """
    if type(points) not in ["list", "tuple"] or not points:
        return "points is {}; expected a list of at least one point".format(
            "empty" if not points else "a " + type(points),
        )
    first = params_of(points[0]) if type(points[0]) == "dict" else {}
    for axis in first:
        if not is_identifier(axis) or axis == "symbol":
            return "{} cannot name an axis; expected an identifier other than symbol".format(repr(axis))
    seen = {}
    for point in points:
        problem = _point_problem(point, first)
        if problem:
            return problem
        values = tuple(params_of(point).values())
        if values in seen:
            return "duplicate point ({})".format(point_text(params_of(point)))
        seen[values] = None
    return None

def spellings_problem(spellings, values):
    """Checks that every spelling is a string, for a value that some point has.

    Args:
        spellings: The attribute, as the user gave it.
        values: The result of `axis_values`.

    Returns:
        A message or None.
    """
    for axis, spelled in spellings.items():
        if axis not in values:
            return unknown("spellings names the unknown axis", [axis], values)
        if type(spelled) != "dict" or [text for text in spelled.values() if type(text) != "string"]:
            return "the spellings of {} are {}; expected a dict from values to strings".format(
                repr(axis),
                repr(spelled),
            )
        problem = unknown("spellings of {} name the unknown value".format(axis), spelled, values[axis])
        if problem:
            return problem
    return None

def axis_lists_problem(values, **lists):
    """Checks attributes that are lists of axes.

    Args:
        values: The result of `axis_values`.
        **lists: The attributes, by name.

    Returns:
        A message or None.
    """
    for attribute, axes in lists.items():
        if type(axes) != "list" or len({axis: None for axis in axes}) != len(axes):
            return "{} is {}; expected a list of distinct axes".format(attribute, repr(axes))
        problem = unknown(attribute + " names the unknown axis", axes, values)
        if problem:
            return problem
    return None

def key_problem(values, key, round_up):
    """Checks that the key can be a C++ struct, and that its round-up axes are integers.

    Args:
        values: The result of `axis_values`.
        key: The axes of the key.
        round_up: The axes that round up.

    Returns:
        A message or None.
    """
    for axis in key:
        if axis in _CPP_KEYWORDS:
            return "axis {} cannot be a field of the key, as it is a C++ keyword".format(repr(axis))
    integers = [axis for axis in key if type(values[axis][0]) == "int"]
    return unknown("round_up takes integer axes of the key, not", round_up, integers)

def namespace_problem(namespace):
    for part in namespace.split("::"):
        if not is_identifier(part) or part in _CPP_KEYWORDS:
            return "{} cannot be a C++ namespace; set namespace to a name such as a::b".format(
                repr(namespace),
            )
    return None
