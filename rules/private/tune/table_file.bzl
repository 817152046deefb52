"""Reads the text of a tuning table. docs/tuning-reference.md gives the format."""

load("//rules/private/support:text.bzl", "unknown", "value_text")

visibility(["//rules/private/...", "//tests/starlark"])

TIMED = ["best", "also"]

_DROPPED = ["wrong", "crashed", "hung"]
_VERSION = "1"
_COLUMNS = "gpu | problem | place | microseconds | code | library | point"
_BOM = "\357\273\277"
_BLANKS = " \t"  # Starlark's own idea of blanks includes bytes that end some letters in UTF-8.
_DIGITS = "0123456789"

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
    return text != "" and not text.strip(_DIGITS)

def _words(text):
    return [word for word in text.replace("\t", " ").split(" ") if word]

def _values(text):
    values = {}
    for word in _words(text):
        axis, equals, value = word.partition("=")
        if not axis or not equals:
            return None, "\"{}\" is not axis=value; write a value without spaces, as (1,2)".format(word)
        if axis in values:
            return None, "it gives {} twice".format(axis)
        values[axis] = value
    return values, None

def _row(line, where):
    cells = [cell.strip(_BLANKS) for cell in line.split("|")]
    if len(cells) != 7:
        return None, "expected the 7 columns {}, but it has {}".format(_COLUMNS, len(cells))
    gpu, problem, place, time, code, library, point = cells
    if place.lower() not in TIMED + _DROPPED:
        return None, unknown("unknown place", [place], TIMED + _DROPPED)
    words = _words(gpu) or [""]
    arch = words[0].lower()
    if arch != "host" and not (arch.startswith("sm_") and is_number(arch[3:]) and arch[3] != "0" and len(arch) < 8):
        return None, "the GPU is \"{}\"; expected host, or an arch as in \"sm_90 NVIDIA H100\"".format(gpu)
    if time != "-" and not (all([is_number(part) for part in time.split(".", 1)]) and time.strip("0.")):
        return None, "the time is \"{}\"; expected a positive number such as 12.5, or -".format(time)
    (problem, first), (point, second) = _values(problem), _values(point)
    return RowInfo(
        arch = 0 if arch == "host" else int(arch[3:]),
        code = None if code == "-" else code.lower(),
        gpu = " ".join([arch] + words[1:]),
        library = library,
        microseconds = None if time == "-" else float(time),
        place = place.lower(),
        point = point,
        problem = problem,
        where = where,
    ), first or second

def parse_table(name, text):
    """Reads one file.

    Args:
        name: Of the file, for messages.
        text: Its content.

    Returns:
        A list of RowInfo, and a message or None.
    """
    if "\0" in text:
        return [], "{} is not UTF-8 text; save it as that".format(name)
    rows = []
    has_version = False
    for index, raw in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n")):
        line = raw.removeprefix(_BOM).strip(_BLANKS)
        where = "{}, line {}".format(name, index + 1)
        if line.lower().startswith("version"):
            has_version = True
            if _words(line.lower()) != ["version", _VERSION]:
                return [], "{}: it says \"{}\"; this release reads version {}".format(where, line, _VERSION)
        elif line and not line.startswith("#"):
            row, problem = _row(line, where)
            if problem:
                return [], "{}: {}".format(where, problem)
            rows.append(row)
    if rows and not has_version:
        return [], "{} lacks the line \"version {}\"".format(name, _VERSION)
    return rows, None
