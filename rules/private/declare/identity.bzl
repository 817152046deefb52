"""How a library or a chain is named in symbols, records and messages."""

load("//rules/private:providers.bzl", "IdentityInfo")
load("//rules/private/support:text.bzl", "label_text")

visibility("//rules/private/...")

# Only a macro can ask for the name of its module, so it passes native.module_name() on.
IDENTITY_ATTRS = {
    "module": attr.string(doc = "The name of the module that declares the target."),
    "public_name": attr.string(doc = "The name that the user gave the macro."),
}

def identity_of(ctx, name_only = [], kernel_prefix = ""):
    """The IdentityInfo of the user's target, for one of its helper rules that has IDENTITY_ATTRS."""
    name = ctx.attr.public_name
    return IdentityInfo(
        id = "@{}//{}:{}".format(ctx.attr.module, ctx.label.package, name),
        kernel_prefix = kernel_prefix,
        label = label_text(ctx.label.same_package_label(name)),
        name = name,
        name_only = name_only,
    )

def default_namespace(name):
    return name.replace("-", "_").replace(".", "_").replace("/", "::")
