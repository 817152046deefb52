"""Names of generated files. A name depends on its own point alone.

The `kernelgen` command has the same in Python. tests/cases/file_names.bzl holds the two together.
"""

load("//rules/private/support:text.bzl", "distinct", "flattened", "is_file_safe", "unknown", "value_text")

visibility(["//rules/private/...", "//tests/starlark"])

# Leaves room for what Bazel adds, within the 143 bytes that eCryptfs allows a path component.
_MAX_BYTES = 120

def _digest(text):
    """FNV-1a. Starlark's own hash has only 32 bits, and collides on short strings."""
    state = 0xcbf29ce484222325
    for char in text.elems():
        state = ((state ^ hash(char)) * 0x100000001b3) & 0xffffffffffffffff
    return "%x" % state

def _safe(text):
    if is_file_safe(text):
        return text
    kept = "".join([char if is_file_safe(char) else " " for char in text.elems()])
    return "_".join([word for word in kept.split(" ") if word] + [_digest(text)[-8:]])

def _word(value):
    """A value in a name. A tuple's numbers are joined as in 128x64, and other items with _."""
    if type(value) in ("string", "int"):
        return _safe(str(value))
    items = flattened(value)[1]
    are_numbers = all([type(item) in ("int", "float") for item in items])
    return ("x" if are_numbers else "_").join([
        value_text(item).replace("+", "") if type(item) == "float" else _safe(value_text(item))
        for item in items
    ])

def _shortened(name):
    tail = "_{}.{}".format(_digest(name), name.rpartition(".")[2])
    return name[:_MAX_BYTES - len(tail)] + tail

def _default_part(axis, value):
    if type(value) == "string":
        return value and "_" + _safe(value)
    if type(value) == "bool":
        return "_" + axis if value else ""
    word = _word(value)
    return "_" + axis + "_" * int(word[:1].isalpha()) + word

def _joined(head, fields, tail, count):
    """The name of each point. A field is a column, and a dict with the text of each of its values."""
    parts = [[texts[value] for value in column] for column, texts in fields]
    names = [head + "".join(row) + tail for row in zip(*parts)] if parts else [head + tail] * count
    return [name if len(name) <= _MAX_BYTES else _shortened(name) for name in names]

def default_names(library, columns, count, extension):
    """Such as `scale_fp16_fused_width64.cu`.

    Args:
        library: The name of the library.
        columns: For each axis that tells the files apart, its value at each point.
        count: Of the points.
        extension: With its dot.

    Returns:
        The file name of each point.
    """
    fields = [(column, {value: _default_part(axis, value) for value in distinct(column)}) for axis, column in columns.items()]
    return _joined(_safe(library), fields, extension, count)

def _parse(pattern):
    """Returns the text before the first field, and (axis, text if true, following text) for each."""
    head = pattern.split("{")
    fields = []
    for piece in head[1:]:
        field, closed, following = piece.partition("}")
        axis, conditional, if_true = field.partition(":")
        fields.append((axis, if_true if conditional else None, following if closed else "{"))
    return head[0], fields

def pattern_problem(pattern, values):
    """Checks a `file_name` attribute.

    Args:
        pattern: The attribute.
        values: The values of the axes that it may use.

    Returns:
        A message or None.
    """
    head, fields = _parse(pattern)
    if not is_file_safe(head + "".join([(if_true or "") + rest for _, if_true, rest in fields])):
        return "file_name is {}; expected letters, digits, _ - . and fields such as {}".format(
            repr(pattern),
            "{axis} or {axis:text if true}",
        )
    return unknown("file_name cannot use the axis", [field[0] for field in fields], values) or unknown(
        "file_name's {axis:text} takes a boolean axis, not",
        [axis for axis, if_true, _ in fields if if_true != None],
        [axis for axis in values if not [value for value in values[axis] if value not in (True, False, None)]],
    )

def _field_part(value, if_true):
    if if_true == None:
        return _word(value)
    return if_true if value else ""

def patterned_names(pattern, columns, count, extension, accepted = None):
    """Fills in a pattern that `pattern_problem` has accepted.

    Args:
        pattern: The `file_name` attribute.
        columns: For each axis that it uses, its value at each point.
        count: Of the points.
        extension: Added if the pattern ends in none. An extension starts with a letter.
        accepted: The only endings that count as extensions, if the compile rule is particular.

    Returns:
        The file name of each point.
    """
    head, parsed = _parse(pattern)
    fields = [
        (columns[axis], {value: _field_part(value, if_true) + following for value in distinct(columns[axis])})
        for axis, if_true, following in parsed
    ]
    _, dot, ending = pattern.rpartition("}")[2].rpartition(".")
    is_complete = dot and ending[:1].isalpha() and (not accepted or dot + ending in accepted)
    return _joined(head, fields, "" if is_complete else extension, count)
