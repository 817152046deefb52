"""Real installs from source, by those who have neither Bazel nor conda on PATH."""

import os
import re
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

import pytest
from consumer import Module, output_of, pip_install, unpack_snapshot, user_environment

TEMPLATE = "void {{ symbol }}(const float* x, float* out) { *out = {{ n }} * *x; }\n"

BUILD = """\
load("@rules_kernelgen//rules:defs.bzl", "kernel_hub", "kernel_library", "kernel_op")
load("@rules_kernelgen//rules:defs.bzl", "kernel_wheel", "product", "py_extension")

kernel_library(
    name = "k",
    template = "k.j2",
    points = product(n = [2, 3]),
    language = "c++",
    signature = "void(const float*, float*)",
)
kernel_op(
    name = "scale",
    library = ":k",
    schema = "(x: fp32[1], n: int) -> fp32[1]",
    call = "x, out",
)
py_extension(
    name = "ops",
    module = "src/acme/_ops",
    ops = [":scale"],
    imports = ["src"],
    data = ["src/acme/__init__.py"],
)
kernel_wheel(
    name = "wheel",
    deps = [":ops"],
    distribution = "acme", version = "1.0", license = "MIT",
)
kernel_hub(name = "hub", wheel = ":wheel", backend = "cpu")
"""

TABLE = """
[project]
name = "acme"
version = "2.0"
readme = "README.md"
dependencies = ["apache-tvm-ffi>=0.1.11"]
"""

SCALE = "import numpy; print(acme.scale(numpy.ones(1, 'float32'), 2)[0])"

ATTEND = """\
import flash_kernels, numpy
x = numpy.arange(64, dtype="float16").reshape(1, 1, 1, 64)
assert (flash_kernels.flash_attn_func(x, x, x) == x).all()  # One key's value.
try:
    flash_kernels.flash_attn_func(*[numpy.tile(x, 2)] * 3)
except RuntimeError as error:
    print(error)
"""


def commit(folder):
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in [["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Snapshot"]]:
        output_of(*git, *command)
    return f"git+{folder.as_uri()}"


class User:
    """All of this lies in the system's temporary folder, which Bazel's sandbox hides."""

    def __init__(self, home):
        self.home = home
        self.checkout = unpack_snapshot(home / "checkout")
        self.url = commit(self.checkout)
        self.bin = pip_install(home / "environment", "numpy", "pip>=25", "build", "uv", "kernels")
        self.environment = user_environment() | {"XDG_CACHE_HOME": str(home / "cache")}
        self.environment["PATH"] = f"{self.bin}:/usr/bin:/bin"

    def run(self, *command, succeeds=True, **environment):
        result = subprocess.run(
            command,
            cwd=self.home,
            env=self.environment | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert (result.returncode == 0) == succeeds, result.stdout
        return result.stdout

    def install(self, *arguments, **options):
        self.run("pip", "uninstall", "--yes", "acme", "flash_kernels")
        output = self.run("pip", "install", "-v", *arguments, **options)
        assert not self.servers()
        return output

    def servers(self):
        files = self.home.glob("cache/rules_kernelgen/pip/*/server/server.pid.txt")
        return [
            pid
            for pid in (int(file.read_text()) for file in files)
            if Path(f"/proc/{pid}").exists()
        ]

    def python(self, code):
        return self.run("python", "-c", code).strip()


@pytest.fixture(scope="module")
def user():
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        yield User(Path(home))
        subprocess.run(["chmod", "-R", "u+w", home], check=True)


@pytest.fixture
def project(user, request):
    """Its pyproject.toml names the backend as the manual does, and gives no metadata."""
    folder = user.home / request.node.name
    manual = (user.checkout / "docs/migration.md").read_text()
    [build_system] = re.findall(r"\[build-system\].*?\n\n", manual, re.DOTALL)
    files = {
        "pyproject.toml": re.sub(r"git\+[^\"]*", user.url, build_system),
        "MODULE.bazel": 'bazel_dep(name = "rules_kernelgen", version = "0.2.0")\n',
        "BUILD.bazel": BUILD,
        "README.md": "Scales.\n",
        "k.j2": TEMPLATE,
        "src/acme/__init__.py": "from ._ops import built_points, scale\n",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_from_a_folder_and_then_from_git_without_a_compile(user, project):
    before = sorted(project.rglob("*"))
    assert "installing Bazel" in user.install(project)
    assert user.python(f"import acme; {SCALE}") == "2.0"
    assert sorted(project.rglob("*")) == before

    output = user.install(commit(project), "--config-settings=select=n=3", MAX_JOBS="1")
    assert "Compiling kernel" not in output
    assert "Downloading jinja2" not in output
    assert user.python("import acme; print(acme.built_points(acme.scale))") == "[{'n': 3}]"


def test_through_build_and_uv_with_a_project_table(user, project):
    edit(project / "pyproject.toml", "[build-system]", TABLE + "\n[build-system]")
    assert "gives way to the [project] table" in user.run("pyproject-build", project)
    (wheel,), (sdist,) = project.glob("dist/acme-2.0-*.whl"), project.glob("dist/acme-2.0.tar.gz")
    first = zipfile.ZipFile(wheel).read("acme-2.0.dist-info/METADATA")
    assert first.endswith(b"Scales.\n")
    user.run("pip", "uninstall", "--yes", "acme")
    user.run("uv", "pip", "install", f"--python={user.bin / 'python'}", sdist)
    assert user.python(f"import acme; {SCALE}") == "2.0"

    own = 'distribution = "acme", version = "1.0", license = "MIT"'
    edit(project / "BUILD.bazel", own, 'pyproject = "pyproject.toml"')
    assert "gives way" not in user.run("pyproject-build", "--wheel", project)
    assert zipfile.ZipFile(wheel).read("acme-2.0.dist-info/METADATA") == first


def test_metadata_needs_no_compile_and_a_failure_ends_with_the_compilers_message(user, project):
    edit(project / "k.j2", "*x;", "missing;")
    assert "Would install acme-1.0" in user.install("--dry-run", "--no-deps", project)
    output = user.install(project, succeeds=False)
    ending = output.partition("error: subprocess-exited-with-error")[0].splitlines()[-6:]
    assert re.search(r"missing. was not declared in this scope \[from k.j2:1\]", "".join(ending))


def test_an_editable_install(user, project):
    user.install("--editable", project)
    edit(project / "src/acme/__init__.py", "scale\n", "scale\nprint('edited')\n")
    edit(project / "k.j2", "{{ n }}", "10 * {{ n }}")
    rebuild = "import importlib, subprocess; subprocess.run('acme-rebuild', capture_output=True)"
    notebook = f"import acme; {SCALE}; {rebuild}; importlib.reload(acme); {SCALE}"
    try:
        assert user.python(notebook).split() == ["edited", "2.0", "edited", "20.0"]
    finally:
        for pid in user.servers():
            os.kill(pid, 15)


def test_kernels_loads_what_bazelw_builds_in_the_temporary_folder(user, project):
    with (project / "MODULE.bazel").open("a") as file:
        print('local_path_override(module_name="rules_kernelgen", path="../checkout")', file=file)
    module = Module(project, user.home / "output", user.checkout / "bazelw")
    try:
        module.bazel("build", "//:hub", "-c", "opt")
        shutil.copytree(project / "bazel-bin/hub", user.home / "hub")
    finally:
        module.close()
    load = "acme = kernels.get_local_kernel(pathlib.Path('hub'), backend='cpu')"
    assert user.python(f"import kernels, pathlib; {load}; {SCALE}") == "2.0"


def test_flash_kernels_from_git_and_from_its_sdist(user):
    subset = [
        "--config-settings=select=dtype=fp16;head_dim=64",
        *(f"--config-settings={name}_kernels.select=library=host" for name in ["flash", "paged"]),
        "--config-settings=masked_kernels.select=library=masked_host",
        "--config-settings=fp4_kernels.select=library=host_quantize,host_dequantize",
    ]
    user.install(f"{user.url}#subdirectory=python", *subset)
    assert "select=head_dim=64,128" in user.python(ATTEND)

    user.run("pyproject-build", "--sdist", "--outdir=dist", user.checkout / "python")
    (sdist,) = user.home.glob("dist/flash_kernels-*.tar.gz")
    assert "Compiling kernel" not in user.install(sdist, *subset)
    assert "select=head_dim=64,128" in user.python(ATTEND)
