"""The values of an axis, and their type.

A type is `bool`, `int`, `float` or `string`, or a tuple of types such as `(int,(string,int))`. It
ends in `?` if a value may be None, and is `none` if all are. `text` stands for values that no one
C++ type holds, such as tuples of several lengths.
"""

load("//rules/private/support:text.bzl", "distinct", "flattened", "value_text")

visibility(["//rules/private/...", "//tests/starlark"])

_SCALARS = ["NoneType", "bool", "float", "int", "string"]

def _mixing_problem(axis, values):
    examples = {}
    for value in values:
        if value != None:
            examples.setdefault(type(value), value)
    if len(examples) < 2:
        return None
    return "axis {} mixes {} and {}; expected values of one type".format(repr(axis), *[repr(each) for each in examples.values()[:2]])

def _value_problem(axis, value):
    has = "axis {} has the value {}".format(repr(axis), repr(value))
    items = flattened(value)[1]
    if type(value) == "list" or repr(value).count("[") > repr(tuple(items)).count("["):
        return has + "; write one value as a tuple, not as a list, and use product() for several"
    for item in items:
        if type(item) not in _SCALARS:
            return has + "; expected a string, an integer, a boolean, a float, None or a tuple of these"
        if type(item) == "float" and (item - item != 0 or str(item) == "-0.0"):
            return has + "; expected a finite float other than -0.0"
    return None

def _columns(tuples):
    """The shape of some tuples and the items at each place in it, or None if their shapes differ."""
    parts = [flattened(each) for each in tuples]
    if len(distinct([shape for shape, _ in parts])) > 1:
        return None, []
    return parts[0][0], zip(*[items for _, items in parts])

def values_problem(axis, column):
    """Checks the values of one axis.

    Args:
        axis: Its name.
        column: Its value at each point.

    Returns:
        A message or None.
    """
    if distinct([type(value) for value in column]) in [["string"], ["int"], ["bool"]]:
        return None
    values = {repr(value): value for value in column}.values()
    texts = {}
    for value in values:
        problem = _value_problem(axis, value)
        if problem:
            return problem
    tuples = [value for value in values if type(value) == "tuple"]
    for items in [values] + (_columns(tuples)[1] if tuples else []):
        problem = _mixing_problem(axis, items)
        if problem:
            return problem
    for value in values:
        owner = texts.setdefault(value_text(value), value)
        if owner != value:
            return "axis {} has the values {} and {}, which selections would both write as {}; rename one".format(
                repr(axis),
                repr(owner),
                repr(value),
                value_text(value),
            )
    return None

def too_wide(values):
    """The integers in or among some values that do not fit an int64_t."""
    items = [item for value in values for item in (flattened(value)[1] if type(value) == "tuple" else [value])]
    return [item for item in items if type(item) == "int" and (item < -(1 << 63) or item >= 1 << 63)]

def _scalar_type(values):
    present = [value for value in values if value != None]
    return type(present[0]) + "?" * int(len(present) < len(values)) if present else "none"

def axis_type(values):
    """Works out the type of an axis.

    Args:
        values: Its distinct values, which `values_problem` has accepted.

    Returns:
        The type.
    """
    tuples = [value for value in values if type(value) == "tuple"]
    if not tuples and not too_wide(values):
        return _scalar_type(values)
    shape, columns = (None, []) if too_wide(values) else _columns(tuples)
    return (shape.format(*[_scalar_type(items) for items in columns]) if shape else "text") + "?" * int(None in values)

def _optional(kind):
    return kind if kind == "none" else kind.removesuffix("?") + "?"

def _common_scalar(a, b):
    if "none" in (a, b):
        return _optional(b if a == "none" else a)
    return max(a, b) if a.removesuffix("?") == b.removesuffix("?") else None

def common_type(a, b):
    """Finds the type that holds the values of two.

    Args:
        a: A type.
        b: Another.

    Returns:
        The type, or None if they differ in more than where None may be.
    """
    if not a.startswith("(") or not b.startswith("("):
        return _common_scalar(a, b)
    left, right = [each.replace("(", " ( ").replace(",", " , ").replace(")", " )").split(" ") for each in [a, b]]
    merged = [_common_scalar(own, other) for own, other in zip(left, right)]
    is_alike = [token.rstrip("?") for token in left if not token[:1].isalpha()] == [token.rstrip("?") for token in right if not token[:1].isalpha()]
    return "".join(merged) if is_alike and None not in merged else None

def _sort_key(row):
    shape, items = flattened(row)
    return shape, [(type(item), 0 if item == None else item) for item in items]

def sorted_rows(rows):
    """Sorts tuples of values, even where None stands beside numbers."""
    return sorted(rows, key = _sort_key) if len(rows) > 1 else list(rows)

def _tuple_of(decoded):
    lists = [decoded]
    for index in range(len(repr(decoded))):
        if index == len(lists):
            break
        lists += [item for item in lists[index] if type(item) == "list"]
    tuples = {}
    for each in reversed(lists):
        tuples[repr(each)] = tuple([tuples[repr(item)] if type(item) == "list" else item for item in each])
    return tuples[repr(decoded)]

def with_tuples(values):
    """Puts tuples back where JSON has made lists of some values. It converts each distinct one once."""
    lists = {repr(value): value for value in values if type(value) == "list"}
    tuples = {text: _tuple_of(value) for text, value in lists.items()}
    return [tuples.get(repr(value), value) for value in values] if tuples else values
