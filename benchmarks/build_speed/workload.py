"""What both contenders build, and what is measured of a build."""

import shutil
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Workload:
    """A template over the axes `row` and `column`. The last three fields are for Bazel alone."""

    template: str
    rows: int
    columns: int
    cuda: bool = True
    archs: tuple[str, ...] = ("80",)
    headers: Path | None = None
    batch: bool = False
    device_only: bool = False
    dispatcher: bool = False

    def copy_sources(self, folder: Path) -> None:
        if not (folder / "k.j2").exists():
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(HERE / "templates" / self.template, folder / "k.j2")
            if self.headers:
                shutil.copytree(self.headers, folder / "include")


@dataclass(frozen=True)
class Result:
    seconds: float
    compiles: int


def objects_since(folder: Path, start: float) -> int:
    return sum(path.stat().st_mtime >= start for path in folder.rglob("*.o"))
