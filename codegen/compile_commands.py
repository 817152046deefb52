"""Adds a target's generated sources, and the headers behind them, to compile_commands.json."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

Command = Mapping[str, Any]  # As rules/private/inspect/compile_commands.bzl writes it.

_PATH_OPTIONS = ("-I", "-iquote", "-isystem", "-include")
_PLAIN_OPTIONS = ("-D", "-U", "-std")


def _language_options(argv: Sequence[str], locate: Callable[[str], Path]) -> Iterator[str]:
    """The options that change what the text means. Editors know none of nvcc's others."""
    words = iter(argv[1:])
    for word in words:
        option = next(
            (each for each in _PATH_OPTIONS + _PLAIN_OPTIONS if word.startswith(each)), ""
        )
        if option:
            value = word.removeprefix(option).removeprefix("=") or next(words)
            if option in _PATH_OPTIONS:
                yield from [option, str(locate(value))]
            else:
                yield f"-std={value}" if option == "-std" else option + value


def _toolkit(command: Command, locate: Callable[[str], Path]) -> Path | None:
    if command["compiler"] == "nvcc":
        return locate(command["argv"][0]).resolve().parents[1]
    paths = [word.partition("=")[2] for word in command["argv"] if word.startswith("--cuda-path=")]
    return locate(paths[-1]).resolve() if paths else None


def clang_arguments(command: Command, locate: Callable[[str], Path]) -> list[str]:
    """A compiler's command line as clangd takes it, without a file."""
    argv = command["argv"]
    options = list(_language_options(argv, locate))
    if command["compiler"] not in ("nvcc", "clang"):
        language = argv[argv.index("-x") + 1] if "-x" in argv else "c++"
        return ["clang++", "-x", language, *options]
    cuda = ["-Wno-unknown-cuda-version", "-nocudalib", "-std=c++17"]
    cuda += ["-Xclang", "-target-sdk-version=12.0"]  # Or `<<<...>>>` means a call of CUDA 9.0.
    cuda += [f"--cuda-gpu-arch=sm_{arch}" for arch in command["archs"][-1:]]
    if toolkit := _toolkit(command, locate):
        cuda.insert(0, f"--cuda-path={toolkit}")
        options += ["-isystem", str(toolkit / "include/cccl")]  # nvcc looks here by itself.
    return ["clang++", "-x", "cuda", *cuda, *options]


def update(database: Path, commands: Mapping[str, Command], execroot: Path) -> None:
    """Replaces the entries of the files in `commands`, and keeps all others."""
    workspace = database.parent

    def locate(path: str) -> Path:
        # Each build replants the execution root's links, so these paths go round it.
        roots = {"bazel-out": execroot, "external": execroot.parents[1]}
        return roots.get(path.partition("/")[0], workspace) / path

    entries: list[dict[str, Any]] = [
        {
            "directory": str(workspace),
            "file": str(locate(file)),
            "arguments": [*clang_arguments(command, locate), str(locate(file))],
        }
        for file, command in commands.items()
    ]
    replaced = {Path(entry["file"]) for entry in entries}
    if database.exists():
        old = json.loads(database.read_bytes())
        entries += [each for each in old if Path(each["directory"], each["file"]) not in replaced]
    draft = database.with_suffix(f".{os.getpid()}.tmp")
    draft.write_text(json.dumps(entries, indent=1) + "\n", encoding="utf-8")
    draft.replace(database)


def main() -> int:
    """Runs under `bazel run`, in a runfiles folder."""
    database = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], "compile_commands.json")
    commands = json.loads(Path(sys.argv[1]).read_bytes())
    execroot = next(each for each in Path.cwd().parents if each.name == "bazel-out").parent
    try:
        update(database, commands, execroot)
    except (ValueError, KeyError, TypeError) as error:
        print(
            f"error: {database} is no compilation database ({error!r}); remove it", file=sys.stderr
        )
        return 1
    print(f"{database}: {len(commands)} files added or updated")
    return 0


if __name__ == "__main__":
    sys.exit(main())
