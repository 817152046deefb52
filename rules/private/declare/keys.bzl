"""The key of a dispatcher, which becomes a C++ struct in a C++ namespace."""

load("//rules/private/support:text.bzl", "choices", "is_identifier", "unknown")
load(":values.bzl", "axis_type", "too_wide")

visibility(["//rules/private/...", "//tests/starlark"])

CPP_KEYWORDS = """
alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t
class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit
continue decltype default defined delete do double dynamic_cast else enum explicit export extern false
float for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or
or_eq private protected public register reinterpret_cast requires return short signed sizeof static
static_assert static_cast struct switch template this thread_local throw true try typedef typeid
typename union unsigned using virtual void volatile wchar_t while xor xor_eq
""".replace("\n", " ").split(" ")

_ORDERS = ["alphabetical", "written"]

def key_problem(values, key, key_order, round_up, divides = []):
    """Checks that the key can be a C++ struct, and that its inexact axes are integers.

    Args:
        values: The result of `axis_values`.
        key: The attribute of that name, like those that follow.
        key_order: See kernel_library.
        round_up: See kernel_library.
        divides: See kernel_library.

    Returns:
        A message or None.
    """
    if key_order == "written" and key == None:
        return "key_order is \"written\", but there is no key; list the axes there, since formatters reorder those of a point"
    axes = values.keys() if key == None else key
    for axis in axes:
        if axis in CPP_KEYWORDS:
            return "axis {} cannot be a field of the key, as it is a C++ keyword".format(repr(axis))
        for value in too_wide(values[axis]):
            return "axis {} has the value {}, which does not fit the key's int64_t; write its values as strings".format(repr(axis), value)
    integers = [axis for axis in sorted(axes) if axis_type(values[axis]) == "int"]
    for axis in divides:
        if axis in round_up:
            return "axis {} is in both round_up and divides; keep it in one".format(repr(axis))
        if axis in integers and min(values[axis]) < 1:
            return "divides names the axis {}, which has the value {}; expected positive integers".format(repr(axis), min(values[axis]))
    return unknown("unknown key_order", [key_order] if key_order else [], _ORDERS) or \
           unknown("round_up takes integer axes of the key, not", round_up, integers) or \
           unknown("divides takes integer axes of the key, not", divides, integers)

def _unused_name(axis, axes):
    return [name for name in [axis + "_" * (1 + index) for index in range(len(axes))] if name not in axes][0]

def renamed_fields(axes):
    """The C++ field of each axis that is a keyword: its name, with a _ after it."""
    return {axis: _unused_name(axis, axes) for axis in axes if axis in CPP_KEYWORDS}

def _convertible(kind):
    """One word for all the types that C++ takes in place of each other."""
    return "tuple" if kind.startswith("(") else "string" if kind.rstrip("?") in ["string", "text"] else "number"

def key_order_problem(values, written):
    """Finds a key whose fields a caller could give in the wrong order without a compile error.

    Args:
        values: The result of `axis_values`.
        written: The axes of the key, in the order in which the user wrote them.

    Returns:
        A message or None.
    """
    kinds = [[_convertible(axis_type(values[axis])) for axis in order] for order in [written, sorted(written)]]
    if written == sorted(written) or kinds[0] != kinds[1]:
        return None
    return (
        "a Key could mean {0}, as the axes are written, or {1}, in alphabetical order. Set " +
        "key_order = \"alphabetical\", which is what code that already uses this library means, " +
        "or else key = {2} and key_order = \"written\""
    ).format(choices(written), choices(sorted(written)), repr(written))

def namespace_problem(namespace):
    for part in namespace.split("::"):
        if not is_identifier(part) or part in CPP_KEYWORDS + ["errno"]:
            return "{} cannot be a C++ namespace; set namespace to a name such as a::b".format(
                repr(namespace),
            )
    return None
