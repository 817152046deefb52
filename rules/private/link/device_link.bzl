"""Links the relocatable device code of the selected points, and of the libraries that they call.

CUDA allows an object only one device link in a program, and links code only to code of its own
arch. So all relocatable points of a target that have the same archs share one device link.
"""

load("//rules/private:providers.bzl", "DeviceLinkInfo")
load("//rules/private/support:cc.bzl", "archive", "linker_input")
load("//rules/private/support:generator.bzl", "generate")
load("//rules/private/support:text.bzl", "check", "choices", "distinct", "label_text")
load(":shares.bzl", "linked_objects")

visibility("private")

def _device_link(ctx, tools, target, name, objects):
    command = objects[0].device_link
    called = distinct([file for object in objects for file in object.device_link.called])
    files = [object.file for object in objects] + called
    checked = {object.file.path: object.device_link.description for object in objects if object.device_link.checked}
    verdict = ctx.actions.declare_file(name + ".checked")
    generate(ctx, "device_symbols", verdict, files, reader = command.reader, objects = checked, target = target)

    output = ctx.actions.declare_file(name + ".o")
    args = ctx.actions.args().add_all([word.replace(command.object, output.path) for word in command.argv[1:]])
    ctx.actions.run(
        executable = command.argv[0],
        arguments = [args.add_all(files)],
        env = command.env,
        inputs = depset(files + [verdict], transitive = [command.inputs]),
        outputs = [output],
        mnemonic = "KernelDeviceLink",
        progress_message = "Linking the device code of " + target,
        toolchain = None,
    )

    # The archive also holds the objects that the points call. It comes first on the link line, so the
    # linker takes them from here and not again from their own libraries.
    return DeviceLinkInfo(files = [output] + called, input = linker_input(ctx, archive(tools, name, [output] + called)))

def device_links(ctx, tools, target, shares, earlier):
    """Declares the device links of a target.

    Args:
        ctx: Of the link stage.
        tools: The result of `cc_tools`.
        target: Its name in messages.
        shares: What it links.
        earlier: The `device_links` of its dependencies. One of the same objects is used again, so
            that a program may depend on both.

    Returns:
        As `device_links` in KernelSetInfo.
    """
    by_archs = {}
    for object in [object for share in shares for object in linked_objects(share).values() if object.device_link]:
        by_archs.setdefault(" ".join(sorted([code.name for code in object.kind.codes])), []).append(object)

    callers = {}
    for archs, objects in by_archs.items():
        for file in [file for object in objects for file in object.device_link.called]:
            check(target, callers.setdefault(file, archs) != archs and "points with the archs {} both use the device code of {}, which can be linked only once; give them the same archs".format(
                choices([repr(callers[file]), repr(archs)]),
                label_text(file.owner),
            ))

    links = {}
    for index, objects in enumerate(by_archs.values()):
        key = tuple(sorted([object.file.path for object in objects]))
        links[key] = earlier.get(key) or _device_link(ctx, tools, target, "{}.device/link{}".format(ctx.label.name, index), objects)
    return links
