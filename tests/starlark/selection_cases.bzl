"""The terms of selections, with random text for their parser."""

load("//rules/private/link:selection.bzl", "parse_term")
load(":unit_test.bzl", "chance")

def _values(text, values):
    term, problem = parse_term("x=" + text, {"x": {value: None for value in values}})
    return problem or term[1]

def _terms(check):
    check.equal(_values(" 64 ,128,", ["64", "128"]), ["64", "128"])
    check.equal(_values("True", ["true", "false"]), ["true"])
    check.equal(_values("a,P<a,b>", ["P<a, b>", "a"]), ["a", "P<a, b>"])
    check.equal(_values("a,b", ["a, b", "a,b"]), ["a, b", "a,b"])
    check.equal(_values("a,b,c", ["a", "a,b", "b,c"]), ["a", "b,c"])
    check.says(_values("P<a,b>,c", ["P<a,b>"]), "has no value \"c\"")
    check.says(_values("64;128", ["64", "128"]), "has no value \"64;128\"")

def _terms_of_other_values(check):
    valid = {
        "eps": {"1.0": 1.0, "1e-05": 1e-5},
        "tile": {"(128,64)": (128, 64), "(64,64)": (64, 64), "none": None},
    }
    for text in ["(128,64),none", "(128, 64), None", "128x64,none", "[128, 64],none"]:
        check.equal(parse_term("tile=" + text, valid), (("tile", ["(128,64)", "none"], False), None))
    check.equal(parse_term("eps != 0.00001,1", valid), (("eps", ["1e-05", "1.0"], True), None))
    check.says(parse_term("tile=(64,64),(64,128)", valid)[1], "has no value \"(64,128)\"; the valid choices are: (128,64), (64,64), none")
    check.says(parse_term("tile!=64", valid)[1], "has no value \"64\"")
    check.says(parse_term("tile!", valid)[1], "is not of the form")

def _random_terms_are_read_whole_or_refused(check):
    choose = chance(1)
    pieces = ["a", "b", ",", ",", " ", "=", "<", "é", "true", ""]
    for _ in range(500):
        values = ["".join([choose(pieces) for _ in range(choose([1, 2, 4]))]) for _ in range(3)]
        wanted = [value for value in [choose(values), choose(values)] if value.strip(", ")]
        found = _values(",".join(wanted), values) if wanted else []
        check.equal(type(found), "list")
        letters = "".join(found).replace(",", " ").split(" ")
        check.equal([part for part in ",".join(wanted).replace(",", " ").split(" ") if part not in "".join(letters)], [])
        junk = _values("".join([choose(pieces) for _ in range(6)]), values)
        check.equal(type(junk) == "string" or all([value in values for value in junk]), True)

SELECTION_CASES = [_terms, _terms_of_other_values, _random_terms_are_read_whole_or_refused]
