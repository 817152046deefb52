"""Our 72 files against the sdist's 12, and the objects that they make."""

import itertools
import json
import os
import re
from pathlib import Path

from sources import by_name, tokens

PACKAGE = Path("flashinfer_sm90")
OURS = by_name((PACKAGE / "kernels.srcs").iterdir())

# The sdist has only posenc 0 without the reduction, which it spells as 0.
THEIRS = {
    name.replace("posenc_0_fp16qkred_0", f"posenc_{posenc}_fp16qkred_{reduction}"): path
    for name, path in by_name(os.environ["THEIRS"].split()).items()
    for posenc, reduction in itertools.product(range(3), ["false", "true"])
}


def test_the_names():
    assert sorted(OURS) == sorted(THEIRS)
    assert len(OURS) == 72


def test_the_code():
    for name, path in THEIRS.items():
        assert tokens(OURS[name]) == tokens(path), name


def test_each_file_has_eight_instantiations():
    for name, path in OURS.items():
        assert len(set(re.findall(r"^template [^;]*;", path.read_text(), re.M))) == 8, name


def test_twelve_objects_are_compiled():
    assert len((PACKAGE / "compiles.txt").read_text().split()) == 12


def test_a_file_name_selects_its_point():
    points = json.loads((PACKAGE / "sample.manifest.json").read_text())["points"]
    assert [point["params"] for point in points] == [
        {"dtype": "f16", "fp16qkred": True, "head_dim": 128, "mask": 1, "posenc": 2}
    ]
