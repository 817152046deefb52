"""The kernel_wheel macro."""

load("//rules/private/python:wheel.bzl", "wheel")
load("//rules/private/support:attrs.bzl", "attrs_problem", "select_problem")
load("//rules/private/support:text.bzl", "check")

visibility("//rules/...")

def kernel_wheel(
        *,
        name,
        distribution,
        version,
        deps,
        summary = None,
        description_file = None,
        license = None,
        license_files = [],
        author = None,
        author_email = None,
        project_urls = {},
        classifiers = [],
        python_requires = ">=3.10",
        requires = [],
        extra_requires = {},
        entry_points = {},
        manylinux = None,
        external_libraries = [],
        **kwargs):
    """A reproducible wheel of extensions and the Python around them, for every version of Python 3.

    The wheel is the one file in the folder `<name>`, because its name has the manylinux tag that
    auditwheel finds. See [wheels](wheels.md).

    Args:
        name: The folder.
        distribution: The name that pip installs.
        version: Such as `"1.0"`. It may have Make variables, such as `$(VERSION)` from `--define`.
        deps: `py_extension` and `py_library` targets. The wheel holds what they need from their own
            modules, at the paths by which Python imports it.
        summary: One line about the package.
        description_file: Its README, in Markdown, reStructuredText or plain text.
        license: An SPDX expression, such as `"Apache-2.0"`.
        license_files: Licences and notices.
        author: A name.
        author_email: An address.
        project_urls: A dict from titles, such as `"Homepage"`, to addresses.
        classifiers: Trove classifiers.
        python_requires: The versions of Python.
        requires: Requirements, such as `"torch>=2.6"`. apache-tvm-ffi is added unless it is there.
        extra_requires: A dict from extras to their requirements.
        entry_points: A dict from groups, such as `"console_scripts"`, to lines like `"a = b:c"`.
        manylinux: The version of glibc that the wheel must run on, such as `"2_28"`. The build fails
            if the code needs more. The default is the oldest that the code allows.
        external_libraries: Shared libraries that the user's machine supplies, such as
            `"libcublas.so.*"`. Others that manylinux does not promise are copied into the wheel.
        **kwargs: Common attributes, such as `visibility` and `tags`.
    """
    label = native.package_relative_label(name)
    check(label, attrs_problem(kwargs))
    metadata = {
        "author": author,
        "author_email": author_email,
        "classifiers": classifiers,
        "distribution": distribution,
        "entry_points": entry_points,
        "extra_requires": extra_requires,
        "license": license,
        "project_urls": project_urls,
        "python_requires": python_requires,
        "requires": requires,
        "summary": summary,
    }
    check(label, select_problem("declare a wheel for each configuration", **metadata))
    for attribute, expected in {
        "classifiers": "list",
        "distribution": "string",
        "entry_points": "dict",
        "extra_requires": "dict",
        "project_urls": "dict",
        "requires": "list",
    }.items():
        check(label, type(metadata[attribute]) != expected and "{} is {}; expected a {}".format(attribute, repr(metadata[attribute]), expected))
    for title in [title for title in project_urls if "," in title]:
        check(label, "project_urls has the title {}; expected one without a comma, which ends a title in a wheel's metadata".format(repr(title)))
    wheel(
        name = name,
        deps = deps,
        description_file = description_file,
        external_libraries = external_libraries,
        license_files = license_files,
        manylinux = manylinux,
        metadata = json.encode(metadata),
        version = version,
        **kwargs
    )
