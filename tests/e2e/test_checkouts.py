"""Two checkouts in different folders."""

from consumer import Package
from samples import declare, objects


def test_cold_builds_agree_and_a_shared_cache_serves_the_second(package, second_module, tmp_path):
    twin = Package(second_module, package.name)
    for each in [package, twin]:
        own = [{"dtype": "a", "width": 1}, {"dtype": "a", "width": 2, "_copts": ["-lineinfo"]}]
        declare(each, language="cuda", archs=["80"], points=own)
    cache = f"--disk_cache={tmp_path / 'cache'}"

    for mode in ["fastbuild", "opt", "dbg"]:
        assert len(package.build(":k", "-c", mode, cache).kernels) == 2
        assert len(twin.build(":k", "-c", mode).kernels) == 2
        assert len(objects(package)) == 2
        assert objects(package) == objects(twin), mode

    twin.module.bazel("clean", log=False)
    build = twin.build(":k", "-c", "opt", cache, "--remote_download_all")
    assert build.kernels == build.other_compiles == []
    assert len(objects(twin)) == 2
