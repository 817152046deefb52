import runpy
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "python" / "examples" / "train_transformer.py"


@pytest.mark.slow
def test_transformer_trains_as_with_torch_attention(device):
    example = runpy.run_path(str(EXAMPLE))
    steps = 30 if device == "cuda" else 3
    ours = example["train"](example["flash_attention"], steps, device)
    theirs = example["train"](example["torch_attention"], steps, device)
    assert ours == pytest.approx(theirs, abs=example["TOLERANCE"])
    assert ours[-1] < ours[0]
