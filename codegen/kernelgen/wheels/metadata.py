"""The files of a wheel's .dist-info folder."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from packaging.markers import Marker
from packaging.metadata import Metadata
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from kernelgen.model import Request, UserError

# Extensions use only its C ABI, which stays the same within a minor version.
_TVM_FFI = Requirement("apache-tvm-ffi>=0.1.11,<0.2")

_CONTENT_TYPES = {".md": "text/markdown", ".rst": "text/x-rst"}


def stem(request: Request) -> str:
    """The start of the wheel's name."""
    try:
        version = Version(request["version"])
    except InvalidVersion:
        raise UserError(f"version is {request['version']!r}; expected one such as 1.0") from None
    return f"{canonicalize_name(request['metadata']['distribution']).replace('-', '_')}-{version}"


def _requirement(text: str, extra: str | None = None) -> Requirement:
    try:
        requirement = Requirement(text)
    except InvalidRequirement as error:
        raise UserError(f"{text!r} is no requirement: {error}") from None
    if extra:
        own = f"({requirement.marker}) and " if requirement.marker else ""
        requirement.marker = Marker(f'{own}extra == "{extra}"')
    return requirement


def _fields(request: Request) -> Iterator[tuple[str, object]]:
    given = request["metadata"]
    yield "Metadata-Version", "2.4"
    yield "Name", given["distribution"]
    yield "Version", Version(request["version"])
    yield "Summary", given["summary"]
    yield "Author", given["author"]
    yield "Author-email", given["author_email"]
    yield "License-Expression", given["license"]
    yield from (("License-File", Path(path).name) for path in request["license_files"])
    yield from (("Project-URL", f"{title}, {url}") for title, url in given["project_urls"].items())
    yield from (("Classifier", each) for each in given["classifiers"])
    yield "Requires-Python", given["python_requires"]
    requirements = [_requirement(text) for text in given["requires"]]
    if all(canonicalize_name(each.name) != _TVM_FFI.name for each in requirements):
        requirements.append(_TVM_FFI)
    yield from (("Requires-Dist", each) for each in requirements)
    for extra, texts in given["extra_requires"].items():
        yield "Provides-Extra", canonicalize_name(extra)
        yield from (("Requires-Dist", _requirement(t, canonicalize_name(extra))) for t in texts)
    suffix = Path(request["description_file"] or "").suffix.lower()
    yield "Description-Content-Type", _CONTENT_TYPES.get(suffix, "text/plain")


def _description(request: Request) -> str:
    if not (path := request["description_file"]):
        given = request["metadata"]
        return f"{given['summary'] or given['distribution']}\n"
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 ({error}); save it as that") from None


def core_metadata(request: Request) -> str:
    lines = []
    for field, value in _fields(request):
        if re.search("[\r\n]", str(value)):
            raise UserError(f"{field} is {value!r}; expected one line")
        if value:
            lines.append(f"{field}: {value}\n")
    text = "".join(lines) + "\n" + _description(request)
    try:
        Metadata.from_email(text)
    except Exception as group:  # An ExceptionGroup, which Python 3.10 does not have.
        raise UserError("; ".join(map(str, getattr(group, "exceptions", [group])))) from None
    return text


def entry_points(groups: Mapping[str, Sequence[str]]) -> str:
    return "\n".join("\n".join([f"[{group}]", *lines, ""]) for group, lines in groups.items())
