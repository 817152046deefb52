"""The kit of an extension with `compile_missing`: a folder with all that compiles its points, but the compilers."""

load("//rules/private:providers.bzl", "CompilersInfo", "KernelSetInfo")
load("//rules/private/declare:archs.bzl", "coverage")
load("//rules/private/link:shares.bzl", "linked_objects")
load("//rules/private/support:generator.bzl", "GENERATOR_ATTRS", "generate")

visibility("//rules/private")

def _losers(share):
    """The points that a tuning could have linked, and did not."""
    library = share.library
    earlier = {}
    for each in share.filters:
        if each.kind == "tuning":
            return [index for index in each.dropped if index not in earlier and library.compiled.kinds[library.points[index].unit].job]
        earlier |= {index: None for index in each.dropped}
    return []

def _library(share):
    compiled = share.library.compiled
    linked = linked_objects(share)
    ranges = {codes: coverage(codes) for codes in {tuple(object.kind.codes): None for object in linked.values()}}
    return {
        "identity": share.library.identity,
        "kernels": 1 + len(compiled.sources.interface.siblings),
        "linked": [(unit, ranges[tuple(object.kind.codes)]) for unit, object in linked.items()],
        "losers": _losers(share),
        "part": compiled.kit_part and compiled.kit_part.file.path,
    }

def _kit_impl(ctx):
    shares = [share for share in ctx.attr.kernels[KernelSetInfo].shares.values() if getattr(share.library.compiled.sources.interface, "device_only", False)]
    parts = [share.library.compiled.kit_part for share in shares if share.library.compiled.kit_part]
    folder = ctx.actions.declare_directory(ctx.attr.folder)
    generate(ctx, "kit", folder, [part.file for part in parts], libraries = [_library(share) for share in shares])
    return [
        CompilersInfo(names = depset([part.compiler for part in parts])),
        DefaultInfo(files = depset([folder]), runfiles = ctx.runfiles([folder])),
    ]

kit = rule(
    implementation = _kit_impl,
    attrs = GENERATOR_ATTRS | {
        "folder": attr.string(),
        "kernels": attr.label(providers = [KernelSetInfo]),
    },
)

_EDGES = ["data", "deps"]

def compilers_of(targets):
    """A depset of the names in the CompilersInfo of `targets`, which need `compilers_aspect`."""
    return depset(transitive = [target[CompilersInfo].names for target in targets if type(target) == "Target" and CompilersInfo in target])

def _compilers_aspect_impl(target, ctx):
    edges = [getattr(ctx.rule.attr, edge, []) for edge in _EDGES]
    below = [each for targets in edges if type(targets) == "list" for each in targets]
    return [] if CompilersInfo in target else [CompilersInfo(names = compilers_of(below))]

compilers_aspect = aspect(implementation = _compilers_aspect_impl, attr_aspects = _EDGES)
