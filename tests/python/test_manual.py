"""Each Python example of the manual runs as it is written, and checks its own result."""

import os
import re
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# A block with a title is a file of a guide, which the tests in tests/e2e build.
EXAMPLES = [
    pytest.param(code, id=f"{page.name}-{index}")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for index, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S))
]

# The first three are the wheels that the README and the guides build.
OPTIONAL = "acme", "gated", "rowscale", "jax", "transformers"


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_has_a_check(code):
    assert re.search(r"^ *(assert |torch.testing.assert_close)", code, re.M)


@pytest.mark.parametrize("code", EXAMPLES)
def test_example(gpu, code):
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    for module in OPTIONAL:
        if re.search(rf"^(import|from) {module}\b", code, re.M):
            pytest.importorskip(module)
    exec(code, {})
    for alias in [name for name in sys.modules if name.partition(".")[0] == "flash_attn"]:
        del sys.modules[alias]
