"""How a library or a chain is named in symbols, records and messages."""

load("//rules/private/support:text.bzl", "label_text")

visibility("//rules/private/...")

def identity(name):
    """The id is the same whether the module is the root or a dependency, under any repository name."""
    return {
        "id": "@{}//{}:{}".format(native.module_name() or "", native.package_name(), name),
        "label": label_text(native.package_relative_label(name)),
        "name": name,
    }

def default_namespace(name):
    return name.replace("-", "_").replace(".", "_").replace("/", "::")
