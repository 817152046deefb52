"""Writes a reproducible wheel from the JSON that wheel.bzl passes."""

import base64
import hashlib
import json
import sys
import zipfile
from pathlib import Path


def lines(*items: str) -> bytes:
    return "".join(f"{item}\n" for item in items).encode()


def record(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}"


def main() -> None:
    spec = json.loads(sys.argv[1])
    info = f"{spec['stem']}.dist-info"
    files = {name: Path(path).read_bytes() for name, path in spec["files"].items()}
    files[f"{info}/METADATA"] = lines("Metadata-Version: 2.4", *spec["metadata"])
    files[f"{info}/WHEEL"] = lines(
        "Wheel-Version: 1.0",
        "Generator: rules_kernelgen",
        "Root-Is-Purelib: false",
        f"Tag: {spec['tag']}",
    )
    files[f"{info}/RECORD"] = lines(*map(record, files, files.values()), f"{info}/RECORD,,")
    with zipfile.ZipFile(spec["output"], "w") as wheel:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main()
