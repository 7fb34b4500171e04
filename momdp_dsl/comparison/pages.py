"""What the curves show: each case's scores along the runs, and each sweep's final scores along its constant."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from momdp_dsl.comparison.jobs import file_stem
from momdp_dsl.comparison.scores import Scores
from momdp_dsl.comparison.summaries import Estimate, ScoredRun, Tally, estimate
from momdp_dsl.comparison.text import SCALES, TITLES, against, heading, marked
from momdp_dsl.views.curves import Page, Panel, Series

MOST_PAGES = 40
MOST_POINTS = 200  # on a curve
_DISTANCES = ("additive_epsilon", "igd", "utility_loss", "regret", "gap")
_SCORE_NAMES = {title: name for name, title in TITLES.items()}


def pages_of(tallies: Sequence[Tally], swept: Sequence[str], target: float, *, logarithmic: bool) -> list[Page]:
    scored = [tally for tally in tallies if any(each.curve for each in tally.runs)]
    sweeps = (_sweep_page(line, name) for name in swept for line in _lines(scored, name))
    pages = list(islice(sweeps, MOST_PAGES))
    # Solvers alone have no curves, so they get a page of their own only if no sweep shows them.
    worth_a_page = [tally for tally in scored if not pages or any(each.run.seed is not None for each in tally.runs)]
    return pages + [_case_page(tally, target, logarithmic) for tally in worth_a_page[: MOST_PAGES - len(pages)]]


def panels_by_name(pages: Sequence[Page]) -> dict[str, Panel]:
    """Each under a name that suits a file, such as `inventory-hypervolume-by-steps`."""
    panels: dict[str, Panel] = {}
    for number, page in enumerate(pages, 1):
        for panel in page.panels:
            name = f"{file_stem(page.title[0])[:100]}-{_SCORE_NAMES[panel.up]}-by-{file_stem(panel.across)}"
            panels[f"{name}-{number}" if name in panels else name] = panel
    return panels


def _lines(tallies: Sequence[Tally], name: str) -> Iterator[list[Tally]]:
    """The groups of cases that differ in this constant alone."""
    lines: dict[str, list[Tally]] = {}
    for tally in tallies:
        lines.setdefault(heading(tally, without=name), []).append(tally)
    return (line for line in lines.values() if len(line) > 1)


def _sweep_page(line: list[Tally], name: str) -> Page:
    are_numbers = all(type(tally.case.problem.constants[name]) is float for tally in line)
    line = sorted(line, key=lambda tally: float(tally.constants[name])) if are_numbers else line
    ticks = None if are_numbers else [tally.constants[name] for tally in line]
    across = [float(tally.constants[name]) if are_numbers else place for place, tally in enumerate(line)]
    groups = [tally.by_label() for tally in line]
    logarithmic = 0 < 50 * across[0] < across[-1]
    panels = []
    for score in (*line[0].score_names, "seconds"):
        ceilings = [tally.yardstick.ceilings.get(score) for tally in line]
        finals = {
            marked(label, first): [_of_all([each.final.get(score) for each in runs[label]]) for runs in groups]
            for label, first in groups[0].items()
        }
        series = [_capped(_series(label, across, found, score), ceilings) for label, found in finals.items()]
        panels.append(Panel(name, TITLES[score], series, logarithmic, ticks=ticks))
    return Page([heading(line[0], without=name), "Final scores"], panels)


def _case_page(tally: Tally, target: float, logarithmic: bool) -> Page:
    groups = {marked(label, runs): [each for each in runs if each.curve] for label, runs in tally.by_label().items()}
    marks: Scores = {"gap": 100 * target} if tally.truth != "best found" else {}
    if len(best := tally.yardstick.best):
        marks |= {"expected_utility": best[0, 0], "hypervolume": tally.yardstick.best_hypervolume}
    panels = []
    for cost, score in (*(("steps", score) for score in tally.score_names), ("seconds", "gap")):
        ceiling = [tally.yardstick.ceilings.get(score)]
        series = [_capped(_curve(label, runs, cost, score), ceiling) for label, runs in groups.items()]
        panels.append(Panel(cost, TITLES[score], series, logarithmic, score in _DISTANCES, marks.get(score)))
    return Page([heading(tally), against(tally), "Dotted lines mark the best score and the target."], panels)


def _curve(label: str, runs: Sequence[ScoredRun], cost: str, score: str) -> Series:
    """A run has the score of its last checkpoint until its next, and for good once it has ended."""
    if not runs or not any(each.final[cost] for each in runs):
        return _series(label, None, [_of_all([each.final[score] for each in runs])], score)
    # Runs share their checkpoints' steps but not their seconds, so seconds are averaged at equal steps too.
    steps = np.unique([point["steps"] or 0 for each in runs for point in each.curve])
    steps = steps[steps > 0] if steps.any() else steps  # a logarithmic axis has no place for an untrained agent
    steps = steps[np.unique(np.linspace(0, len(steps) - 1, MOST_POINTS).round().astype(int))]
    latest = [np.searchsorted([point["steps"] or 0 for point in each.curve], steps, "right") - 1 for each in runs]
    points: list[list[Scores]] = [
        [each.curve[place] if place >= 0 else {} for each, place in zip(runs, places, strict=True)]
        for places in zip(*latest, strict=True)
    ]
    across = steps if cost == "steps" else [_of_all([point.get(cost) for point in at]).mean for at in points]
    return _series(label, across, [_of_all([point.get(score) for point in at]) for at in points], score)


def _capped(series: Series, ceilings: Sequence[float | None]) -> Series:
    """A band ends at the optimum, or at the mean where sampling has put that above it."""
    limit = np.maximum(np.array(ceilings, float), series.mean)
    return series._replace(high=np.where(series.high > limit, limit, series.high))


def _of_all(values: Sequence[float | None]) -> Estimate:
    """A mean over just the runs that have a value would flatter the algorithm."""
    return estimate([] if None in values else values)


def _series(
    label: str, across: Sequence[float | None] | np.ndarray | None, found: list[Estimate], score: str
) -> Series:
    _, mean, low, high = SCALES.get(score, 1) * np.array(found, float).T
    low = low if score == "expected_utility" else np.maximum(low, np.minimum(mean, 0))
    return Series(label, None if across is None else np.array(across, float), mean, low, high)
