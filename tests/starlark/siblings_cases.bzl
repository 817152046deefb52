"""The attribute `siblings`."""

load("//rules/private/declare:siblings.bzl", "siblings_problem")

def _mistakes(check):
    check.equal([siblings_problem({}, False), siblings_problem({"merge": " void (int)"}, True)], [None, None])
    check.says(siblings_problem(["merge"], True), "expected a dict from names to signatures")
    check.says(siblings_problem({"merge": "void()"}, False), "set device_only = True")
    for name in ["a-b", "class", 1]:
        check.says(siblings_problem({name: "void()"}, True), "sibling {} needs a name".format(repr(name)))
    for signature in ["int(int)", "void", None]:
        check.says(siblings_problem({"merge": signature}, True), "has the signature " + repr(signature))

SIBLINGS_CASES = [_mistakes]
