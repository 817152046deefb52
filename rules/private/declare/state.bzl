"""Checks `state`, in which a library says which variables its points share."""

load("//rules/private/support:text.bzl", "unknown")

visibility(["//rules/private/...", "//tests/starlark"])

def state_problem(state, is_rewritten):
    """Returns a message or None.

    Args:
        state: The attribute.
        is_rewritten: Whether the library's objects get private symbols.

    Returns:
        The message.
    """
    if state and not is_rewritten:
        return "state has no effect with device_only or with private_symbols = False; remove it"
    for name in state:
        if not all([part.replace("_", "a").replace("$", "a").isalnum() for part in name.split("::")]):
            return "state has the key {}; expected names joined by ::, without parameters or template arguments, such as \"pool::get::instance\"".format(repr(name))
    return unknown("state has the unknown value", state.values(), ["private", "shared"])
