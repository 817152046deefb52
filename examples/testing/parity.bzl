"""Compares generated sources with the ones that they replace."""

load(":pytest.bzl", "pytest_test")

def parity_test(*, name, ours, theirs, count):
    """Tests that two sets of files have the same names and code, comments and white space aside.

    Args:
        name: The test.
        ours: A library's `.srcs`.
        theirs: The old generator's files.
        count: How many there are.
    """
    pytest_test(
        name = name,
        size = "small",
        src = "//testing:parity_test.py",
        data = [ours, theirs],
        env = {
            "COUNT": str(count),
            "OURS": "$(rootpaths {})".format(ours),
            "THEIRS": "$(rootpaths {})".format(theirs),
        },
        deps = ["//testing:sources"],
    )
