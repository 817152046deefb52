"""Draws attention problems of public models from a seed, and times each beside the faster peer.

A grid shows the shapes that somebody thought of, and perhaps tuned. This shows the others.
"""

import argparse
import math
import random
import statistics
from dataclasses import dataclass

from contest import CUDNN, FA3, OURS, Shape, each_of, table, teraflops

# A batch has this many tokens, unless a pass over it would take more than about 10 ms.
TOKENS = 8192, 65536
MOST_OPERATIONS = 5e12


@dataclass(frozen=True)
class Model:
    name: str
    heads: int
    kv_heads: int
    head_dim: int
    causal: bool
    lengths: range | tuple[int, ...]
    value_dim: int = 0


def text(most: int, least: int = 128) -> range:
    return range(least, most + 1)


MODELS = [
    Model("GPT-2", 12, 12, 64, True, text(1024)),
    Model("Llama 3.2 1B", 32, 8, 64, True, text(16384)),
    Model("Llama 3.1 8B", 32, 8, 128, True, text(16384)),
    Model("Llama 3.1 70B", 64, 8, 128, True, text(16384)),
    Model("Qwen2.5 0.5B", 14, 2, 64, True, text(16384)),
    Model("Qwen2.5 7B", 28, 4, 128, True, text(16384)),
    Model("OLMo 2 7B", 32, 32, 128, True, text(4096)),
    Model("Phi-2", 32, 32, 80, True, text(2048)),
    Model("Phi-3 mini", 32, 32, 96, True, text(4096)),
    Model("Gemma 2 9B", 16, 8, 256, True, text(8192)),
    Model("Gemma 3 4B", 8, 4, 256, True, text(16384)),
    Model("DeepSeek-V2-Lite", 16, 16, 192, True, text(16384), 128),
    Model("DeepSeek-V3", 128, 128, 192, True, text(4096), 128),
    Model("MiniLM", 12, 12, 32, False, text(512, 64)),
    Model("BERT base", 12, 12, 64, False, text(512, 64)),
    Model("ModernBERT large", 16, 16, 64, False, text(8192)),
    Model("CLIP's text encoder", 12, 12, 64, True, (77,)),
    Model("Whisper's encoder", 20, 20, 64, False, (1500,)),
    Model("ViT-B/16", 12, 12, 64, False, (197, 577)),
    Model("ViT-L/14", 16, 16, 64, False, (257, 577, 1370)),
    Model("ViT-H/14", 16, 16, 80, False, (257, 730)),
    Model("SigLIP 400M", 16, 16, 72, False, (256, 729, 1024)),
    Model("DiT-XL/2", 16, 16, 72, False, (256, 1024)),
    Model("FLUX.1", 24, 24, 128, False, (1536, 4608)),
]


def log_uniform(rng: random.Random, least: int, most: int) -> float:
    return float(2 ** rng.uniform(math.log2(least), math.log2(most)))


def draw_length(rng: random.Random, lengths: range | tuple[int, ...]) -> int:
    """Half of the lengths of a text are powers of two, as people often choose them."""
    if not isinstance(lengths, range):
        return rng.choice(lengths)
    length = log_uniform(rng, lengths[0], lengths[-1])
    return int(2 ** round(math.log2(length)) if rng.random() < 0.5 else length)


def draw(rng: random.Random, backward: bool) -> tuple[Model, Shape]:
    model = rng.choice(MODELS)
    length = draw_length(rng, model.lengths)

    def shape(batch: int) -> Shape:
        heads = model.heads, model.kv_heads
        return Shape(batch, length, length, *heads, model.head_dim, model.causal, model.value_dim)

    most = MOST_OPERATIONS / shape(1).operations(backward)
    return model, shape(max(1, round(min(log_uniform(rng, *TOKENS) / length, most))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True, help="use a new one for each report")
    parser.add_argument("--cells", type=int, default=100, help="half forward, half backward (100)")
    options = parser.parse_args()
    rng, names = random.Random(options.seed), [OURS, FA3, CUDNN]
    title = f"Shapes of public models from the seed {options.seed}, TFLOP/s"
    results = table("drawn", title, "model", "pass", "batch", "length", *names, "ratio")
    cells = []
    for number in range(options.cells):
        backward = bool(number % 2)
        model, shape = draw(rng, backward)
        rates = teraflops(names, shape, backward)
        ratio = rates[OURS] / max(rate for name, rate in rates.items() if name != OURS)
        cell = model.name, "backward" if backward else "forward", shape.batch, shape.queries
        results.add(*cell, *each_of(rates, names), ratio)
        cells.append((ratio, cell))

    print("\nOur speed over the faster peer's, as a geometric mean")
    for passes in ["forward"], ["backward"], ["forward", "backward"]:
        if ratios := [ratio for ratio, cell in cells if cell[1] in passes]:
            print(f"  {' and '.join(passes)}: {statistics.geometric_mean(ratios):.3f}")
    print("The worst cells")
    for ratio, (name, which, batch, length) in sorted(cells)[:10]:
        print(f"  {ratio:.2f}  {name}, {which}, {batch} x {length}")


if __name__ == "__main__":
    main()
