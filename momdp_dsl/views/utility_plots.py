"""A policy for a utility as a figure: its returns per objective and, if it was learned, the learning curve."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.results.records import LearnedUtilityResult, UtilityResult
from momdp_dsl.results.text import headline
from momdp_dsl.views.ground_truth import GroundTruth
from momdp_dsl.views.style import BLUE, GREY, INK, ORANGE, add_legend, axis_label, dress, new_figure

PANELS_PER_ROW = 3
BINS = 30
# A learner's distribution has atoms of next to no probability far out. They must not stretch the axis.
UNSEEN_PROBABILITY = 1e-4


def utility_figure(result: UtilityResult, ground: GroundTruth) -> Figure:
    truth = ground.truth if isinstance(ground.truth, UtilityResult) else None
    count = len(result.objectives)
    columns = 2 if count == 4 else min(count, PANELS_PER_ROW)
    curves = int(isinstance(result, LearnedUtilityResult))
    rows = curves + math.ceil(count / columns)
    figure = new_figure(max(6.4, 2.8 * columns), 0.7 + 2.2 * rows, headline(result), ground.caveat)
    grid = figure.add_gridspec(rows, columns, hspace=0.08)
    if isinstance(result, LearnedUtilityResult):
        _draw_curve(figure.add_subplot(grid[0, :]), result, truth)
    for objective in range(count):
        axes = figure.add_subplot(grid[curves + objective // columns, objective % columns])
        _draw_returns(axes, result, truth, objective)
        dress(axes, axis_label(result, objective), "" if objective % columns else "probability")
    add_legend(figure)
    return figure


def _draw_curve(axes: Axes, result: LearnedUtilityResult, truth: UtilityResult | None) -> None:
    steps, recent, estimate = result.curve.T
    axes.plot(steps, recent, color=INK, linewidth=1, label="mean of recent episodes")
    if not np.isnan(estimate).all():
        axes.plot(steps, estimate, color=ORANGE, linewidth=1.2, label="learner's estimate")
    if result.utility is not None:
        axes.plot(result.steps, result.utility, "o", color=BLUE, ms=5, label="learned policy, true worth")
    if truth is not None and truth.utility is not None:
        axes.axhline(truth.utility, color=GREY, linewidth=1, linestyle=(0, (4, 3)), label="exact optimum", zorder=1.8)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    dress(axes, "steps", "expected utility\n(higher is better)")


def _draw_returns(axes: Axes, result: UtilityResult, truth: UtilityResult | None, objective: int) -> None:
    """Bars side by side, one group per return or, where there are many, per bin."""
    sampled = result.distribution is not None and result.distribution.episodes
    own = f"true returns, sampled in {sampled:,} episodes" if sampled else "true returns"
    candidates = [
        (truth and truth.distribution, "an optimal policy's returns", GREY),
        (result.distribution, own, BLUE),
        (
            result.estimated_distribution if isinstance(result, LearnedUtilityResult) else None,
            "believed returns",
            ORANGE,
        ),
    ]
    series = [(each, label, colour) for each, label, colour in candidates if each]
    visible = [_visible(each.returns[:, objective], each.probabilities) for each, _, _ in series]
    centres, gap = _bins(np.concatenate(visible))
    width = 0.8 * gap / len(series)
    for place, (each, label, colour) in enumerate(series):
        nearest = np.searchsorted((centres[1:] + centres[:-1]) / 2, each.returns[:, objective])
        heights = np.bincount(nearest, each.probabilities, len(centres))
        shift = (place - (len(series) - 1) / 2) * width
        axes.bar(centres + shift, heights, width, color=colour, linewidth=0, label=label)
    if result.mean is not None:
        axes.axvline(result.mean[objective], color=INK, linewidth=0.8, linestyle=":", label="true mean")
    if len(centres) == 1:
        axes.set(xlim=(centres[0] - 5 * gap, centres[0] + 5 * gap), xticks=centres)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=bool((centres % 1 == 0).all())))


def _visible(values: Floats, probabilities: Floats) -> Floats:
    """The values without the far ends that together have next to no probability."""
    order = np.argsort(values)
    first, last = np.searchsorted(probabilities[order].cumsum(), [UNSEEN_PROBABILITY, 1 - UNSEEN_PROBABILITY])
    return values[order[first : last + 1]]


def _bins(values: Floats) -> tuple[Floats, float]:
    """The centres of the groups of bars, and the room that each has."""
    span = float(np.ptp(values))
    if span <= 1e-9 * np.abs(values).max():
        return values[:1], 1.0
    distinct = values[np.unique(np.rint((values - values.min()) / span * 1e6), return_index=True)[1]]
    gap = float(np.diff(distinct).min())
    if gap >= span / (2 * BINS):
        return distinct, min(gap, span / 5)
    # A whole number of gaps to a bin, or returns on a lattice would fill some bins twice as often as others.
    width = gap * math.ceil(span / BINS / gap)
    return values.min() + (width - gap) / 2 + width * np.arange(int(span / width) + 1), width
