"""Terms and usage files, with random text for both parsers."""

load("//rules/private/link:selection.bzl", "parse_term")
load("//rules/private/link:usage_file.bzl", "parse_usage")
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

_LINE = "{\"version\": 1, \"library\": \"@m//p:k\", \"params\": {\"x\": %s}}"

def _read(text):
    records, warnings, problem = parse_usage("f", text)
    return problem or ([record.params["x"] for record in records], len(warnings))

def _usage_files(check):
    check.equal(_read(_LINE % "32" + "\r\n\r\n" + _LINE % "true"), (["32", "true"], 0))
    check.equal(_read(_LINE % "\"\\u00e9\\u2192\\ud83d\\ude00\\u0022\\\\u00e9\""), (["é→😀\"\\u00e9"], 0))
    check.equal(_read(_LINE % "1" + _LINE % "2"), (["1", "2"], 0))
    check.equal(_read(_LINE[:30] + _LINE % "2"), (["2"], 1))
    check.equal(_read(_LINE[:5]), ([], 1))
    check.says(_read("library,x\nk,1"), "f, line 1: it is not a complete JSON object")
    check.equal(_read(_LINE % "0.1" + _LINE % "null" + _LINE % "[1, [\"a\"]]"), (["0.1", "none", "(1,(a))"], 0))
    check.says(_read(_LINE % "[{}]"), "axis x is [{}]")

def _random_damage_leaves_other_lines_whole(check):
    choose = chance(2)
    line = _LINE % "\"\\ud83d\\ude00\""
    for _ in range(300):
        at = choose(range(len(line)))
        result = _read(line[:at] + choose(["", "\\u", "\\ud83d", "\"", "{", "\\"]) + choose(["", line[at:]]) + "\n" + _LINE % "7")
        check.equal(result.startswith("f, line 1: ") if type(result) == "string" else result[0][-1] == "7", True)

SELECTION_CASES = [_terms, _terms_of_other_values, _random_terms_are_read_whole_or_refused, _usage_files, _random_damage_leaves_other_lines_whole]
