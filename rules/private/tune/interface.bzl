"""The rule that writes a tuning's headers. They do not depend on the table."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//rules/private:providers.bzl", "InterfaceInfo")
load("//rules/private/declare:identity.bzl", "IDENTITY_ATTRS", "identity_of")
load("//rules/private/link:collect.bzl", "collect_aspect", "kernel_sets")
load("//rules/private/link:dispatcher.bzl", "dispatcher_info")
load("//rules/private/link:shares.bzl", "merge_kernel_sets")
load("//rules/private/support:cc.bzl", "cc_tools", "header_info")
load("//rules/private/support:generator.bzl", "GENERATOR_ATTRS", "generate")
load("//rules/private/support:text.bzl", "check", "label_text")

visibility("//rules/private/...")

TuningInfo = provider(
    "What a tuning chooses among.",
    fields = {
        "cuda": "bool: whether any point is for a GPU.",
        "dispatcher": "DispatcherInfo: the tuning's own.",
        "fields": "list of string: what a problem gives, which is the key and the sizes.",
        "identity": "IdentityInfo",
        "inexact": "int: how many of `sizes` are axes of the key.",
        "kernels": "KernelSetInfo: of its `library`.",
        "names": "dict: the label of each library that it may call, by the name that a table gives it.",
        "sizes": "list of string: the `round_up` and `divides` axes, then the tuning's own sizes.",
    },
)

_OP_TUNER = """\
#include "kernelgen/op_tuner.h"
#include "{header}"
namespace kg_own = ::{namespace}::detail;
TVM_FFI_DLL_EXPORT_TYPED_FUNC(kernelgen_tuner, (kernelgen::internal::answer_for_op<kg_own::Traits, kg_own::Clock, kg_own::kTuning>));
"""

def _names(libraries, shares):
    """Libraries that a chain's flag leaves out have names too, so that their rows stay valid."""
    namesakes = {}
    for share in shares.values():
        namesakes.setdefault(share.library.identity.name, []).append(share)
    return {
        (share.library.identity.name if len(namesakes[share.library.identity.name]) == 1 else share.library.identity.id): label
        for label, share in shares.items()
        if label in libraries or "chain" in [each.kind for each in share.filters]
    }

def _with_sizes(interface, sizes):
    same = {field: getattr(interface, field) for field in dir(interface) if field not in ["to_json", "to_proto"]}
    return InterfaceInfo(**(same | {"fields": interface.fields + sizes, "key": interface.key | {size: "int" for size in sizes}}))

def _tuning_interface_impl(ctx):
    identity = identity_of(ctx)
    kernels = merge_kernel_sets(kernel_sets([ctx.attr.library]))
    base = kernels.dispatcher
    check(identity.label, (not base or base.sizes != None) and (
        "library is {}; expected one kernel_library with a signature, one kernel_chain, or a subset of either"
    ).format(label_text(ctx.attr.library.label)))
    check(identity.label, base.namespace == ctx.attr.namespace and "its library has the namespace {} too; set another".format(base.namespace))
    interface = base.interface
    inexact = interface.round_up + interface.divides
    own = [size for size in ctx.attr.sizes if size not in inexact]
    for size in own:
        check(identity.label, size in interface.axes and "the size {} is an axis of the library; give it another name".format(repr(size)))

    names = _names([library.label for library, _ in base.routes], kernels.shares)
    kinds = [kind for library, _ in base.routes for kind in kernels.shares[library.label].library.compiled.kinds]
    cuda = any([kind.codes or kind.declared for kind in kinds])
    headers = [
        generate(
            ctx,
            command,
            ctx.actions.declare_file(identity.name + ending),
            base = base.chain or base.routes[0][0],
            base_fields = interface.fields,
            base_namespace = base.namespace,
            cuda = cuda,
            fields = [(field, interface.key.get(field, "int")) for field in interface.fields + own],
            include = include,
            is_chain = bool(base.chain),
            library = identity,
            namespace = ctx.attr.namespace,
            sizes = inexact + own,
        )
        for command, ending, include in [
            ("tuning_header", ".dispatch.h", base.header),
            ("tuner_header", ".tuner.h", identity.name.rpartition("/")[2] + ".dispatch.h"),
        ]
    ]
    op_tuner = ctx.actions.declare_file(identity.name + ".op_tuner.cc")
    ctx.actions.write(op_tuner, _OP_TUNER.format(header = headers[1].basename, namespace = ctx.attr.namespace))
    tools = cc_tools(ctx)
    return [
        OutputGroupInfo(op_tuner = [op_tuner]),
        cc_common.merge_cc_infos(
            direct_cc_infos = [header_info(tools, "{}.{}".format(ctx.label.name, index), header) for index, header in enumerate(headers)],
            cc_infos = [ctx.attr._runtime[CcInfo]],
        ),
        TuningInfo(
            cuda = cuda,
            dispatcher = dispatcher_info(ctx, headers[0], declines = base.declines, interface = _with_sizes(interface, own), routes = base.routes, sizes = own),
            fields = interface.fields + own,
            identity = identity,
            inexact = len(inexact),
            kernels = kernels,
            names = names,
            sizes = inexact + own,
        ),
    ]

tuning_interface = rule(
    implementation = _tuning_interface_impl,
    attrs = GENERATOR_ATTRS | IDENTITY_ATTRS | {
        "library": attr.label(providers = [CcInfo], aspects = [collect_aspect]),
        "namespace": attr.string(),
        "sizes": attr.string_list(),
        "_runtime": attr.label(default = "//rules/runtime:tuning", providers = [CcInfo]),
    },
    fragments = ["cpp"],
    provides = [CcInfo],
    toolchains = use_cc_toolchain(),
)
