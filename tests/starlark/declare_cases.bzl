"""Points, keys, names and units."""

load("//rules/private/declare:file_names.bzl", "default_name", "patterned_name")
load("//rules/private/declare:keys.bzl", "key_order_problem", "key_problem", "namespace_problem")
load("//rules/private/declare:points.bzl", "points_problem", "spellings_by_text", "spellings_warning")
load("//rules/private/declare:product.bzl", "product")
load("//rules/private/declare:state.bzl", "state_problem")
load("//rules/private/declare:units.bzl", "decode_plan", "encode_plan", "plan_units")
load("//rules/private/support:attrs.bzl", "select_problem")
load("//tests/cases:file_names.bzl", "FILE_NAMES")

def _file_names(check):
    for pattern, params, name in FILE_NAMES:
        check.equal(patterned_name(pattern, params, ".cu") if pattern else default_name("k", params, ".cu"), name)
    check.equal(patterned_name("k.fwd", {}, ".cu", [".cu"]), "k.fwd.cu")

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
    return plan_units(name = "k", points = points, name_file = lambda params: default_name("k", params, ".cu"), split_copts = lambda copts: ([], copts), **kwargs)

def _units(check):
    plan, _ = _plan(product(a = [1, 2], n = [8, 4]), batch = ["n"])
    check.equal([(unit.path, unit.members) for unit in plan.units][1], ("k.srcs/k_a2.cu", [{"a": 2, "n": 4}, {"a": 2, "n": 8}]))
    check.equal(decode_plan(encode_plan(plan)), (plan.points, plan.units))
    plan, _ = _plan([{"_memory_mb": 9, "n": 1}, {"n": 2}], name_only = ["n"])
    check.equal([(unit.claims, unit.members) for unit in plan.units], [([9, None], [{}])])
    check.says(_plan([{"_archs": ["90"], "n": 1}, {"n": 2}], archs = ["80"], batch = ["n"])[1], "share a translation unit")
    check.says(_plan([{"a": "x_y", "b": "z"}, {"a": "x", "b": "y_z"}])[1], "have one file name")

def _state(check):
    check.equal(state_problem({"a::operator::b_1": "private", "c": "shared"}, True), None)
    check.says(state_problem({"a": "own"}, True), "unknown value \"own\"; the valid choices are: private, shared")
    check.says(state_problem({"get()::a": "private"}, True), "\"get()::a\"; expected names joined by ::")
    check.says(state_problem({"a": "private"}, False), "no effect")

DECLARE_CASES = [_file_names, _points, _spellings_may_have_spare_entries, _keys, _units, _state]
