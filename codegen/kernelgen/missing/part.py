"""One library's part of a kit, as a zip file. rules/private/compile/kit_part.bzl asks for it."""

import gzip
import io
import json
import posixpath
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from kernelgen.generate.user_generator import UserGenerator
from kernelgen.missing.rendering import RUNFILES, cuda_source
from kernelgen.model import Request, UserError
from kernelgen.toolchain.bundle import bundle_lines
from kernelgen.toolchain.scan import Scanner, files_at, files_in

DESCRIPTION = "description.json"

_KEEPS_A_FOLDER = ".keep"

Files = dict[str, bytes]

_scanner = Scanner()  # It remembers the headers that libraries have in common.


def _read(name: str, path: str) -> Files:
    return {name + each.removeprefix(path): Path(each).read_bytes() for each in files_at(path)}


def _sources(request: Request, kind: int, generator: UserGenerator | None) -> Iterator[str]:
    for unit in request["units"]:
        try:
            yield cuda_source(request, unit, {}, generator) if unit["kind"] == kind else ""
        except UserError:
            continue  # Only a call that needs this point has to hear of it.


def _for_nvrtc(
    request: Request, digests: Mapping[str, str], generator: UserGenerator | None
) -> tuple[dict[str, Any], Files]:
    templates = {p: Path(p).read_bytes() for p in request["render"]["template_paths"].values()}
    files = templates.copy()
    for name, path in request["generator_files"].items():
        files |= _read(f"{RUNFILES}/{name}", path)
    (home,) = {posixpath.dirname(unit["path"]) for unit in request["units"]}
    files[f"{home}/{_KEEPS_A_FOLDER}"] = b""
    own = set(files_in(request["headers"]))

    def with_headers(index: int, kind: Request) -> Request:
        texts = [each.encode() for each in _sources(request, index, generator)]
        # A new value may take a branch of the template that no listed one does.
        texts += templates.values() if request["open_axes"] else []
        with tempfile.NamedTemporaryFile() as together:
            Path(together.name).write_bytes(b"\n".join(texts))
            asked = {**request, **kind, "source": together.name}
            scanned = _scanner.for_nvrtc(asked, digests, home)
        search = []
        for line, value, content in bundle_lines(gzip.decompress(scanned.bundle)):
            if line == "option":
                search.append(value)
            elif line == "folder":
                files[f"{value}/{_KEEPS_A_FOLDER}"] = b""
            elif line == "path":
                files[value] = content
                texts += [content] if value in own else []
        return {
            "archs": kind["archs"],
            "options": kind["options"] + search,
            "tests_arch": any(b"__CUDA_ARCH" in each or b"NV_IF_" in each for each in texts),
        }

    kinds = [kind and with_headers(index, kind) for index, kind in enumerate(request["kinds"])]
    return {"kinds": kinds}, files


def _for_triton(request: Request) -> tuple[dict[str, Any], Files]:
    sources = json.loads(Path(request["sources"]).read_bytes())
    files: Files = {}
    for path in sources["files"].values():
        files |= _read(path, path)
    return {"sources": sources}, files


def kit_part(
    request: Request, digests: Mapping[str, str], generator: UserGenerator | None = None
) -> bytes:
    if request["compiler"] == "triton":
        found, files = _for_triton(request)
    else:
        found, files = _for_nvrtc(request, digests, generator)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DESCRIPTION), json.dumps({**request, **found}))
        for path in sorted(files):
            archive.writestr(zipfile.ZipInfo(f"files/{path}"), files[path])
    return buffer.getvalue()
