"""The peer: a generator script under CMake and Ninja, with or without ccache or a unity build."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from workload import HERE, Result, Workload, objects_since


class Ninja:
    def __init__(
        self, folder: Path, nvcc: Sequence[str], jobs: int, cache: Path | None, unity: bool
    ) -> None:
        self._root = folder
        self._jobs = jobs
        self._cache = cache
        libraries = Path(nvcc[0]).parents[1] / "lib"  # For CMake's test of the compiler.
        self._settings = [
            f"-DPYTHON={sys.executable}",
            f"-DCMAKE_CUDA_COMPILER={nvcc[0]}",
            f"-DCMAKE_CUDA_FLAGS={' '.join(nvcc[1:])} -L{libraries}",
            f"-DCMAKE_UNITY_BUILD={int(unity)}",
            "-DCMAKE_CXX_FLAGS=-O2 -DNDEBUG",
        ]
        if cache:
            self._settings += [
                f"-DCMAKE_{each}_COMPILER_LAUNCHER=ccache" for each in ["CUDA", "CXX"]
            ]
        shutil.copytree(HERE / "peer", folder)

    def declare(self, workload: Workload) -> None:
        workload.copy_sources(self._root)
        variables = {
            "LANGUAGE": "CUDA" if workload.cuda else "CXX",
            "EXTENSION": ".cu" if workload.cuda else ".cc",
            "ROWS": workload.rows,
            "COLUMNS": workload.columns,
            # A cubin for each, and PTX for the last, as the ruleset makes.
            "ARCHS": " ".join(
                [*(f"{arch}-real" for arch in workload.archs[:-1]), workload.archs[-1]]
            ),
        }
        lines = [f"set({name} {value})\n" for name, value in variables.items()]
        (self._root / "workload.cmake").write_text("".join(lines))

    def _run(self, *command: str) -> str:
        cache = {"CCACHE_DIR": str(self._cache), "CCACHE_BASEDIR": str(self._root)}
        cache["CCACHE_NOHASHDIR"] = "1"  # Without it, ccache misses in a second checkout.
        process = subprocess.run(
            command, cwd=self._root, env=os.environ | cache, capture_output=True, text=True
        )
        if process.returncode:
            raise RuntimeError(f"{' '.join(command)} failed:\n{process.stdout}{process.stderr}")
        return process.stdout

    def _cache_hits(self) -> int:
        lines = self._run("ccache", "--print-stats").splitlines() if self._cache else []
        return sum(int(line.split()[1]) for line in lines if "_cache_hit\t" in line)

    def build(self) -> Result:
        hits = self._cache_hits()
        start = time.time()
        if not (self._root / "out").exists():
            self._run("cmake", "-GNinja", "-Bout", *self._settings)
        self._run("ninja", "-Cout", f"-j{self._jobs}")
        seconds = time.time() - start
        objects = objects_since(self._root / "out/CMakeFiles/k.dir", start)
        return Result(seconds, objects - (self._cache_hits() - hits))
