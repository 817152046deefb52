"""Every timing of each finished problem, one JSON object a line, so that a run can resume."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from kernelgen.tune.tuner import files
from kernelgen.tune.tuner.contest import Outcome
from kernelgen.tune.tuner.space import Space
from kernelgen.tune.tuner.table import Values, values_text

_VERSION = 1


class Journal:
    def __init__(self, path: Path, space: Space, build: str, gpu: str) -> None:
        self._path = path
        self._points = {point.name: point for point in space.points}
        self._stamp = {"version": _VERSION, "build": build, "gpu": gpu}
        self._append("")  # If this cannot be written, the user should know before tuning.

    def _entries(self) -> Iterator[dict[str, Any]]:
        for line in self._path.read_bytes().splitlines() if self._path.exists() else []:
            try:
                entry = json.loads(line)
            except ValueError:  # Its writer was killed.
                continue
            if isinstance(entry, dict):
                yield entry

    def read(self) -> dict[str, Outcome]:
        """What this build of the tuner found on this GPU, by the text of each problem."""
        outcomes = {}
        with files.locked(self._path):
            entries = list(self._entries())
        for entry in entries:
            if self._stamp.items() <= entry.items():
                outcomes[entry["problem"]] = Outcome(
                    self._points[entry["winner"]],
                    {self._points[name]: times for name, times in entry["microseconds"].items()},
                    {self._points[name]: place for name, place in entry["dropped"].items()},
                )
        return outcomes

    def add(self, problem: Values, outcome: Outcome) -> None:
        assert outcome.winner
        entry = self._stamp | {
            "problem": values_text(problem),
            "winner": outcome.winner.name,
            "microseconds": {point.name: times for point, times in outcome.samples.items()},
            "dropped": {point.name: place for point, place in outcome.dropped.items()},
        }
        self._append(json.dumps(entry) + "\n")

    def forget(self, problems: Iterable[Values]) -> None:
        """Keeps only what another run may resume from: other GPUs' entries, and other problems'."""
        finished = [values_text(problem) for problem in problems]
        with files.locked(self._path):
            kept = [
                json.dumps(entry) + "\n"
                for entry in self._entries()
                if entry.get("gpu") != self._stamp["gpu"]
                or (self._stamp.items() <= entry.items() and entry["problem"] not in finished)
            ]
            if kept:
                files.replace(self._path, "".join(kept).encode())
            else:
                self._path.unlink(missing_ok=True)

    def _append(self, text: str) -> None:
        with files.locked(self._path), self._path.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            ending = b"" if file.read(1) in (b"", b"\n") else b"\n"
            file.write(ending + text.encode())
