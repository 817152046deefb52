"""The source tree that is being installed."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelgen.model import UserError
from kernelgen.wheels.project_table import read_toml

# In the sdist of a project that lies below its workspace's root, this says where the project is.
POINTER = "kernelgen-sdist.json"
POINTER_VERSION = 1

_KEYS = ["wheel", "sdist"]


@dataclass(frozen=True)
class Project:
    folder: Path  # With pyproject.toml.
    workspace: Path  # With MODULE.bazel: that folder, or one above it.
    wheel: str  # A label.
    sdist: list[str] | None  # Paths from the workspace's root.
    toml: dict[str, Any]

    @property
    def pyproject(self) -> Path:
        return self.folder / "pyproject.toml"

    @classmethod
    def find(cls, folder: Path) -> "Project":
        if (folder / POINTER).exists():
            pointer = json.loads((folder / POINTER).read_bytes())
            if pointer["version"] != POINTER_VERSION:
                raise UserError(f"{POINTER} has version {pointer['version']}; update kernelgen")
            folder /= pointer["project"]
        roots = [each for each in [folder, *folder.parents] if (each / "MODULE.bazel").exists()]
        if not roots:
            raise UserError(f"there is no MODULE.bazel in {folder} or above it")

        toml = read_toml(folder / "pyproject.toml")
        own = toml.get("tool", {}).get("kernelgen", {})
        if others := [key for key in own if key not in _KEYS]:
            raise UserError(
                f"[tool.kernelgen] has {others[0]!r}; the valid choices are: {', '.join(_KEYS)}"
            )
        package = "/".join(folder.relative_to(roots[0]).parts)
        wheel, sdist = own.get("wheel", f"//{package}:wheel"), own.get("sdist")
        if not isinstance(wheel, str) or not wheel.startswith(("//", "@")):
            raise UserError(
                f"wheel of [tool.kernelgen] is {wheel!r}; "
                'expected the label of a kernel_wheel, such as "//:wheel"'
            )
        if sdist is not None and not (type(sdist) is list and {*map(type, sdist)} == {str}):
            raise UserError(f"sdist of [tool.kernelgen] is {sdist!r}; expected a list of paths")
        return cls(folder, roots[0], wheel, sdist, toml)
