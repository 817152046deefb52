"""Groups points into translation units.

Points that differ only in `batch` axes share a file. Files that differ only in `name_only` axes
have one text, and share a unit whose source is named without those axes.
"""

load("//rules/private/support:text.bzl", "check", "point_text")
load(":file_names.bzl", "default_name", "patterned_name")
load(":points.bzl", "params_of")

visibility("//rules/private/...")

def _without(params, axes):
    return {axis: value for axis, value in params.items() if axis not in axes} if axes else params

def _claim(label, owners, file, params):
    # Objects are named after the part before the extension.
    owner = owners.setdefault(file.rpartition(".")[0], params)
    if owner != params:
        check(label, "the points ({}) and ({}) have one file name, {}; set file_name to a pattern that tells them apart".format(
            point_text(owner),
            point_text(params),
            file,
        ))

def plan_units(*, label, points, extension, file_name, batch, name_only, apart, archs, copts, memory_mb):
    """Lays a library's valid points out in files and units.

    Args:
        label: The library.
        points: As the user gave them.
        extension: Of a source in the library's language.
        file_name: The attribute of that name, like all that follow.
        batch: See kernel_library.
        name_only: See kernel_library.
        apart: Whether a unit's source has more in it than the file of its points.
        archs: See kernel_library.
        copts: See kernel_library.
        memory_mb: See kernel_library.

    Returns:
        A dict that survives JSON. Each of its "points" has "params", a "file" name and the index
        of its "unit". Each of its "units" has a "source" path, the params of its "members" in a
        canonical order, "archs", "copts" and "memory_mb".
    """
    placed = []
    units = {}
    file_owners = {}
    unit_owners = {}
    for point in points:
        params = params_of(point)
        named = _without(params, batch)
        if file_name:
            file = patterned_name(file_name, named, extension)
        else:
            file = default_name(label.name, named, extension)
        _claim(label, file_owners, file, named)

        source = "{}.{}/{}".format(label.name, "units" if apart else "srcs", file)
        if name_only:
            shared = _without(named, name_only)
            unit_file = default_name(label.name, shared, "." + file.rpartition(".")[2])
            _claim(label, unit_owners, unit_file, shared)
            source = "{}.shared/{}".format(label.name, unit_file)

        settings = {"archs": sorted(point.get("_archs", archs)), "copts": copts + point.get("_copts", [])}
        unit = units.setdefault(source, settings | {"index": len(units), "members": {}, "memory_mb": 0})
        member = _without(params, name_only)
        for setting, value in settings.items():
            if value != unit[setting]:
                check(label, "the points ({}) and ({}) share a translation unit, but their {} are {} and {}".format(
                    point_text(unit["members"].values()[0]),
                    point_text(params),
                    setting,
                    unit[setting],
                    value,
                ))
        unit["members"][tuple(member.values())] = member
        unit["memory_mb"] = max(unit["memory_mb"], point.get("_memory_mb", memory_mb or 0))
        placed.append({"file": file, "params": params, "unit": unit["index"]})

    return {
        "points": placed,
        "units": [
            unit | {"members": [unit["members"][key] for key in sorted(unit["members"])], "source": source}
            for source, unit in units.items()
        ],
    }
