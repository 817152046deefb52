"""Points, keys, names and units."""

load("//rules/private/declare:file_names.bzl", "default_names", "patterned_names")
load("//rules/private/declare:keys.bzl", "key_order_problem", "key_problem", "namespace_problem")
load("//rules/private/declare:points.bzl", "points_problem", "spellings_by_text", "spellings_warning")
load("//rules/private/declare:product.bzl", "product")
load("//rules/private/declare:state.bzl", "state_problem")
load("//rules/private/declare:units.bzl", "decode_plan", "plan_units")
load("//rules/private/support:attrs.bzl", "select_problem")
load("//tests/cases:file_names.bzl", "FILE_NAMES")

def _file_names(check):
    for pattern, params, name in FILE_NAMES:
        columns = {axis: [value] for axis, value in params.items()}
        check.equal(patterned_names(pattern, columns, 1, ".cu") if pattern else default_names("k", columns, 1, ".cu"), [name])
    check.equal(patterned_names("k.fwd", {}, 2, ".cu", [".cu"]), ["k.fwd.cu"] * 2)

def _points(check):
    check.equal(product(b = [1, 2], a = ["x"]), [{"a": "x", "b": 1}, {"a": "x", "b": 2}])
    check.equal(points_problem([{"_copts": select({"//conditions:default": []}), "n": 1}]), None)
    check.says(points_problem([{"_archs": select({"//conditions:default": []}), "n": 1}]), "kernel_subset(select = select(")
    check.says(points_problem([{"n": 1}, {"n": True}]), "mixes 1 and True")
    check.says(select_problem("do this", backends = {"a": select({"//conditions:default": ":a"})}), "backends cannot be or hold a select()")

def _spellings_may_have_spare_entries(check):
    table = {"dtype": {"bf16": "B", "fp16": "H"}, "layout": {"row": "R"}}
    values = {"dtype": ["fp16"], "n": [1]}
    check.equal(spellings_warning(spellings_by_text(table, values), values), None)
    values = {"dtype": ["fp16", "fp61"]}
    check.says(spellings_warning(spellings_by_text(table, values), values), "no entry for \"fp61\"")

def _keys(check):
    values = {"dtype": ["a"], "k": [1], "m": [1 << 64]}
    check.says(key_problem(values, None, None, []), "18446744073709551616, which does not fit")
    check.equal(key_problem(values, ["k"], "written", ["k"]), None)
    check.says(key_problem(values, None, "written", []), "there is no key")
    check.says(key_problem(values, ["k"], "sorted", []), "the valid choices are: alphabetical, written")
    values["m"] = [1]
    check.says(key_order_problem(values, ["m", "k"]), "key = [\"m\", \"k\"] and key_order = \"written\"")
    check.equal([key_order_problem(values, order) for order in [["k", "m"], ["k", "dtype"]]], [None, None])
    check.says(namespace_problem("a::thread_local"), "cannot be a C++ namespace")

def _plan(points, **kwargs):
    return plan_units(name = "k", points = points, name_files = lambda columns, count: default_names("k", columns, count, ".cu"), split_copts = lambda copts: ([], copts), **kwargs)

def _decoded(points, **kwargs):
    return decode_plan(_plan(points, **kwargs)[0].text)

def _units(check):
    points, units = _decoded(product(a = [1, 2], n = [8, 4]), batch = ["n"])
    check.equal([(point.file, point.params, point.unit) for point in points][2], ("k_a2.cu", {"a": 2, "n": 8}, 1))
    check.equal((units[1].path, units[1].members), ("k.srcs/k_a2.cu", [{"a": 2, "n": 4}, {"a": 2, "n": 8}]))
    _, units = _decoded([{"_memory_mb": 9, "n": 1}, {"n": 2}], name_only = ["n"])
    check.equal([(unit.claims, unit.members) for unit in units], [([9, None], [{}])])
    _, units = _decoded([{"_memory_mb": 9}])
    check.equal([(unit.claims, unit.members, unit.path) for unit in units], [([9], [{}], "k.srcs/k.cu")])

    plan, _ = _plan([{"n": 1}, {"_copts": ["-g"], "n": 2}, {"_archs": ["90", "80"], "n": 3}, {"_archs": ["90"], "n": 4}], archs = ["80", "90"])
    check.equal((plan.unit_settings, plan.copts), ([0, 1, 0, 2], [[], ["-g"], []]))
    check.equal([(unit.archs, unit.has_copts) for unit in decode_plan(plan.text)[1]][1:], [(["80", "90"], True), (["80", "90"], False), (["90"], False)])
    check.says(_plan([{"_copts": ["-g"], "n": 1}, {"n": 2}], name_only = ["n"])[1], "(n=1) and (n=2) share a translation unit, but their copts are")
    check.says(_plan([{"_archs": ["90"], "n": 1}, {"n": 2}], archs = ["80"], batch = ["n"])[1], "share a translation unit")
    check.says(_plan([{"a": "x_y", "b": "z"}, {"a": "x", "b": "y_z"}])[1], "have one file name")

def _state(check):
    check.equal(state_problem({"a::operator::b_1": "private", "c": "shared"}, True), None)
    check.says(state_problem({"a": "own"}, True), "unknown value \"own\"; the valid choices are: private, shared")
    check.says(state_problem({"get()::a": "private"}, True), "\"get()::a\"; expected names joined by ::")
    check.says(state_problem({"a": "private"}, False), "no effect")

DECLARE_CASES = [_file_names, _points, _spellings_may_have_spare_entries, _keys, _units, _state]
