"""What the experiments share: their settings, and how runs become tables and pictures."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import momdp_dsl as md
from momdp_dsl.base.files import atomic_write
from momdp_dsl.comparison.summaries import estimate
from momdp_dsl.views.curves import Series
from momdp_dsl.views.style import encoded

Row = dict[str, Any]


@dataclass(frozen=True)
class Study:
    docs: Path
    runs: Path | None
    seeds: int
    scale: float

    def budget(self, full: int) -> int:
        return math.ceil(full * self.scale)

    def compare(self, name: str, spec: Any, algos: Iterable[dict[str, Any]], **options: Any) -> Any:
        found = md.compare(spec, algo=algos, seeds=self.seeds, out=self.runs and self.runs / name, **options)
        if found.failures:
            raise SystemExit("\n".join(found.failures))
        return found

    def save(self, name: str, figure: Any) -> None:
        with atomic_write(self.docs / "pictures" / f"{name}.png") as file:
            file.write(encoded(figure, "png", 110))


def curves_of(found: Any, label: str) -> list[list[Row]]:
    runs = [row["run"] for row in found.scores if row["label"] == label]
    return [[row for row in found.curves if row["run"] == run] for run in runs]


def mean_curve(label: str, curves: Sequence[Sequence[Row]], across: str, score: str) -> Series:
    """Each run has the score of its last checkpoint so far."""
    first, last = max(curve[0][across] for curve in curves), max(curve[-1][across] for curve in curves)
    places = np.unique(np.geomspace(max(first, 1), max(last, 1), 60).round())
    found = [
        estimate([[row[score] for row in curve if row[across] <= place][-1] for curve in curves]) for place in places
    ]
    return Series(label, places, *np.array(found, float).T[1:].clip(0))  # none of these scores can be negative


def settled_at(curve: Sequence[Row], across: str, gap: float = 0) -> float | None:
    """The first checkpoint from which every later one is within the gap."""
    settled = None
    for row in reversed(curve):
        if row["gap"] is None or row["gap"] > gap:
            break
        settled = row[across]
    return settled


def spread(values: Iterable[float | None], form: str = ",.0f") -> str:
    """The median and the range of those that have a value."""
    values = list(values)
    known = [value for value in values if value is not None]
    if not known:
        return "never"
    low, middle, high = (format(value, form) for value in (min(known), median(known), max(known)))
    text = middle if low == high else f"{middle} ({low} to {high})"
    return text if len(known) == len(values) else f"{text}, in {len(known)} of {len(values)}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, line))} |" for line in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])
