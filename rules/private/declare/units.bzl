"""Groups points into translation units.

Points that differ only in `batch` axes share a file. Files that differ only in `name_only` axes
have one text, and share a unit whose source is named without those axes.

A library may have tens of thousands of points, so the work goes column by column. A column is the
list of the values that the points have on one axis.
"""

load("//rules/private:providers.bzl", "PointInfo", "UnitInfo")
load("//rules/private/support:text.bzl", "distinct", "point_text")
load(":file_names.bzl", "default_names")
load(":points.bzl", "params_of")
load(":values.bzl", "sorted_rows", "with_tuples")

visibility(["//rules/private/...", "//tests/starlark"])

PlanInfo = provider(
    "Where each point of a library goes.",
    fields = {
        "copts": "list: for each of `settings`, the rest of its `_copts`. They may hold a select(), so only the macro has them.",
        "paths": "list of string: the source of each unit.",
        "settings": "list of struct: each distinct `arch_options`, `archs` and `has_copts` of a UnitInfo.",
        "text": "string: all this for `decode_plan`, since no type of attribute takes a list of records.",
        "unit_settings": "list of int: for each unit, its index into `settings`.",
    },
)

def _without(by_axis, axes):
    return {axis: value for axis, value in by_axis.items() if axis not in axes}

def _params_at(columns, index):
    return {axis: column[index] for axis, column in columns.items()}

def _firsts(keys):
    """For each key, the index of the first that equals it."""
    known = {}
    return [known.setdefault(key, index) for index, key in enumerate(keys)]

def _clash_problem(files, columns):
    if not columns or len(distinct(files)) == len(files):
        return None
    rows = zip(*columns.values())
    for index, first in enumerate(_firsts(files)):
        if rows[index] != rows[first]:
            return "the points ({}) and ({}) have one file name, {}; set file_name to a pattern that tells them apart".format(
                point_text(_params_at(columns, first)),
                point_text(_params_at(columns, index)),
                files[index],
            )
    return None

def _settings_of(point, archs):
    own_archs = point.get("_archs", archs)
    return {"archs": own_archs and sorted(own_archs), "copts": point.get("_copts", [])}

def _sharing_problem(first, other, archs):
    ours, theirs = _settings_of(first, archs), _settings_of(other, archs)
    setting = "archs" if ours["archs"] != theirs["archs"] else "copts"
    return "the points ({}) and ({}) share a translation unit, but their {} are {} and {}".format(
        point_text(params_of(first)),
        point_text(params_of(other)),
        setting,
        ours[setting],
        theirs[setting],
    )

def plan_units(*, name, points, name_files, split_copts, archs = None, batch = [], name_only = [], apart = False):
    """Lays a library's valid points out in files and units.

    Args:
        name: Of the library.
        points: As the user gave them.
        name_files: A function from the columns that tell the files apart, and their length, to the file of each point.
        split_copts: A function from a point's `_copts` to those that name archs, and the others.
        archs: The library's, or None if they are a select().
        batch: See kernel_library.
        name_only: See kernel_library.
        apart: Whether a unit's source has more in it than the file of its points.

    Returns:
        A PlanInfo and None, or None and a message.
    """
    columns = {axis: [point[axis] for point in points] for axis in params_of(points[0])}
    named = _without(columns, batch)
    files = name_files(named, len(points))
    problem = _clash_problem(files, named)
    folder, sources = name + (".units/" if apart else ".srcs/"), files
    if name_only:
        shared = _without(named, name_only)
        folder, sources = name + ".shared/", default_names(name, shared, len(points), "." + files[0].rpartition(".")[2])
        problem = problem or _clash_problem(sources, shared)
    if problem:
        return None, problem

    # Settings are compared as text, because two select() never compare equal.
    usual = repr(_settings_of({}, archs))
    texts = [repr(_settings_of(point, archs)) if "_archs" in point or "_copts" in point else usual for point in points]
    firsts = _firsts(sources)
    for index, first in enumerate(firsts):
        if texts[index] != texts[first]:
            return None, _sharing_problem(points[first], points[index], archs)

    units = {first: unit for unit, first in enumerate(distinct(firsts))}
    examples = {texts[first]: first for first in units}
    numbers = {text: number for number, text in enumerate(examples)}
    copts, settings = [], []
    for first in examples.values():
        own = _settings_of(points[first], archs)
        arch_options, others = split_copts(own["copts"]) if own["copts"] else ([], [])
        copts.append(others)
        settings.append(struct(arch_options = arch_options, archs = own["archs"], has_copts = bool(others)))

    shared_fields = {
        "paths": [folder + sources[first] for first in units],
        "settings": settings,
        "unit_settings": [numbers[texts[first]] for first in units],
    }
    text = json.encode(shared_fields | {
        "claims": [point.get("_memory_mb") for point in points],
        "columns": columns,
        "files": files,
        "name_only": name_only,
        "units": [units[first] for first in firsts],
    })
    return PlanInfo(copts = copts, text = text, **shared_fields), None

def _members_and_claims(plan, points):
    """Those fields of each UnitInfo."""
    if len(points) == len(plan.paths) and not plan.name_only:
        return [[point.params] for point in points], [[claim] for claim in plan.claims]
    members, claims = [{} for _ in plan.paths], [{} for _ in plan.paths]
    for point, claim in zip(points, plan.claims):
        member = _without(point.params, plan.name_only)
        members[point.unit][tuple(member.values())] = member
        claims[point.unit][claim] = None
    return [[own[row] for row in sorted_rows(own)] for own in members], [own.keys() for own in claims]

def decode_plan(text):
    """Reads the `text` of a PlanInfo.

    Args:
        text: That text.

    Returns:
        The list of PointInfo and the list of UnitInfo.
    """
    plan = struct(**json.decode(text))
    pairs = [[(axis, value) for value in with_tuples(column)] for axis, column in plan.columns.items()]
    rows = zip(*pairs) if pairs else [()]
    points = [PointInfo(file = file, params = dict(row), unit = unit) for file, row, unit in zip(plan.files, rows, plan.units)]
    settings = [plan.settings[number] for number in plan.unit_settings]
    return points, [
        UnitInfo(arch_options = own["arch_options"], archs = own["archs"], claims = claims, has_copts = own["has_copts"], members = members, path = path)
        for path, own, members, claims in zip(plan.paths, settings, *_members_and_claims(plan, points))
    ]
