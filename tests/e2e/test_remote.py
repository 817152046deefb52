"""Remote execution, and builds whose servers die."""

import os
import shutil
import signal
import subprocess
import time

import pytest
from buildbox import BuildBox
from consumer import Package
from samples import ask, declare, objects, points, wrapped_by

WIDTHS = range(3)

# Holds up the compile of one point while the file `hold` exists.
GATE = """\
#!/bin/bash
while [[ $* == *width1* && -e $(dirname "$0")/hold ]]; do sleep 0.1; done
exec "$@"
"""


@pytest.fixture
def service(package, tmp_path):
    if not shutil.which("bwrap"):
        pytest.skip("BuildBox runs actions with bubblewrap, which is not installed")
    service = BuildBox(tmp_path / "buildbox", package.write("watch/wrapper", GATE).parent)
    service.start()
    yield service
    service.kill()


def remote(package, service):
    """Gives the module this repository's remote configuration, and returns the flags to use it."""
    lines = (package.module.root / "../ruleset/.bazelrc").read_text().splitlines(keepends=True)
    config = "".join(line for line in lines if line.startswith("build:remote"))
    (package.module.root / ".bazelrc").write_text(config)
    return ["--config=remote", f"--remote_executor={service.address}"]


def declare_points(package, copts=()):
    declare(package, language="cuda", points=points(["fp16"], WIDTHS), copts=list(copts))


def local_objects(package, *flags):
    """Those of an undisturbed local build. They are then removed."""
    package.build(":k", *flags)
    expected = objects(package)
    assert len(expected) == len(WIDTHS)
    package.module.bazel("clean", log=False)
    return expected


def gate_flags(package):
    return [f"--sandbox_add_mount_pair={package.folder / 'watch'}"]


def interrupt(package, flags, kill):
    """Starts a build, and calls `kill` when all points but the held one are done."""
    hold = package.write("watch/hold", "")
    events = package.write("events.json", "")
    # With these, an action's event comes after its result is in the cache.
    told = ["--noexperimental_remote_cache_async", "--build_event_publish_all_actions"]
    told.append(f"--build_event_json_file={events}")
    target = f"//{package.name}:k"
    build = package.module.start("build", target, *flags, *told, stderr=subprocess.DEVNULL)
    try:
        while events.read_text().count('"type":"KernelCompile"') < len(WIDTHS) - 1:
            assert build.poll() is None, "the build ended early"
            time.sleep(0.1)
        kill()
    finally:
        hold.unlink()
    assert build.wait() != 0


def test_actions_run_remotely_and_serve_a_second_client(package, second_module, service):
    twin = Package(second_module, package.name)
    for each in [package, twin]:
        declare_points(each)
    expected = local_objects(twin)

    build = package.build(":probe", *remote(package, service), "--remote_download_all")
    ours = [spawn for spawn in build.spawns if spawn["mnemonic"].startswith("Kernel")]
    assert len(build.kernels) == len(WIDTHS) < len(build.executed("KernelGenerate"))
    assert {spawn["runner"] for spawn in ours} == {"remote"}
    assert objects(package) == expected

    build = twin.build(":probe", *remote(twin, service))
    assert build.kernels == build.executed("KernelGenerate") == []
    assert ask(twin, "fp16 2") == ["fp16 2"]


def test_a_build_survives_the_death_of_the_remote_server(package, service):
    declare_points(package, wrapped_by(package, GATE))
    expected = local_objects(package, *gate_flags(package))
    flags = [*remote(package, service), "--remote_download_all"]
    interrupt(package, [*flags, "--remote_retries=0"], service.kill)
    service.start()
    assert package.build(":k", *flags).kernels == ["k_fp16_width1"]
    assert objects(package) == expected


def test_a_build_survives_the_death_of_the_bazel_server(package, tmp_path):
    declare_points(package, wrapped_by(package, GATE))
    expected = local_objects(package, *gate_flags(package))
    server = int(package.module.bazel("info", "server_pid", log=False).output)
    flags = [*gate_flags(package), f"--disk_cache={tmp_path / 'cache'}", "--remote_download_all"]
    interrupt(package, flags, lambda: os.kill(server, signal.SIGKILL))
    assert package.build(":k", *flags).kernels == ["k_fp16_width1"]
    assert objects(package) == expected


def test_the_compiles_take_the_librarys_exec_properties(package):
    declare(package, language="cuda", points=points(["fp16"], [1]), exec_properties={"pool": "big"})
    (spawn,) = [each for each in package.build(":k").spawns if each["mnemonic"] == "KernelCompile"]
    assert spawn["platform"]["properties"] == [{"name": "pool", "value": "big"}]
