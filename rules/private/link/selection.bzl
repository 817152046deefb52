"""Selections: terms such as `width=64,128`, from a flag or a BUILD file."""

load("//rules/private:providers.bzl", "narrowed")
load("//rules/private/support:text.bzl", "check", "choices", "clean_line", "unknown", "value_text")

visibility("//rules/private/...")

FlagInfo = provider("The value of a flag.", fields = {"value": "A string, or a list of them."})

def _flag_impl(ctx):
    return [FlagInfo(value = ctx.build_setting_value)]

repeatable_flag = rule(
    implementation = _flag_impl,
    build_setting = config.string_list(flag = True, repeatable = True),
)

string_flag = rule(implementation = _flag_impl, build_setting = config.string(flag = True))

def _view(library, point):
    """The text of each axis by which a point can be selected."""
    return {"file": point["file"], "library": library.identity["name"]} | {
        axis: value_text(value)
        for axis, value in point["params"].items()
    }

def _pieces(text):
    return [piece.strip() for piece in text.split(",")]

def _parse_values(axis, text, valid):
    """Splits at commas, except those inside a valid value. Returns (values, problem)."""
    spaceless = {",".join(_pieces(value)): value for value in valid}
    for boolean in [True, False]:
        if value_text(boolean) in valid:
            spaceless.setdefault(str(boolean), value_text(boolean))
    longest = max([value.count(",") for value in valid]) + 1
    pieces = _pieces(text)
    values = []
    start = 0
    for index, piece in enumerate(pieces):
        if index < start:
            continue
        ends = [
            end
            for end in range(index + 1, min(index + longest, len(pieces)) + 1)
            if ",".join(pieces[index:end]) in spaceless
        ]
        if ends:
            start = ends[-1]
            values.append(spaceless[",".join(pieces[index:start])])
        elif piece:
            return None, unknown("axis {} has no value".format(axis), [piece], valid)
    if not values:
        return None, "no value is given for axis {}; the valid choices are: {}".format(axis, choices(valid))
    return values, None

def _parse_term(term, valid):
    """Returns ((axis, values), problem)."""
    axis, equals, text = [part.strip() for part in term.partition("=")]
    if not equals:
        return None, "the term {} is not of the form axis=value,value; the axes are: {}".format(
            repr(term),
            choices(valid),
        )
    if axis not in valid:
        return None, unknown("unknown axis", [axis], valid)
    values, problem = _parse_values(axis, text, valid[axis])
    return (axis, values), problem

def _matches(view, terms):
    for axis, values in terms:
        if axis in view and view[axis] not in values:
            return False
    return True

def select_points(shares, texts, kind, name):
    """Keeps the points that match every term. An axis that a library lacks does not filter it.

    Args:
        shares: As in KernelSetInfo.
        texts: The terms, as the user wrote them.
        kind: "flag" or "attribute".
        name: The flag, or the target with the attribute.

    Returns:
        The narrowed shares.
    """
    lines = [clean_line(line) for text in texts for line in text.splitlines() if clean_line(line)]
    if not lines:
        return shares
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
        term, problem = _parse_term(line, valid)
        check(name, problem)
        terms.append(term)

    selected = {
        label: narrowed(
            share,
            [index for index, view in enumerate(views[label]) if _matches(view, terms)],
            kind = kind,
            name = name,
            terms = terms,
        )
        for label, share in shares.items()
    }

    # A library that lacks an axis must not hide that the term on it has left nothing.
    for axis, _ in terms:
        if not [label for label, share in selected.items() if share.chosen and axis in views[label][0]]:
            available = [views[label][index] for label, share in shares.items() for index in share.chosen]
            check(name, "no point matches {}; the points that can be selected have {}".format(
                " and ".join(lines),
                "; ".join([
                    "{}={}".format(named, choices({view[named]: None for view in available if named in view}))
                    for named in {named: None for named, _ in terms}
                ]),
            ))
    return selected
