"""How compiles share the machine's memory, and what a failed one says."""

import shutil
import subprocess

import pytest
from consumer import Starlark
from samples import OWN_RULE, TEMPLATE, ask, declare, points, wrapped_by

# Notes which other points are being compiled. A light point waits for company; a heavy one lingers,
# to give company time to arrive.
WATCHER = """\
#!/bin/bash
folder=$(dirname "$0")
point=$(grep -o 'POINT=[a-z0-9]*' <<<"$*" | head -1 | cut -d= -f2)
if [[ $point && ! -e $folder/$point.saw ]]; then
  touch "$folder/$point.running"
  [[ $point == light* ]] && patience=600 || patience=15
  for _ in $(seq $patience); do
    ls "$folder" | grep '\\.running$' | grep -v "^$point\\." >>"$folder/$point.saw" && break
    sleep 0.1
  done
  sleep 0.5
  rm "$folder/$point.running"
fi
exec "$@"
"""


def company(package, kind, memory_mb):
    """For each of two points, whether the other was compiled at the same time."""
    names = [f"{kind}{index}" for index in range(2)]
    settings = {"_memory_mb": memory_mb} if memory_mb else {}
    declare(
        package,
        language="cuda",
        copts=wrapped_by(package, WATCHER),
        memory_mb=600,
        points=[{"dtype": n, "width": 1, "_copts": [f"-DPOINT={n}"]} | settings for n in names],
    )
    budget = ["--jobs=8", "--local_resources=cpu=8", "--local_resources=memory=1000"]
    package.build(":k", *budget, "--strategy=KernelCompile=local")
    return [bool((package.folder / f"watch/{name}.saw").read_text()) for name in names]


def test_heavy_points_take_turns(package):
    assert company(package, "heavy", None) == [False, False]


def test_light_points_stay_parallel(package):
    assert company(package, "light", 100) == [True, True]


def test_a_change_of_memory_compiles_nothing(package):
    declare(package, memory_mb=100)
    package.build(":k")
    declare(package, memory_mb=10**6)
    assert package.build(":k").kernels == []
    declare(package, memory_mb=10**6, points=points(["fp16"], [1]))
    assert package.build(":k").kernels == ["k_fp16_width1"]


def test_a_failed_compile_names_its_point(package):
    declare(package, template=TEMPLATE + '{{ "oops" if (dtype, width) == ("bf16", 64) else "" }}')
    messages = package.build(":k", succeeds=False).messages
    assert f"could not compile //{package.name}:k (dtype=bf16 width=64)" in messages
    assert "memory_mb" not in messages


def test_a_missing_header_of_torch_says_where_to_get_it(package):
    declare(package, template="#include <c10/util/Half.h>\n" + TEMPLATE)
    assert "@rules_kernelgen//c10 in `deps`" in package.build(":k", succeeds=False).messages


@pytest.mark.parametrize("victim", ["$$", "$PPID"], ids=["a pass", "the host compiler"])
def test_a_killed_compiler_says_so(package, victim):
    script = f'#!/bin/bash\n[[ $* == *k_fp16* ]] && kill -9 {victim}\nexec "$@"\n'
    copts = wrapped_by(package, script)
    declare(package, language="cuda", points=points(["fp16"], [64]), copts=copts)
    messages = package.build(":k", "--strategy=KernelCompile=local", succeeds=False).messages
    assert f"the system killed the compiler of //{package.name}:k (dtype=fp16 width=64)" in messages
    assert "memory_mb" in messages


def test_link_time_optimisation_cannot_merge_two_points(package):
    package.write("tile.h", "template <typename> const char* tile() { return TILE; }")
    own = [{"dtype": "a", "width": n, "_copts": [f"-DTILE='\"{n}\"'"]} for n in [16, 32]]
    template = '#include "./tile.h"\nconst char* {{ symbol }}() { return tile<void>(); }'
    for private_symbols, expected in {True: ["16", "32"], False: ["16", "16"]}.items():
        settings = {"hdrs": ["tile.h"], "copts": ["-flto"] * private_symbols, "points": own}
        declare(package, template=template, private_symbols=private_symbols, **settings)
        package.build(":probe")
        assert ask(package, "a 16", "a 32") == expected


@pytest.mark.parametrize("language", ["c++", "cuda"])
def test_state_settles_a_variable_that_a_points_options_reach(package, language):
    package.write("tile.h", "inline int tile() { static int n = TILE; return n++; }")
    own = [{"dtype": "a", "width": n, "_copts": [f"-DTILE={n // 16}"]} for n in [16, 32]]
    template = '#include "./tile.h"\nconst char* {{ symbol }}() { return &"0123"[tile()]; }'
    settings = {"template": template, "hdrs": ["tile.h"], "points": own, "language": language}
    declare(package, **settings)
    assert "tile::n: the point has _copts" in package.build(":k", succeeds=False).messages
    declare(package, state={"tile::n": "private"}, **settings)
    package.build(":probe")
    assert ask(package, "a 32", "a 16") == ["23", "123"]


def test_another_compiler_at_the_same_path_misses_the_shared_cache(package, tmp_path):
    compiler = package.write("bin/g++", "")
    compiler.chmod(0o755)
    package.write("own.bzl", OWN_RULE.replace("PROGRAM", str(compiler)))
    declare(
        package,
        template="const char* {{ symbol }}() { return VERSION; }",
        points=points(["fp16"], [64]),
        compile=Starlark("own_library"),
        loads='load(":own.bzl", "own_library")',
    )
    flags = [f"--disk_cache={tmp_path}", f"--sandbox_add_mount_pair={compiler.parent}"]
    for version, compiles in [("old", 1), ("new", 1), ("old", 0)]:
        compiler.write_text(f'#!/bin/sh\nexec /usr/bin/g++ -DVERSION=\\"{version}\\" "$@"\n')
        shutil.rmtree(package.bin, ignore_errors=True)  # As in a fresh checkout.
        assert len(package.build(":probe", *flags).kernels) == compiles
        assert ask(package, "fp16 64") == [version]


def test_address_sanitizer_reaches_the_host_code_of_cuda_points(package):
    template = "const char* {{ symbol }}() { auto* x = new const char*[1]; return x[{{ width }}]; }"
    declare(package, template=template, language="cuda", points=points(["fp16"], [1]))
    sanitizers = "-fsanitize=address,undefined"
    package.build(":probe", f"--copt={sanitizers}", f"--linkopt={sanitizers}")
    run = subprocess.run(package.bin / "probe", input=b"fp16 1 0", capture_output=True)
    assert b"heap-buffer-overflow" in run.stderr
