"""The kernel_chain macro."""

load("//rules/private/declare:identity.bzl", "default_namespace")
load("//rules/private/declare:keys.bzl", "namespace_problem")
load("//rules/private/link:chain.bzl", "chain", "order_problem")
load("//rules/private/support:attrs.bzl", "attrs_problem", "linkable_attrs", "select_problem")
load("//rules/private/support:flags.bzl", "string_flag")
load("//rules/private/support:text.bzl", "check", "distinct")
load(":link_targets.bzl", "link_targets")

visibility("//rules/...")

def kernel_chain(*, name, backends, declined = None, orders = {}, default = None, namespace = None, **kwargs):
    """Puts kernel libraries behind one dispatcher, which tries them in order.

    A back end is passed over if it has no point for the key and the GPU, or if it declines the
    call. The flag `--<name>.backends=a,b` chooses the back ends and their order; the others are not
    compiled. A chain has a library's `.select`, `.report` and so on, over all its back ends.

    Args:
        name: A target that provides `CcInfo` and `KernelLibraryInfo`, with the header `<name>.dispatch.h`.
        backends: A dict from names to `kernel_library` or `kernel_chain` targets, or subsets of
            one each. They must agree in `signature`, key, `round_up` and `divides`. Device-only
            ones [may differ in `signature`](device-only.md#chains).
        declined: A C++ expression in `result`, true if a back end has declined, such as
            `"result == -1"`. Without it, none declines.
        orders: Names for lists of back ends, which the flag then takes too.
        default: The value of the flag when it is not given. Without it, all of `backends` in order.
        namespace: The dispatcher's C++ namespace. The default is `name`.
        **kwargs: Common attributes, such as `visibility` and `tags`.
    """
    label = native.package_relative_label(name)
    check(label, attrs_problem(kwargs))
    check(label, select_problem("name an alias(actual = select({...})) as the back end", backends = backends))
    check(label, select_problem("give each configuration its own value of the .backends flag, in .bazelrc", default = default, orders = orders))
    check(label, select_problem("write one namespace for all configurations", namespace = namespace))
    namespace = namespace or default_namespace(name)
    check(label, namespace_problem(namespace))
    if type(backends) != "dict" or not backends:
        check(label, "backends is {}; expected a dict from names to libraries".format(repr(backends)))
    for order in orders.values():
        check(label, order_problem(order, backends.keys(), {}))

    string_flag(
        name = name + ".backends",
        build_setting_default = default or ",".join(backends),
        tags = ["manual"],
        visibility = kwargs.get("visibility"),
    )
    targets = {backend: native.package_relative_label(target) for backend, target in backends.items()}
    listed = distinct(targets.values())
    chain(
        name = name + ".chain",
        backends = listed,
        declined = declined,
        flag = name + ".backends",
        module = native.module_name(),
        names = {backend: str(listed.index(target)) for backend, target in targets.items()},
        namespace = namespace,
        orders = orders,
        public_name = name,
        **linkable_attrs(kwargs)
    )
    link_targets(name = name, public_name = name, deps = [name + ".chain"], common = kwargs)
