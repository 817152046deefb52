"""What each stage hands to the next. docs/architecture.md shows the stages."""

visibility(["//rules/...", "//tests/starlark"])

# From the declare stage.

IdentityInfo = provider(
    "How a library or a chain is named in symbols, records and messages.",
    fields = {
        "id": "string: `@module//package:name`, which is the same in every workspace.",
        "kernel_prefix": "string: the namespace of a device-only library, which its kernels' names spell in place of `name`.",
        "label": "string: the label, as it is typed in the main repository.",
        "name": "string: the name that the user gave the macro.",
        "name_only": "list of string: the axes that the symbols of its points leave out.",
    },
)

InterfaceInfo = provider(
    "The C++ interface of a dispatcher.",
    fields = {
        "axes": "dict: the type of every axis, as declare/values.bzl writes it.",
        "declined": "string: the C++ expression by which a library's point declines, or None.",
        "device_only": "bool: whether each point is a kernel to launch, and not a function to call.",
        "divides": "list of string: the axes on which a divisor may serve a call.",
        "fields": "list of string: the axes of the key, in the order of the struct's fields.",
        "includes": "list of string: the headers that `signature` needs.",
        "key": "dict: the part of `axes` that is in the key.",
        "renamed": "dict: the C++ field of each axis whose name is a keyword.",
        "round_up": "list of string: the axes on which a larger value may serve a call.",
        "siblings": "dict: the signature of each further kernel of a device-only point, by its name.",
        "signature": "string: the C++ type of each point's function.",
    },
)

PointInfo = provider(
    "One combination of a library's parameters.",
    fields = {
        "file": "string: the name of its file among the library's `.srcs`.",
        "params": "dict: the value of each axis, in alphabetical order.",
        "unit": "int: the index of the translation unit that holds it.",
    },
)

UnitInfo = provider(
    "One translation unit. It holds one point, or several if they are batched or share a text.",
    fields = {
        "arch_options": "list of string: the options among its `copts` that name archs.",
        "archs": "list of string, or None if it takes the library's.",
        "claims": "list: each `_memory_mb` of its points, with None for those that take the library's.",
        "has_copts": "bool: whether it has `_copts` other than those that name archs.",
        "members": "list of dict: the params of each text in it, in a canonical order.",
        "path": "string: the path of its source, from the library's package.",
    },
)

CodeInfo = provider(
    "Device code for one arch: a cubin, which is machine code, or PTX, which the driver compiles.",
    fields = {
        "arch": "string: such as `90a`.",
        "kind": "string: `sm` for a cubin, or `compute` for PTX.",
        "name": "string: such as `sm_90a`.",
        "virtual": "string: the arch that the compiler's front end sees.",
    },
)

# From the generate stage.

KernelSourcesInfo = provider(
    "A library's points, and their generated sources.",
    fields = {
        "files": "dict: the File for the `file` of each point.",
        "has_shared_bytes": "bool: whether its points declare their dynamic shared memory.",
        "identity": "IdentityInfo",
        "interface": "InterfaceInfo, or None if the library has no dispatcher.",
        "language": "string: `cuda`, `c++` or `triton`.",
        "linked_by_name": "bool: whether other code may link to what the template defines.",
        "open_axes": "list of string: the axes on which other values may be compiled at run time.",
        "points": "list of PointInfo, in the order of declaration.",
        "renderer": "What renders any of its points. Only the compile stage of its language reads it.",
        "sources": "list of SourceInfo, one for each unit.",
    },
)

SourceInfo = provider(
    "The generated files of one unit.",
    fields = {
        "file": "File: what is compiled.",
        "unit": "UnitInfo",
    },
)

# From the compile stage.

DeviceLinkCommandInfo = provider(
    "How to link the relocatable device code of a unit.",
    fields = {
        "argv": "list of string: the command line, without the objects.",
        "called": "list of File: the relocatable objects of the library's deps.",
        "checked": "bool: whether to compare what the unit defines with what other units do.",
        "description": "string: the unit's library and points, for messages.",
        "env": "dict: the command's environment.",
        "inputs": "depset of File: the toolchains.",
        "object": "string: the path of the output, as `argv` has it.",
        "reader": "FilesToRunProvider: the program that compares the definitions.",
    },
)

KindInfo = provider(
    "What the units of a library that are compiled alike have in common.",
    fields = {
        "argv": "list of string: the compiler's command line, with `%{source}` and `%{object}` for the paths. Triton has none.",
        "codes": "list of CodeInfo: what their objects hold. It is empty for host code.",
        "compiler": "string: the name of the compiler's adapter.",
        "declared": "list of CodeInfo: what they were written for. It is empty if any arch suits them.",
        "detail": "Whatever else the compile stage of their language needs.",
        "job": "What their actions are made from, or None if they suit none of the requested archs.",
    },
)

ObjectInfo = provider(
    "One compiled unit.",
    fields = {
        "costs": "list of File: what each of its compiles took.",
        "device_link": "DeviceLinkCommandInfo, or None unless its device code is relocatable.",
        "file": "File: the object.",
        "kind": "KindInfo",
        "rejections": "list of File: with `may_fail`, whether and why each of its compiles rejected it.",
        "source": "SourceInfo",
        "task": "struct or None: what the compile stage needs to run its compiler again. A device-only unit has none.",
    },
)

KernelObjectsInfo = provider(
    "How each unit of a library is compiled.",
    fields = {
        "compile": "A function that declares a unit's actions, and returns its ObjectInfo. It takes the `ctx` of the library's own link stage, a KindInfo and a SourceInfo.",
        "headers": "depset of File: the headers that its template may include.",
        "kinds": "list of KindInfo, one for each unit.",
        "kit_part": "struct or None: the `file` with what compiles its points at run time, and their `compiler`, `nvrtc` or `triton`.",
        "may_fail": "bool: whether a unit that the compiler rejects becomes an empty object.",
        "optional": "bool: whether the library may be empty.",
        "requested_archs": "list of string: the codes that the archs flag asks for.",
        "sources": "KernelSourcesInfo",
    },
)

# From the link stage.

LinkableInfo = provider(
    "A library in pieces that any number of targets can link, since a linker gets each piece once.",
    fields = {
        "compiled": "KernelObjectsInfo",
        "identity": "IdentityInfo",
        "objects": "dict: the ObjectInfo of each unit that the library's own selection links, or None before that.",
        "owner": "Label: of its linker inputs.",
        "points": "list of PointInfo",
        "table": "File: the object of the dispatcher's table of all declared points, or None.",
        "table_input": "LinkerInput for `table`, or None.",
        "unit_inputs": "dict: the LinkerInput of each of `objects`, or None like that.",
    },
)

FilterInfo = provider(
    "Something that dropped points on the way to a link. A miss at run time says how to undo it.",
    fields = {
        "dropped": "list of int: the indices of the points that it does not let through.",
        "kind": "string: `flag`, `attribute`, `usage`, `chain` or `tuning`.",
        "name": "string: the flag, target or repository to change.",
        "terms": "list of (axis, values, whether they are excluded), for a flag or an attribute.",
    },
)

ShareInfo = provider(
    "The part of one library that a target links.",
    fields = {
        "chosen": "list of int: the indices of the linked points, in ascending order.",
        "filters": "list of FilterInfo: what dropped the others.",
        "library": "LinkableInfo",
    },
)

DispatcherInfo = provider(
    "The dispatcher of a library, a chain or a tuning.",
    fields = {
        "chain": "IdentityInfo of a chain, and None otherwise.",
        "declines": "list of string: every `declined` expression in or below it, whatever the flags say.",
        "header": "string: the path by which its header is included.",
        "interface": "InterfaceInfo",
        "namespace": "string: its C++ namespace.",
        "routes": "list of (IdentityInfo, list of string): each library that it tries, and how that one declines.",
        "sizes": "list of string: the fields of the key that a tuning has added, and None otherwise.",
    },
)

DeviceLinkInfo = provider(
    "The result of one device link.",
    fields = {
        "files": "list of File: its object, and the objects of deps that it covers.",
        "input": "LinkerInput for `files`.",
    },
)

KernelSetInfo = provider(
    "The kernel libraries in or below a target, and which of their points it links.",
    fields = {
        "device_links": "dict: a DeviceLinkInfo for the paths of each group of relocatable objects.",
        "dispatcher": "DispatcherInfo, or None unless the target stands for exactly one dispatcher.",
        "owners": "list of Label: the targets whose linker inputs hold those points and their tables.",
        "shares": "dict: a ShareInfo for the label of each library.",
    },
)

# From the python stage.

KernelOpInfo = provider(
    "An op, for the extension that writes its Python.",
    fields = {
        "ops": """list of struct: its backward passes, and then the op itself. Each has its `declaration`
and its `call` for the generator, the name of its `backward` pass, and the labels of its `libraries`.""",
    },
)

CompilersInfo = provider(
    "What the extensions in or below a target need to compile at run time.",
    fields = {"names": "depset of string: `nvrtc` and `triton`."},
)

# For the user's own rules.

KernelLibraryInfo = provider(
    doc = """The points that a `kernel_library`, `kernel_chain` or `kernel_subset` links.

A rule of your own can read it from such a target. It follows the target's selection, and covers the
kernel libraries below the target too. A file is built only if your rule uses it.
""",
    fields = {
        "points": """A list with a struct for each point. `library` is the name of its library, and
`id` that library's `@module//package:name`. `params` is a dict from axes to values. `source` and
`object` are Files, which the points of a batch share. `archs` is a list of what the object holds,
such as `"sm_90a"`.""",
    },
)
