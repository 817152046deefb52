"""The kernel_chain macro and its rule."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//rules/private/declare:identity.bzl", "default_namespace", "identity")
load("//rules/private/declare:points.bzl", "namespace_problem")
load("//rules/private/link:link.bzl", "helper_attrs", "kernel_link")
load("//rules/private/link:selection.bzl", "FlagInfo", "string_flag")
load("//rules/private/support:cc.bzl", "TABLE_ATTRS", "compile_tables", "header_info", "link_first")
load("//rules/private/support:generator.bzl", "GENERATOR_ATTRS", "generate")
load("//rules/private/support:text.bzl", "check", "clean_line", "unknown")
load(":providers.bzl", "KernelSetInfo", "merge_kernel_sets", "narrowed")

visibility("//rules/...")

def _order_problem(order, names, orders):
    if len({name: None for name in order}) != len(order) or not order:
        return "the order is {}; expected at least one back end, and none twice".format(order)
    strays = [name for name in order if name not in names]
    return unknown("unknown order or back end" if orders else "unknown back end", strays, list(orders) + names) or \
           unknown("an order cannot be part of a list:", strays, names)

def _interface_problem(libraries):
    first = libraries.keys()[0]
    for name, library in libraries.items():
        if not library or not library.interface:
            return "back end {} is not a kernel_library with a signature".format(repr(name))
        for what, read in {
            "key": lambda interface: interface["key"],
            "round_up": lambda interface: interface["round_up"],
            "signature": lambda interface: interface["signature"]["type"].replace(" ", ""),
        }.items():
            if read(library.interface) != read(libraries[first].interface):
                return "the {} of back end {} is {}, but that of {} is {}".format(
                    what,
                    repr(name),
                    read(library.interface),
                    repr(first),
                    read(libraries[first].interface),
                )
    return None

def _chain_impl(ctx):
    chain = json.decode(ctx.attr.identity)
    flag = "--{}.backends".format(chain["label"])
    sets = {name: dep[KernelSetInfo] for name, dep in zip(ctx.attr.names, ctx.attr.backends)}
    libraries = {name: info.sole for name, info in sets.items()}
    check(chain["label"], _interface_problem(libraries))

    choice = clean_line(ctx.attr.flag[FlagInfo].value)
    order = ctx.attr.orders.get(choice) or [name.strip() for name in choice.split(",") if name.strip()]
    check(flag, _order_problem(order, ctx.attr.names, ctx.attr.orders))

    header = generate(
        ctx,
        "chain_header",
        ctx.actions.declare_file(chain["name"] + ".dispatch.h"),
        chain = chain,
        interface = libraries.values()[0].interface,
        namespace = ctx.attr.namespace,
        declined = ctx.attr.declined,
    )
    table = generate(
        ctx,
        "chain_table",
        ctx.actions.declare_file(ctx.label.name + ".cc"),
        chain = chain,
        backends = {name: library.identity for name, library in libraries.items()},
        order = order,
    )
    _, cc_info = link_first(ctx, compile_tables(ctx, [table]), cc_common.merge_cc_infos(
        direct_cc_infos = [header_info(ctx, header)],
        cc_infos = [dep[CcInfo] for dep in ctx.attr.backends],
    ))

    kernels = merge_kernel_sets([
        info if name in order else KernelSetInfo(
            owners = info.owners,
            shares = {
                label: narrowed(share, [], kind = "chain", name = "{}={}".format(flag, ",".join(order + [name])))
                for label, share in info.shares.items()
            },
            sole = None,
        )
        for name, info in sets.items()
    ])
    return [KernelSetInfo(owners = kernels.owners, shares = kernels.shares, sole = None), cc_info]

_chain = rule(
    implementation = _chain_impl,
    attrs = GENERATOR_ATTRS | TABLE_ATTRS | {
        "backends": attr.label_list(providers = [CcInfo, KernelSetInfo]),
        "declined": attr.string(),
        "flag": attr.label(providers = [FlagInfo]),
        "identity": attr.string(),
        "names": attr.string_list(doc = "One for each of `backends`."),
        "namespace": attr.string(),
        "orders": attr.string_list_dict(),
    },
    fragments = ["cpp"],
    toolchains = use_cc_toolchain(),
)

def kernel_chain(*, name, backends, declined = None, orders = {}, default = None, namespace = None, **kwargs):
    """Puts kernel libraries behind one dispatcher, which tries them in order.

    A back end is passed over if it has no point for the key and the GPU, or if it declines the
    call. The flag `--<name>.backends=a,b` chooses the back ends and their order; the others are not
    compiled. A chain has a library's `.select`, `.report` and so on, over all its back ends.

    Args:
        name: A target that provides `CcInfo`, with the header `<name>.dispatch.h`.
        backends: A dict from names to `kernel_library` targets, or subsets of one each. They must
            agree in `signature`, key and `round_up`.
        declined: A C++ expression in `result`, true if a back end has declined, such as
            `"result == -1"`. Without it, none declines.
        orders: Names for lists of back ends, which the flag then takes too.
        default: The value of the flag when it is not given. Without it, all of `backends` in order.
        namespace: The dispatcher's C++ namespace. The default is `name`.
        **kwargs: Common attributes, such as `visibility` and `tags`.
    """
    label = native.package_relative_label(name)
    namespace = namespace or default_namespace(name)
    check(label, namespace_problem(namespace))
    if type(backends) != "dict" or not backends:
        check(label, "backends is {}; expected a dict from names to libraries".format(repr(backends)))
    for order in orders.values():
        check(label, _order_problem(order, backends.keys(), {}))

    string_flag(
        name = name + ".backends",
        build_setting_default = default or ",".join(backends),
        tags = ["manual"],
        visibility = kwargs.get("visibility"),
    )
    _chain(
        name = name + ".chain",
        backends = backends.values(),
        declined = declined,
        flag = name + ".backends",
        identity = json.encode(identity(name)),
        names = backends.keys(),
        namespace = namespace,
        orders = orders,
        **helper_attrs(kwargs)
    )
    kernel_link(name = name, public_name = name, deps = [name + ".chain"], common = kwargs)
