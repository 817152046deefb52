"""Names of generated files. A name depends on its own point alone.

The `kernelgen` command has the same in Python. tests/cases/file_names.bzl holds the two together.
"""

load("//rules/private/support:text.bzl", "flattened", "is_file_safe", "unknown", "value_text")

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
    if len(name) <= _MAX_BYTES:
        return name
    tail = "_{}.{}".format(_digest(name), name.rpartition(".")[2])
    return name[:_MAX_BYTES - len(tail)] + tail

def _default_part(axis, value):
    if type(value) == "string":
        return value and "_" + _safe(value)
    if type(value) == "bool":
        return "_" + axis if value else ""
    word = _word(value)
    return "_" + axis + "_" * int(word[:1].isalpha()) + word

def default_name(library, params, extension, known = None):
    """Such as `scale_fp16_fused_width64.cu`.

    Args:
        library: The name of the library.
        params: The values that tell the file from the others.
        extension: With its dot.
        known: A dict, empty at first, in which the calls for one library keep the parts of names.

    Returns:
        The file name.
    """
    known = {} if known == None else known
    parts = [known[item] if item in known else known.setdefault(item, _default_part(*item)) for item in params.items()]
    return _shortened(_safe(library) + "".join(parts) + extension)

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

def patterned_name(pattern, params, extension, accepted = None, known = None):
    """Fills in a pattern that `pattern_problem` has accepted.

    Args:
        pattern: The `file_name` attribute.
        params: The values of its fields.
        extension: Added if the pattern ends in none. An extension starts with a letter.
        accepted: The only endings that count as extensions, if the compile rule is particular.
        known: As for `default_name`.

    Returns:
        The file name.
    """
    known = {} if known == None else known
    name, fields = known.get(pattern) or known.setdefault(pattern, _parse(pattern))
    for axis, if_true, following in fields:
        if if_true == None:
            name += known.get((axis, params[axis])) or known.setdefault((axis, params[axis]), _word(params[axis]))
        elif params[axis]:
            name += if_true
        name += following
    _, dot, ending = pattern.rpartition("}")[2].rpartition(".")
    is_complete = dot and ending[:1].isalpha() and (not accepted or dot + ending in accepted)
    return _shortened(name if is_complete else name + extension)
