"""Reads the text of a usage file. docs/selection.md gives the format."""

load("//rules/private/support:text.bzl", "clean_line", "flattened", "value_text")

visibility(["//rules/private/...", "//tests/starlark"])

_VERSION = 1

# Every record that a dispatcher writes starts with this text.
_START = "{\"version\""

RecordInfo = provider(
    "One line of a usage file.",
    fields = {
        "library": "string: the library, as the file names it.",
        "params": "dict: the text of each axis's value, so that 32 and \"32\" are one value.",
        "where": "string: the file and the line.",
    },
)

# A Starlark string holds the bytes of UTF-8, and only an escape can write one byte.
_HIGH_BYTES = (
    "\200\201\202\203\204\205\206\207\210\211\212\213\214\215\216\217" +
    "\220\221\222\223\224\225\226\227\230\231\232\233\234\235\236\237" +
    "\240\241\242\243\244\245\246\247\250\251\252\253\254\255\256\257" +
    "\260\261\262\263\264\265\266\267\270\271\272\273\274\275\276\277" +
    "\300\301\302\303\304\305\306\307\310\311\312\313\314\315\316\317" +
    "\320\321\322\323\324\325\326\327\330\331\332\333\334\335\336\337" +
    "\340\341\342\343\344\345\346\347\350\351\352\353\354\355\356\357" +
    "\360\361\362\363\364\365\366\367\370\371\372\373\374\375\376\377"
)

def _utf8(code_point):
    count = 1 if code_point < 0x800 else 2 if code_point < 0x10000 else 3
    first = (0xff00 >> (count + 1)) & 0xff | code_point >> 6 * count
    rest = [0x80 | code_point >> 6 * index & 0x3f for index in range(count - 1, -1, -1)]
    return "".join([_HIGH_BYTES[byte - 0x80] for byte in [first] + rest])

def _with_plain_letters(text):
    """Writes out the escapes of letters beyond ASCII, which json.decode reads differently in each Bazel."""
    pieces = text.split("\\u")
    result = pieces[0]
    high = 0
    for piece in pieces[1:]:
        is_escape = (len(result) - len(result.rstrip("\\"))) % 2 == 0
        unit = int(piece[:4], 16) if is_escape and len(piece) >= 4 and not piece[:4].lower().strip("0123456789abcdef") else 0
        if unit < 0x80:
            result += "\\u" + piece
        elif unit >> 10 == 0x36 and len(piece) == 4:
            high = unit
            continue
        else:
            result += _utf8(0x10000 + (high & 0x3ff) * 0x400 + (unit & 0x3ff) if high else unit) + piece[4:]
        high = 0
    return result

def _record_problem(record):
    if record.get("version") != _VERSION:
        return "its version is {}; this release reads version {}".format(repr(record.get("version")), _VERSION)
    if type(record.get("library")) != "string" or type(record.get("params")) != "dict":
        return "expected a string \"library\" and an object \"params\""
    for axis, value in record["params"].items():
        if "dict" in [type(item) for item in flattened(value)[1]]:
            return "axis {} is {}; expected a string, a number, a boolean, null or a list of these".format(axis, json.encode(value))
    return None

def _objects(line):
    """The JSON objects on a line, with None for a broken one. `cat` can put several there."""
    whole = json.decode(line, default = None)
    head = line.split(_START)
    parts = [whole] if whole != None else [
        json.decode(clean_line(part), default = None)
        for part in head[:1] + [_START + rest for rest in head[1:]]
        if clean_line(part)
    ]
    return [part if type(part) == "dict" else None for part in parts]

def parse_usage(name, text):
    """Reads one file.

    Args:
        name: Of the file, for messages.
        text: Its content.

    Returns:
        A list of RecordInfo, a list of warnings, and a message or None.
    """
    records = []
    warnings = []
    foreign = None
    for index, line in enumerate(text.splitlines()):
        where = "{}, line {}".format(name, index + 1)
        for record in _objects(_with_plain_letters(clean_line(line))):
            if record == None:
                warnings.append(where + " is skipped, as it is not a complete JSON object; its writer may have been killed")
                is_torn = clean_line(line).startswith(_START) or _START.startswith(clean_line(line))
                foreign = foreign or not is_torn and where
                continue
            problem = _record_problem(record)
            if problem:
                return [], [], "{}: {}".format(where, problem)
            params = {axis: value_text(value) for axis, value in record["params"].items()}
            records.append(RecordInfo(library = record["library"], params = params, where = where))
    if foreign and not records:
        return [], [], foreign + ": it is not a complete JSON object; expected a UTF-8 file with one record on each line"
    return records, warnings, None
