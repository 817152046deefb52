"""The rows of a tuning table. docs/formats.md gives the format."""

load("//rules/private/support:text.bzl", "value_text")

visibility(["//rules/private/...", "//tests/starlark"])

TIMED = ["best", "also"]

RowInfo = provider(
    "One line of a table.",
    fields = {
        "arch": "int: such as 90, or 0 for the host.",
        "code": "string: the digest of the point's code when it was timed, or None.",
        "gpu": "string: the whole column.",
        "library": "string: as the table names it.",
        "microseconds": "float, or None.",
        "place": "string: `best`, `also`, `wrong`, `crashed` or `hung`.",
        "point": "dict: the `cell_text` of some axes.",
        "problem": "dict: the `cell_text` of the key and the sizes.",
        "where": "string: the file and the line.",
    },
)

def cell_text(value):
    """A value as a table has it."""
    text = value_text(value).replace("%", "%25").replace(" ", "%20").replace("|", "%7C")
    return text.replace("\t", "%09").replace("\r", "%0D").replace("\n", "%0A")

def values_text(values):
    return " ".join(["{}={}".format(*item) for item in values.items()])

def is_number(text):
    return text != "" and not text.strip("0123456789")
