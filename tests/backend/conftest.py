import pytest

PYPROJECT = """\
[build-system]
requires = []
build-backend = "kernelgen.backend"

[tool.kernelgen]
wheel = "//:wheel"
"""

TABLE = """\
[project]
name = "Acme.Kernels"
version = "2.0"
dependencies = ["apache-tvm-ffi>=0.1.11"]
"""


class Tree:
    """A project, whose folder is the current one."""

    def __init__(self, root):
        self.root = root
        self.write("MODULE.bazel", 'bazel_dep(name = "rules_kernelgen", version = "0.2.0")\n')
        self.describe()

    def write(self, name, content=""):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def describe(self, tool="", project="", table=TABLE, path="pyproject.toml"):
        return self.write(path, PYPROJECT + tool + "\n" + table + project)


@pytest.fixture
def tree(tmp_path, monkeypatch):
    tree = Tree(tmp_path / "a project")
    monkeypatch.chdir(tree.root)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr("kernelgen.backend.cache.python_programs", lambda: tmp_path / "bin")
    for name in "MAX_JOBS", "TORCH_CUDA_ARCH_LIST", "KERNELGEN_CUDA":
        monkeypatch.delenv(name, raising=False)
    return tree


@pytest.fixture
def output(tmp_path):
    (tmp_path / "output").mkdir()
    return tmp_path / "output"
