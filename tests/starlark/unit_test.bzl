"""Tests of pure Starlark functions. They run while the package loads, so they cost no Bazel of their own."""

visibility("private")

def _result_impl(ctx):
    report = ctx.actions.declare_file(ctx.label.name + ".txt")
    ctx.actions.write(report, "".join([line + "\n" for line in ctx.attr.lines]))
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, "#!/bin/sh\ncat {}\nexit {}\n".format(report.short_path, int(not ctx.attr.passed)), is_executable = True)
    return [DefaultInfo(executable = script, runfiles = ctx.runfiles([report]))]

_result_test = rule(
    implementation = _result_impl,
    attrs = {"lines": attr.string_list(), "passed": attr.bool()},
    test = True,
)

def unit_test(*, name, cases):
    """Declares a test.

    Args:
        name: The test.
        cases: A list of functions. Each takes a struct with `equal(actual, expected)` and
            `says(message, words)`, and must call one of them.
    """
    failures = []
    for case in cases:
        results = []
        case(struct(
            equal = lambda actual, expected: results.append(actual != expected and "got {}, expected {}".format(repr(actual), repr(expected))),
            says = lambda message, words: results.append(words not in (message or "") and "{} lacks {}".format(repr(message), repr(words))),
        ))
        problems = [each for each in results if each] if results else ["it checks nothing"]
        if problems:
            failures.append("{}:\n  {}".format(case, "\n  ".join(problems[:10])))
    summary = "{} passed, {} failed".format(len(cases) - len(failures), len(failures))
    _result_test(name = name, size = "small", lines = failures + [summary], passed = bool(cases) and not failures)

def chance(seed):
    """A function that returns an item of a list, in an order that depends only on `seed`."""
    state = [seed]

    def choose(items):
        state[0] = (state[0] * 1103515245 + 12345) % (1 << 31)
        return items[(state[0] >> 8) % len(items)]

    return choose
