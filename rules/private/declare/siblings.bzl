"""Checks the further kernels of a device-only library's points."""

load("//rules/private/support:text.bzl", "is_identifier")
load(":keys.bzl", "renamed_fields")

visibility(["//rules/private/...", "//tests/starlark"])

def siblings_problem(siblings, device_only):
    """Checks the attribute `siblings`.

    Args:
        siblings: The attribute.
        device_only: The attribute of that name.

    Returns:
        A message or None.
    """
    if type(siblings) != "dict":
        return "siblings is {}; expected a dict from names to signatures, such as {{\"merge\": \"void(float*)\"}}".format(repr(siblings))
    if siblings and not device_only:
        return "siblings are further kernels of a device-only point; set device_only = True, or launch them from the point's function"
    for name, signature in siblings.items():
        if type(name) != "string" or not is_identifier(name) or renamed_fields([name]):
            return "the sibling {} needs a name that can be a C++ field, such as merge".format(repr(name))
        if type(signature) != "string" or signature.partition("(")[0].strip() != "void" or ")" not in signature:
            return "the sibling {} has the signature {}; expected one that returns void, such as \"void(float*)\"".format(name, repr(signature))
    return None
