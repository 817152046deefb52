"""What a macro does with the attributes that all of Bazel's rules have."""

load(":text.bzl", "is_select", "unknown")

visibility(["//rules/private/...", "//tests/starlark"])

COMMON_ATTRS = [
    "applicable_licenses",
    "aspect_hints",
    "compatible_with",
    "deprecation",
    "distribs",
    "exec_compatible_with",
    "exec_group_compatible_with",
    "exec_properties",
    "features",
    "licenses",
    "package_metadata",
    "restricted_to",
    "tags",
    "target_compatible_with",
    "testonly",
    "toolchains",
    "transitive_configs",
    "visibility",
]

def only(attrs, names):
    """Those of `attrs` that have one of the `names`, and a value."""
    return {name: value for name, value in attrs.items() if name in names and value != None}

def helper_attrs(common):
    """The common attributes of a private helper of a target that has `common`."""
    return only(common, ["compatible_with", "features", "target_compatible_with", "testonly"]) | {
        "tags": [tag for tag in common.get("tags") or [] if tag != "manual"] + ["manual"],
        "visibility": ["//visibility:private"],
    }

def linkable_attrs(common):
    """As `helper_attrs`, for a helper whose pieces may be in several cc_shared_library of one program."""
    helper = helper_attrs(common)
    return helper | {"tags": helper["tags"] + ["LINKABLE_MORE_THAN_ONCE"]}

def attrs_problem(given, further = []):
    """Checks the `**kwargs` of a macro, so that no private rule has to reject them."""
    return unknown("unknown attribute", given, sorted(further) + COMMON_ATTRS)

def select_problem(advice, **attrs):
    """Checks attributes that a macro has to read, which it cannot do through a select().

    Args:
        advice: What to write in its place.
        **attrs: The attributes.

    Returns:
        A message or None.
    """
    for name, value in attrs.items():
        parts = value.values() if type(value) == "dict" else value if type(value) == "list" else []
        if is_select(value) or any([is_select(part) for part in parts]):
            return "{} cannot be or hold a select(), because it decides which targets exist; {}".format(name, advice)
    return None
