"""Groups points into translation units.

Points that differ only in `batch` axes share a file. Files that differ only in `name_only` axes
have one text, and share a unit whose source is named without those axes.
"""

load("//rules/private:providers.bzl", "PointInfo", "UnitInfo")
load("//rules/private/support:text.bzl", "point_text")
load(":file_names.bzl", "default_name")
load(":points.bzl", "params_of")
load(":values.bzl", "sorted_rows", "with_tuples")

visibility(["//rules/private/...", "//tests/starlark"])

PlanInfo = provider(
    "Where each point of a library goes.",
    fields = {
        "copts": "list: the `_copts` of each unit. They may hold a select(), so only the macro has them.",
        "points": "list of PointInfo",
        "units": "list of UnitInfo",
    },
)

def _without(params, axes):
    return {axis: value for axis, value in params.items() if axis not in axes} if axes else params

def _claim_problem(owners, file, params):
    # An object is named after its source without the extension, so those stems must differ.
    owner = owners.setdefault(file.rpartition(".")[0], params)
    if owner == params:
        return None
    return "the points ({}) and ({}) have one file name, {}; set file_name to a pattern that tells them apart".format(
        point_text(owner),
        point_text(params),
        file,
    )

def _sharing_problem(unit, params, settings):
    for setting, value in settings.items():
        if repr(value) != repr(unit.settings[setting]):  # Two select() never compare equal.
            return "the points ({}) and ({}) share a translation unit, but their {} are {} and {}".format(
                point_text(unit.members.values()[0]),
                point_text(params),
                setting,
                unit.settings[setting],
                value,
            )
    return None

def plan_units(*, name, points, name_file, split_copts, archs = None, batch = [], name_only = [], apart = False):
    """Lays a library's valid points out in files and units.

    Args:
        name: Of the library.
        points: As the user gave them.
        name_file: A function from the params that tell a file from the others to its name.
        split_copts: A function from a point's `_copts` to those that name archs, and the others.
        archs: The library's, or None if they are a select().
        batch: See kernel_library.
        name_only: See kernel_library.
        apart: Whether a unit's source has more in it than the file of its points.

    Returns:
        A PlanInfo and None, or None and a message.
    """
    axes = params_of(points[0]).keys()
    placed = []
    units = {}
    file_owners = {}
    unit_owners = {}
    for point in points:
        params = {axis: point[axis] for axis in axes}
        named = _without(params, batch)
        file = name_file(named)
        problem = _claim_problem(file_owners, file, named)

        path = "{}.{}/{}".format(name, "units" if apart else "srcs", file)
        if name_only:
            shared = _without(named, name_only)
            unit_file = default_name(name, shared, "." + file.rpartition(".")[2])
            problem = problem or _claim_problem(unit_owners, unit_file, shared)
            path = "{}.shared/{}".format(name, unit_file)

        own_archs = point.get("_archs", archs)
        settings = {"archs": own_archs and sorted(own_archs), "copts": point.get("_copts", [])}
        if path in units:
            problem = problem or _sharing_problem(units[path], params, settings)
        else:
            units[path] = struct(index = len(units), settings = settings, members = {}, claims = {})
        if problem:
            return None, problem
        member = _without(params, name_only)
        units[path].members[tuple(member.values())] = member
        units[path].claims[point.get("_memory_mb")] = None
        placed.append(PointInfo(file = file, params = params, unit = units[path].index))

    none = [], []
    copts = [split_copts(unit.settings["copts"]) if unit.settings["copts"] else none for unit in units.values()]
    return PlanInfo(
        copts = [others for _, others in copts],
        points = placed,
        units = [
            UnitInfo(
                arch_options = copts[unit.index][0],
                archs = unit.settings["archs"],
                claims = unit.claims.keys(),
                has_copts = bool(copts[unit.index][1]),
                members = [unit.members[key] for key in sorted_rows(unit.members)] if batch else unit.members.values(),
                path = path,
            )
            for path, unit in units.items()
        ],
    ), None

# No type of attribute takes a list of records, so a plan goes from the macro to its rule as text.

def encode_plan(plan):
    return json.encode([plan.points, plan.units])

def decode_plan(text):
    """Returns the list of PointInfo and the list of UnitInfo."""
    points, units = json.decode(text)
    return [PointInfo(**point) for point in with_tuples(points)], [UnitInfo(**unit) for unit in units]
