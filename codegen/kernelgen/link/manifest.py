"""The manifest. docs/formats.md gives the format."""

import json

from kernelgen.model import Request, Target

MANIFEST_VERSION = 1


def manifest(request: Request) -> str:
    points = []
    for share in request["libraries"]:
        library = Target(**share["library"])
        points += [
            {
                "library": library.name,
                "id": library.id,
                "params": point["params"],
                "file": point["file"],
                "symbol": library.symbol(point["params"]),
                "archs": point["archs"],
            }
            for point in share["points"]
        ]
    return json.dumps({"version": MANIFEST_VERSION, "points": points}, indent=1) + "\n"
