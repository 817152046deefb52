"""Our generated files against upstream's. parity.bzl says which."""

import os

import pytest
from sources import by_name, tokens

OURS, THEIRS = (by_name(os.environ[side].split()) for side in ["OURS", "THEIRS"])


def test_the_names():
    assert sorted(OURS) == sorted(THEIRS)
    assert len(OURS) == int(os.environ["COUNT"])


@pytest.mark.parametrize("name", THEIRS)
def test_the_code(name):
    assert tokens(OURS[name]) == tokens(THEIRS[name])
