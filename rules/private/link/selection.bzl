"""Selections: terms such as `width=64,128`, from a flag or a BUILD file."""

load("//rules/private/support:text.bzl", "choices", "clean_line", "distinct", "unknown", "value_text")
load(":shares.bzl", "narrowed")

visibility(["//rules/private/...", "//tests/starlark"])

def _view(library, point):
    """The text of each axis by which a point can be selected."""
    return {"file": point.file, "library": library.identity.name} | {
        axis: value_text(value)
        for axis, value in point.params.items()
    }

def _pieces(text):
    return [piece.strip() for piece in text.split(",")]

def _parse_values(axis, text, valid):
    """Splits at commas, except those inside a valid value. Returns (values, problem)."""
    spaceless = {}
    for value in valid:
        spaceless.setdefault(",".join(_pieces(value)), []).append(value)
    for boolean in [True, False]:
        if value_text(boolean) in valid:
            spaceless.setdefault(str(boolean), [value_text(boolean)])
    longest = max([value.count(",") for value in valid]) + 1
    pieces = _pieces(text)

    # From the back, so that the longest value is taken only if what follows it can be read too.
    ends = {len(pieces): None}
    for start in range(len(pieces) - 1, -1, -1):
        for end in range(start + 1, min(start + longest, len(pieces)) + 1):
            run = ",".join(pieces[start:end])
            if end in ends and (run in spaceless or not run):
                ends[start] = end
    if 0 not in ends:
        parts = {piece: None for value in valid for piece in _pieces(value)}
        strays = [piece for piece in pieces if piece and piece not in spaceless]
        return None, unknown("axis {} has no value".format(axis), [each for each in strays if each not in parts] + strays, valid)

    values = []
    following = 0
    for start in range(len(pieces)):
        if start == following:
            following = ends[start]
            values += spaceless.get(",".join(pieces[start:following]), [])
    if not values:
        return None, "no value is given for axis {}; the valid choices are: {}".format(axis, choices(valid))
    return values, None

def parse_term(term, valid):
    """Reads one term.

    Args:
        term: As the user wrote it.
        valid: For each axis, a dict whose keys are the texts of its values.

    Returns:
        (axis, values) and None, or None and a message.
    """
    axis, equals, text = [part.strip() for part in term.partition("=")]
    if not equals:
        return None, "the term {} is not of the form axis=value,value; the axes are: {}".format(
            repr(term),
            choices(valid),
        )
    if axis not in valid:
        return None, unknown("unknown axis", [axis], valid)
    values, problem = _parse_values(axis, text, valid[axis])
    return (None if problem else (axis, distinct(values))), problem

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
    views = {
        label: [_view(share.library, point) for point in share.library.points]
        for label, share in shares.items()
    }
    valid = {}
    for view in [view for library_views in views.values() for view in library_views]:
        for axis, value in view.items():
            valid.setdefault(axis, {})[value] = None

    terms = []
    for line in lines:
        term, problem = parse_term(line, valid)
        if problem:
            return shares, problem
        terms.append(term)

    selected = {}
    for label, share in shares.items():
        kept = range(len(views[label]))
        for axis, values in terms:
            if axis in views[label][0]:
                wanted = {value: None for value in values}
                kept = [index for index in kept if views[label][index][axis] in wanted]
        selected[label] = narrowed(share, kept, kind = kind, name = name, terms = terms)

    # A library that lacks an axis must not hide that the term on it has left nothing.
    for axis, _ in terms:
        if not [label for label, share in selected.items() if share.chosen and axis in views[label][0]]:
            available = [views[label][index] for label, share in shares.items() for index in share.chosen]
            return shares, "no point matches {}; the points that can be selected have {}".format(
                " and ".join(lines),
                "; ".join([
                    "{}={}".format(named, choices(distinct([view[named] for view in available if named in view])))
                    for named in distinct([named for named, _ in terms])
                ]),
            )
    return selected, None
