"""What passes from the compile stage to the link stage."""

visibility("//rules/private/...")

KernelSetInfo = provider(
    "The kernel libraries inside a target, and which of their points it links.",
    fields = {
        "owners": "list of Label: the targets whose linker inputs hold those points.",
        "shares": "dict: a `share` for the label of each library.",
        "sole": "The `library` that the target stands for, or None if it is a group of them.",
    },
)

def share(library, chosen, filters):
    """The part of a library that a target links.

    Args:
        library: A struct that objects.bzl makes and describes.
        chosen: The indices of the linked points, in ascending order.
        filters: What dropped the others: dicts that become kernelgen.link.advice.Filter.

    Returns:
        A struct of these.
    """
    return struct(library = library, chosen = chosen, filters = filters)

def linked_units(share):
    """The units that hold a share's points, by their indices."""
    indices = [share.library.points[index]["unit"] for index in share.chosen]
    return {index: share.library.units[index] for index in indices}

def narrowed(old, kept, **description):
    """`old` with only the points in `kept`, remembering how to get the others back."""
    kept = {index: None for index in kept}
    dropped = [index for index in range(len(old.library.points)) if index not in kept]
    return share(
        old.library,
        [index for index in old.chosen if index in kept],
        old.filters + ([description | {"dropped": dropped}] if dropped else []),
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
            chosen = sorted({index: None for index in old.chosen + new.chosen})
            shares[label] = share(old.library, chosen, old.filters)
    owners = {owner: None for info in sets for owner in info.owners}
    return KernelSetInfo(owners = owners.keys(), shares = shares, sole = None)
