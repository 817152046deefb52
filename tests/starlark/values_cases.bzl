"""Values that are tuples, floats or None, and the types of axes."""

load("//rules/private/declare:keys.bzl", "key_problem", "renamed_fields")
load("//rules/private/declare:points.bzl", "point_spellings", "points_problem", "spellings_by_text", "spellings_warning")
load("//rules/private/declare:values.bzl", "axis_type", "common_type", "sorted_rows", "with_tuples")
load("//rules/private/support:text.bzl", "value_text")
load("//tests/cases:value_texts.bzl", "VALUE_TEXTS")

def _texts_survive_json(check):
    for value, text in VALUE_TEXTS:
        check.equal(value_text(value), text)
        column = [value, None, value]
        check.equal(repr(with_tuples(json.decode(json.encode(column)))), repr(column))

def _problem(*values):
    return points_problem([{"x": value} for value in values])

def _mistakes(check):
    check.equal([_problem((1, "["), None), _problem(0.5, None), _problem((), (1,), ("a", 2))], [None] * 3)
    check.says(_problem(None, 1, 0.5), "mixes 1 and 0.5")
    check.says(_problem((1, 2), (1, 2.0)), "mixes 2 and 2.0")
    check.says(_problem((1, 2), 3), "mixes (1, 2) and 3")
    check.says(_problem([1, 2]), "as a tuple, not as a list")
    check.says(_problem((1, [2])), "as a tuple, not as a list")
    check.says(_problem((1, {})), "expected a string, an integer")
    check.says(_problem("none", None), "would both write as none")
    check.says(_problem((1, 2), (3, 4), (1, 2)), "duplicate point (x=(1,2))")
    for number in ["inf", "nan", "-0.0"]:
        check.says(_problem((float(number),)), "expected a finite float")

def _types(check):
    for values, kind in [
        ([1], "int"),
        ([None], "none"),
        ([None, 0.5], "float?"),
        ([(1, ("a", None)), (2, ("b", True)), None], "(int,(string,bool?))?"),
        ([(1,), (1, 2), None], "text?"),
        ([1 << 64], "text"),
    ]:
        check.equal(axis_type(values), kind)
    for a, b, common in [
        ("int", "none", "int?"),
        ("int?", "int", "int?"),
        ("none", "(int,int)", "(int,int)?"),
        ("(int,none)?", "(int?,float)", "(int?,float?)?"),
        ("int", "float", None),
        ("int", "(int)", None),
        ("(int,int)", "(int,int,int)", None),
        ("(none)", "()", None),
        ("((int),int)", "(int,(int))", None),
    ]:
        check.equal([common_type(a, b), common_type(b, a)], [common, common])

def _rows_sort_as_tuples_do(check):
    rows = [("b", 1), ("a", 10), ("a", 9)]
    check.equal(sorted_rows(rows), sorted(rows))
    check.equal(sorted_rows([(2,), (None,), (1,)]), [(None,), (1,), (2,)])

def _inexact_axes(check):
    values = {"align": [8, 0], "tile": [(1, 2)], "width": [4], "window": [None, 1]}
    check.says(key_problem(values, None, None, [], ["align"]), "has the value 0; expected positive")
    check.says(key_problem(values, None, None, ["width"], ["width"]), "in both round_up and divides")
    check.says(key_problem(values, None, None, [], ["tile"]), "the valid choices are: align, width")
    check.says(key_problem(values, None, None, ["window"]), "not \"window\"")
    check.equal(renamed_fields(["class", "class_", "n"]), {"class": "class__"})

def _none_alone_may_have_a_spelling(check):
    values = {"window": [None, 64]}
    check.equal(spellings_warning(spellings_by_text({"window": {None: "-1"}}, values), values), None)

def _items_have_spellings(check):
    spellings = {"types=(a,1)": "Whole", "types=a": "A"}
    check.equal([point_spellings(spellings, {"types": each}) for each in [["a", 1], ["a", 2], ["b", 2]]], [{"types": "Whole"}, {"types": {"a": "A"}}, {}])
    values = {"types": [("a", 1), ("b", 2)]}
    check.equal(spellings_warning({"types": {"a": "A", "b": "B"}}, values), None)
    check.says(spellings_warning({"types": {"a": "A", "c": "B"}}, values), "no entry for \"b\"")
    check.says(spellings_warning({"types": {"(a,1)": "A"}}, values), "no entry for (\"b\", 2)")

VALUES_CASES = [_items_have_spellings, _texts_survive_json, _mistakes, _types, _rows_sort_as_tuples_do, _inexact_axes, _none_alone_may_have_a_spelling]
