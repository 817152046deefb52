"""Selections: terms such as `width=64,128` and `stages!=5`, from a flag or a BUILD file."""

load("//rules/private/support:text.bzl", "choices", "clean_line", "distinct", "flattened", "unknown", "value_text")
load(":shares.bzl", "narrowed")

visibility(["//rules/private/...", "//tests/starlark"])

def _column(library, axis):
    """The value of each point on an axis by which it can be selected, or None if there is no such axis."""
    if axis in library.points[0].params:
        return [point.params[axis] for point in library.points]
    if axis == "file":
        return [point.file for point in library.points]
    return [library.identity.name] * len(library.points) if axis == "library" else None

def _pieces(text):
    return [piece.strip() for piece in text.split(",")]

def _tuples_in(pieces):
    """The pieces, with those inside parentheses joined again."""
    whole = []
    for piece in pieces:
        is_inside = whole and whole[-1].startswith("(") and whole[-1].count("(") > whole[-1].count(")")
        whole.append(whole.pop() + "," + piece if is_inside else piece)
    return whole

def _other_texts(text, value):
    """How else a value may be written: as in a BUILD file, in JSON, or in a file name."""
    if text in ["true", "false", "none"]:
        return [text.capitalize()]
    if type(value) != "tuple":
        return []
    return [repr(value), json.encode(value), "x".join([value_text(item) for item in flattened(value)[1]])]

def _parse_values(axis, text, valid):
    """Splits at commas, except those inside a valid value. Returns (values, problem)."""
    spaceless = {}
    for value in valid:
        spaceless.setdefault(",".join(_pieces(value)), []).append(value)
    for value in valid:
        for other in _other_texts(value, valid[value]):
            spaceless.setdefault(",".join(_pieces(other)), [value])
    for piece in _pieces(text):
        number = json.decode(piece, default = None)
        for value in [value for value in valid if type(valid[value]) == "float" and valid[value] == number]:
            spaceless.setdefault(piece, [value])
    longest = max([value.count(",") for value in spaceless]) + 1
    pieces = _pieces(text)

    # A value may itself hold commas. Reading from the back lets the longest value win only where the
    # rest of the text is a list of values too.
    ends = {len(pieces): None}
    for start in range(len(pieces) - 1, -1, -1):
        for end in range(start + 1, min(start + longest, len(pieces)) + 1):
            run = ",".join(pieces[start:end])
            if end in ends and (run in spaceless or not run):
                ends[start] = end
    if 0 not in ends:
        parts = {piece: None for value in valid for piece in _pieces(value)}
        strays = [piece for piece in _tuples_in(pieces) if piece and piece not in spaceless]
        return None, unknown("axis {} has no value".format(axis), [each for each in strays if each not in parts] + strays + [text], valid)

    values = []
    following = 0
    for start in range(len(pieces)):
        if start == following:
            following = ends[start]
            values += spaceless.get(",".join(pieces[start:following]), [])
    if not values:
        return None, "no value is given for axis {}; the valid choices are: {}".format(axis, choices(valid))
    return values, None

def _parts(term):
    """The axis, the operator and the text of the values."""
    axis, equals, text = term.partition("=")
    operator = "!=" if equals and axis.strip().endswith("!") else equals
    return axis.strip().removesuffix("!").strip(), operator, text.strip()

def parse_term(term, valid):
    """Reads one term.

    Args:
        term: As the user wrote it.
        valid: For each axis, a dict of its values by their texts.

    Returns:
        (axis, values, whether they are excluded) and None, or None and a message.
    """
    axis, operator, text = _parts(term)
    if not operator:
        return None, "the term {} is not of the form axis=value,value or axis!=value,value; the axes are: {}".format(
            repr(term),
            choices(valid),
        )
    if axis not in valid:
        return None, unknown("unknown axis", [axis], valid)
    values, problem = _parse_values(axis, text, valid[axis])
    return (None if problem else (axis, distinct(values), operator == "!=")), problem

def select_points(shares, texts, kind, name):
    """Keeps the points that match every term. An axis that a library lacks does not filter it.

    Args:
        shares: As in KernelSetInfo.
        texts: The terms, as the user wrote them.
        kind: "flag" or "attribute".
        name: The flag, or the target with the attribute.

    Returns:
        The narrowed shares, and a message or None.
    """
    lines = [clean_line(line) for text in texts for line in text.splitlines() if clean_line(line)]
    if not lines:
        return shares, None

    # A library may have very many points, so only the axes that the terms name are looked at.
    valid = {axis: {} for share in shares.values() for axis in ["file", "library"] + share.library.points[0].params.keys()}
    columns = {label: {} for label in shares}
    for axis in distinct([_parts(line)[0] for line in lines]):
        for label, share in shares.items():
            column = _column(share.library, axis)
            if column:
                written = {value: value_text(value) for value in distinct(column)}
                columns[label][axis] = [written[value] for value in column]
                valid[axis] |= {text: value for value, text in written.items()}

    terms = []
    for line in lines:
        term, problem = parse_term(line, valid)
        if problem:
            return shares, problem
        terms.append(term)

    selected = {}
    for label, share in shares.items():
        kept = range(len(share.library.points))
        for axis, values, excludes in terms:
            if axis in columns[label]:
                column, listed = columns[label][axis], {value: None for value in values}
                kept = [index for index in kept if (column[index] in listed) != excludes]
        selected[label] = narrowed(share, kept, kind = kind, name = name, terms = terms)

    # A term does not apply to a library that lacks its axis, so that library keeps all its points.
    # They must not count as matches, or a term that matches nothing would raise no error.
    for axis, _, excludes in terms:
        if not [label for label, share in selected.items() if share.chosen and (excludes or axis in columns[label])]:
            return shares, "no point matches {}; the points that can be selected have {}".format(
                " and ".join(lines),
                "; ".join([
                    "{}={}".format(named, choices(distinct([
                        columns[label][named][index]
                        for label, share in shares.items()
                        if named in columns[label]
                        for index in share.chosen
                    ])))
                    for named in distinct([term[0] for term in terms])
                ]),
            )
    return selected, None
