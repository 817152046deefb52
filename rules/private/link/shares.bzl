"""Pure functions on shares. A share is the part of one library that a target links."""

load("//rules/private:providers.bzl", "FilterInfo", "KernelSetInfo", "ShareInfo")
load("//rules/private/support:text.bzl", "distinct")

visibility(["//rules/private/...", "//tests/starlark"])

def linked_points(share):
    """A list of (PointInfo, ObjectInfo)."""
    points = [share.library.points[index] for index in share.chosen]
    return [(point, share.library.objects[point.unit]) for point in points]

def linked_objects(share):
    """The ObjectInfo of each unit that holds one of the points, by the unit's index."""
    return {point.unit: object for point, object in linked_points(share)}

def narrowed(share, kept, *, kind, name, terms = []):
    """`share` with only the points in `kept`, and a FilterInfo that says how to get the others back."""
    kept = {index: None for index in kept}
    dropped = [index for index in range(len(share.library.points)) if index not in kept]
    return ShareInfo(
        chosen = [index for index in share.chosen if index in kept],
        filters = share.filters + ([FilterInfo(dropped = dropped, kind = kind, name = name, terms = terms)] if dropped else []),
        library = share.library,
    )

def merge_kernel_sets(sets):
    """Returns the union of some KernelSetInfo.

    Args:
        sets: A list of them.

    Returns:
        A KernelSetInfo.
    """
    if len(sets) == 1:
        return sets[0]
    shares = {}
    for label, new in [item for info in sets for item in info.shares.items()]:
        old = shares.setdefault(label, new)
        if old.chosen != new.chosen:
            # The library is reached by two paths, and gets the points of both. A point that is still
            # missing was dropped on each path, so one path's filters are enough to explain a miss.
            shares[label] = ShareInfo(chosen = sorted(distinct(old.chosen + new.chosen)), filters = old.filters, library = old.library)
    return KernelSetInfo(
        device_links = {key: link for info in sets for key, link in info.device_links.items()},
        dispatcher = sets[0].dispatcher if sets and all([info.dispatcher == sets[0].dispatcher for info in sets]) else None,
        owners = distinct([owner for info in sets for owner in info.owners]),
        shares = shares,
    )
