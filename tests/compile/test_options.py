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


def test_both_lists_of_headers_count_and_are_deleted(bench):
    headers = ["host.h", "device.h", "stale.h"]
    for header in headers:
        bench.write(header, "")
    bench.write("a.log", "stale.h\n")
    script = "echo a.o: host.h > a.d; echo ./device.h >> a.log"
    shell(bench, script, headers=headers, depfile="a.d", include_log="a.log")
    assert bench.read("a.unused") == "stale.h\n"
    assert not [*bench.folder.glob("a.d"), *bench.folder.glob("a.log")]


def test_nothing_is_pruned_without_a_dependency_file(bench):
    bench.write("spare.h", "")
    shell(bench, "", headers=["spare.h"])
    assert bench.read("a.unused") == ""
