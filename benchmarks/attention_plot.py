"""Draws the standard grid of attention.py."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib import pyplot  # type: ignore[import-not-found, unused-ignore]

COLOURS = "#0b5fa5", "#d9822b", "#505050", "#8fbfe3", "#b0b0b0"


def plot_grid(
    path: Path,
    card: str,
    passes: Sequence[str],
    rates: Mapping[tuple[int, int], Sequence[Mapping[str, float]]],
) -> None:
    """`rates[head_dim, length][pass][name]` is in TFLOP/s. `path` ends in .png or .svg."""
    figure, panels = pyplot.subplots(2, 2, figsize=(12, 7), sharey=True, layout="constrained")
    labels = [f"{head_dim}\n{length // 1024}k" for head_dim, length in rates]
    names = list(next(iter(rates.values()))[0])
    width = 1 / (len(names) + 1)
    for column, (panel, title) in enumerate(zip(panels.flat, passes, strict=True)):
        for index, name in enumerate(names):
            places = [x + width * (index - (len(names) - 1) / 2) for x in range(len(rates))]
            heights = [row[column][name] for row in rates.values()]
            panel.bar(places, heights, width, label=name, color=COLOURS[index])
        panel.set_xticks(range(len(rates)), labels)
        panel.set(title=title, axisbelow=True)
        panel.grid(axis="y", color="#e0e0e0")
    figure.legend(names, loc="outside upper center", ncols=len(names), title=f"bfloat16, {card}")
    figure.supxlabel("head_dim and sequence length")
    figure.supylabel("TFLOP/s")
    figure.savefig(path, dpi=90)
