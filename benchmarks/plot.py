"""Draws the pictures of the two benchmark pages from the files in results/."""

import csv
from pathlib import Path

import matplotlib.pyplot as plt
from results import FOLDER

DOCS = Path(__file__).resolve().parents[1] / "docs"


def rows(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader((FOLDER / f"{name}.csv").read_text().splitlines()[1:]))


def kernels() -> None:
    figure, axes = plt.subplots(figsize=(8, 3.6), layout="constrained")
    for which, marker in ("forward", "o"), ("backward", "^"):
        cells = [row for row in rows("drawn") if row["pass"] == which]
        lengths, ratios = ([float(row[name]) for row in cells] for name in ("length", "ratio"))
        axes.scatter(lengths, ratios, marker=marker, label=which, alpha=0.8)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlabel="Tokens in a sequence", ylabel="Our speed over the faster peer's")
    axes.legend()
    figure.savefig(DOCS / "kernel-benchmarks.png")


def builds() -> None:
    cases = [row for row in reversed(rows("build")) if float(row["Ninja"]) > 1]
    figure, axes = plt.subplots(figsize=(10, 4.6), layout="constrained")
    for name, shift in ("rules_kernelgen", 0.2), ("Ninja", -0.2):
        places = [index + shift for index in range(len(cases))]
        bars = axes.barh(places, [float(row[name]) for row in cases], 0.4, label=name)
        axes.bar_label(bars, fmt="%.0f", padding=2)
    axes.set_yticks(range(len(cases)), [row["case"].replace("`", "") for row in cases])
    axes.set_xlabel("Seconds")
    axes.margins(x=0.1)
    axes.legend()
    figure.savefig(DOCS / "build-benchmarks.png")


if __name__ == "__main__":
    kernels()
    builds()
