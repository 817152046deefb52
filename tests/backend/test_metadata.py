"""The [project] table. No Bazel exists here, so none of this needs one."""

import zipfile

import pytest
from conftest import TABLE

from kernelgen import backend
from kernelgen.backend import wheel_files
from kernelgen.backend.project import Project
from kernelgen.wheels.metadata import DistInfo

FULL = """\
readme = "docs/Read me.md"
license = "MIT"
license-files = ["legal/*"]
scripts = { acme = "acme:main" }
optional-dependencies = { jax = ["jax"] }
"""


def prepared(output):
    return DistInfo.read(output / backend.prepare_metadata_for_build_wheel(str(output)))


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_table_is_the_metadata(tree, output, start, newline):
    path = tree.describe(project=FULL)
    tree.write(path, start + path.read_text().replace("\n", newline))
    tree.write("docs/Read me.md", f"{start}# Café{newline}")
    tree.write("legal/MIT.txt", "Granted")
    info = prepared(output)
    assert info.stem == "acme_kernels-2.0"
    assert info.core.description == "# Café\n"
    assert info.core.provides_extra == ["jax"]
    assert info.files["licenses/legal/MIT.txt"] == b"Granted"
    assert info.files["entry_points.txt"] == b"[console_scripts]\nacme = acme:main\n"


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"table": TABLE.replace("apache-tvm-ffi", "a")}, 'need "apache-tvm-ffi<0.2,>=0.1.11"'),
        ({"project": 'dynamic = ["readme"]'}, "'readme'; the valid choices are: version"),
        ({"project": 'readme = "gone.md"'}, "gone.md"),
        ({"project": "dependences = []"}, "dependences"),
        ({"project": "name = 1"}, "pyproject.toml: Cannot overwrite a value"),
        ({"tool": "wheels = 1"}, "has 'wheels'; the valid choices are: wheel, sdist"),
        ({"tool": 'sdist = "."'}, "expected a list of paths"),
    ],
)
def test_mistakes(tree, output, parts, message):
    tree.describe(**parts)
    with pytest.raises(SystemExit) as stop:
        prepared(output)
    assert message in str(stop.value)


def test_a_built_wheel_gets_the_table(tree, output, tmp_path):
    old = DistInfo.of("Metadata-Version: 2.4\nName: old\nVersion: 1\n", {"a": ["b = c"]}, {})
    built = tmp_path / wheel_files.editable(old, ["/folder"], "script", tmp_path)
    name = wheel_files.with_metadata(built, prepared(output), output)
    assert name == "acme_kernels-2.0-py3-none-any.whl"
    assert wheel_files.metadata_of(output / name) == prepared(output)
    with zipfile.ZipFile(output / name) as archive:
        assert archive.read("old.pth") == b"/folder\n"


@pytest.mark.parametrize("folder", ["", "python"])
def test_the_wheel_is_by_default_beside_pyproject_toml(tree, folder):
    path = tree.describe(path=f"./{folder}/pyproject.toml")
    tree.write(path, path.read_text().replace('[tool.kernelgen]\nwheel = "//:wheel"', ""))
    assert Project.find(path.parent).wheel == f"//{folder}:wheel"
