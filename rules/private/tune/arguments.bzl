"""Checks the arguments of kernel_tuning."""

load("//rules/private/declare:keys.bzl", "namespace_problem")
load("//rules/private/support:text.bzl", "distinct", "is_identifier")
load(":table_file.bzl", "cell_text")

visibility(["//rules/private", "//tests/starlark"])

def sizes_problem(sizes):
    if type(sizes) != "list" or any([type(size) != "string" for size in sizes]) or distinct(sizes) != sizes:
        return "sizes is {}; expected a list of different names".format(repr(sizes))
    strays = [size for size in sizes if not is_identifier(size) or namespace_problem(size)]
    return "the size {} cannot be the name of a C++ field".format(repr(strays[0])) if strays else None

def cap_problem(max_points, max_loss):
    if max_points != None and (type(max_points) != "int" or max_points < 1):
        return "max_points is {}; expected a positive integer".format(repr(max_points))
    is_valid = max_loss == None or type(max_loss) in ["int", "float"] and max_loss >= 0 and max_loss <= 1000
    return None if is_valid else "max_loss is {}; expected a number from 0 to 1000, such as 0.03 for 3%".format(repr(max_loss))

def dicts_problem(attribute, given):
    if type(given) != "list" or any([type(each) != "dict" for each in given]):
        return "{} is {}; expected a list of dicts, as product() returns".format(attribute, repr(given))
    return None

def as_texts(dicts):
    return [{axis: cell_text(value) for axis, value in each.items()} for each in dicts]
