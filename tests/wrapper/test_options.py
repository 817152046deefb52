"""The wrapper's command line."""

import pytest

RESOURCES = "ptxas info    : Used 8 registers\n"
ADVICE = "ptxas info    : wgmma was serialised\n"


def shell(bench, script, **options):
    """Has a script stand in for the compiler."""
    return bench.wrap("a", "sh", "-c", f"touch a.cc a.o; {script}", names="untouched", **options)


def test_the_working_directory_is_filled_in(bench):
    folder = bench.folder.resolve()
    assert shell(bench, "echo %{cwd}=%{cwd}") == f"{folder}={folder}\n"


@pytest.mark.parametrize(("choice", "shown"), [("hide", ADVICE), ("show", RESOURCES + ADVICE)])
def test_resource_lines_always_reach_the_cost_file(bench, choice, shown):
    assert shell(bench, f"printf '{RESOURCES}{ADVICE}'", ptxas_log=choice) == shown
    assert bench.read("a.cost").partition("\n")[2] == RESOURCES


def test_the_includes_can_be_measured_alone(bench):
    bench.write("a.cc", '#include "show.h"\n#pragma unroll\n#define A \\\n 1\nno C++')
    assert bench.compile("a", only="includes") == ""
    assert float(bench.read("a.cost").split()[0]) > 0
    assert not [*bench.folder.glob("a.o*")]
    bench.write("a.cc", '#include "absent.h"')
    assert bench.compile("a", only="includes") == ""
    assert bench.read("a.cost") == ""


BUNDLE = (
    "option -Ia b\nfolder empty/one\ncontent 3\nx\n\0path a/b.h\npath c.h\ncontent 0\npath d.h\n"
)


def test_a_bundle_is_unpacked_and_adds_its_options(bench):
    bench.write("given", BUNDLE)
    assert shell(bench, 'echo "$0"', bundle="given") == "-Ia b\n"
    assert [bench.read(name) for name in ["a/b.h", "c.h", "d.h"]] == ["x\n\0", "x\n\0", ""]
    assert (bench.folder / "a/b.h").samefile(bench.folder / "c.h")
    assert (bench.folder / "empty/one").is_dir()


def test_a_bundle_never_overwrites_a_file(bench):
    bench.write("given", BUNDLE)
    bench.write("c.h", "an edit")
    message = shell(bench, "", bundle="given", succeeds=False)
    assert message == "error: c.h changed during the build; build again\n"
    assert bench.read("c.h") == "an edit"
