"""A front as a figure: a scatter for two objectives, one per pair for three or four, else parallel coordinates."""

from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.pareto.hulls import vertices
from momdp_dsl.pareto.workspace import RELATIVE_TOLERANCE
from momdp_dsl.results.records import ConvexResult, FrontResult, LearnedFrontResult, OptimumResult
from momdp_dsl.results.text import headline
from momdp_dsl.views.ground_truth import GroundTruth
from momdp_dsl.views.style import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE_GREY,
    SKY,
    SMALL,
    add_legend,
    axis_label,
    dress,
    new_figure,
)

MOST_OBJECTIVES_IN_PAIRS = 4
# Past this many, marks are stored as an image even in SVG and PDF, which keeps the files small and quick to open.
MOST_VECTOR_MARKS = 2_000
MOST_LINES = 2_000
MOST_STAIRS = 1_000


def front_figure(result: FrontResult, ground: GroundTruth, kind: str | None = None) -> Figure:
    count = len(result.objectives)
    if kind not in (None, "pairs", "parallel"):
        raise MomdpError(f"there is no kind of plot called {kind!r}; choose 'pairs' or 'parallel'")
    truth = ground.truth if isinstance(ground.truth, FrontResult) else None
    title = [headline(result), ground.caveat]
    if count == 1:
        figure = new_figure(5.2, 2.0, *title)
        _draw_line(figure.add_subplot(), result, truth)
    elif kind == "parallel" or (kind is None and count > MOST_OBJECTIVES_IN_PAIRS):
        if max(len(result.front), len(truth.front) if truth else 0) > MOST_LINES:
            title.append(f"At most {MOST_LINES:,} evenly spaced points of a front are drawn.")
        figure = new_figure(max(5.2, 1.15 * count), 3.9, *title)
        _draw_parallel(figure.add_subplot(), result, truth)
    elif count == 2:
        figure = new_figure(5.2, 4.0, *title)
        _draw_plane(figure.add_subplot(), result, truth)
    else:
        side = 1.2 + 2.1 * (count - 1)
        figure = new_figure(side + 0.3, side, *title)
        _draw_pairs(figure, result, truth)
    add_legend(figure)
    return figure


def hull_of(result: FrontResult) -> Floats:
    """For two objectives, the vertices of what lotteries over the policies reach, in order."""
    points = result.front * _signs(result)
    return result.front[vertices(points)[0]] if len(points) > 1 else result.front


def name_of(result: FrontResult) -> str:
    if isinstance(result, LearnedFrontResult):
        return "learned policies, true worth"
    if isinstance(result, OptimumResult):
        return "optimal policy" if result.optimal else "best policy found"
    kind = "convex front" if isinstance(result, ConvexResult) else "Pareto front"
    return f"{'exact' if result.exact else 'bounded'} {kind}"


def _signs(result: FrontResult) -> Floats:
    return np.where(np.array(result.senses) == "maximize", 1.0, -1.0)


def _draw_line(axes: Axes, result: FrontResult, truth: FrontResult | None) -> None:
    _draw_points(axes, result, truth, np.array([[1.0, 0.0]]))
    dress(axes, axis_label(result, 0))
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)


def _draw_plane(axes: Axes, result: FrontResult, truth: FrontResult | None) -> None:
    _draw_points(axes, result, truth, np.eye(2))
    hull = hull_of(result)
    if len(hull) > 1:
        axes.plot(*hull.T, color=INK, linewidth=0.7, linestyle=(0, (4, 3)), label="convex hull", zorder=2)
    _draw_bound(axes, truth or result)
    if isinstance(result, OptimumResult):
        _draw_ceiling(axes, result)
    dress(axes, axis_label(result, 0), axis_label(result, 1))


def _draw_pairs(figure: Figure, result: FrontResult, truth: FrontResult | None) -> None:
    count = len(result.objectives)
    grid = figure.add_gridspec(count - 1, count - 1)
    for across, up in combinations(range(count), 2):
        axes = figure.add_subplot(grid[up - 1, across])
        _draw_points(axes, result, truth, np.eye(count)[:, [across, up]])
        dress(axes, axis_label(result, across, "\n"), axis_label(result, up, "\n"))
        axes.locator_params(nbins=5)
        axes.label_outer()


def _draw_points(axes: Axes, result: FrontResult, truth: FrontResult | None, projection: Floats) -> None:
    """`projection` takes a point to the panel's two coordinates."""
    size = float(np.clip(24 / max(len(result.front), 1) ** 0.4, 1.3, 5))

    def mark(points: Floats, label: str, **style: Any) -> None:
        if len(points):
            many = len(points) > MOST_VECTOR_MARKS
            axes.plot(*(points @ projection).T, linestyle="", label=label, rasterized=many, **style)

    if truth is not None:
        ring = float(np.clip(48 / len(truth.front) ** 0.4, 2, 10))
        mark(truth.front, name_of(truth), marker="o", ms=ring, color=GREY, mfc="none", mew=0.8, zorder=2.5)
    mark(result.front, name_of(result), marker="o", ms=size, color=BLUE, mew=0, zorder=3)
    if isinstance(result, LearnedFrontResult):
        believed = np.vstack([result.estimates, result.other_estimates])
        mark(believed, "learner's estimates", marker="x", ms=1.4 * size, color=ORANGE, mew=0.7, zorder=2.8)
        if result.standard_error is not None and len(result.front):
            (across, up), (wide, tall) = (result.front @ projection).T, (2 * result.standard_error @ projection).T
            axes.errorbar(across, up, tall, wide, "none", ecolor=BLUE, elinewidth=0.8, label="2 standard errors")


def _draw_bound(axes: Axes, result: FrontResult) -> None:
    """Shade where a better return than the points' may still lie."""
    if result.epsilon is None or result.exact or isinstance(result, OptimumResult):
        return
    signs = _signs(result)
    if isinstance(result, ConvexResult):
        inner = outer = hull_of(result) * signs
    else:
        points = result.front * signs
        points = points[np.argsort(points[:, 0])]
        # Of a long front, fewer stairs are drawn. They are merged outward, so that the band only grows.
        points = _evenly(points, MOST_STAIRS)
        inner = _stairs(points, np.minimum)
        outer = _stairs(points, np.minimum if len(points) == len(result.front) else np.maximum)
    outer = outer + result.epsilon
    (left, _), (_, bottom) = inner[0], inner[-1]
    band = np.vstack([inner, [outer[-1, 0], bottom], outer[::-1], [left, outer[0, 1]]]) * signs
    axes.fill(*band.T, color=SKY, linewidth=0, label="within the bound", zorder=1)


def _draw_ceiling(axes: Axes, result: OptimumResult) -> None:
    """The line of the returns that score just the bound."""
    if result.epsilon is None:
        return
    signs = _signs(result)
    across, up = result.weights * signs
    through, slope = result.front[0] + result.epsilon * signs, -across / up if up else np.inf
    axes.axline(tuple(through), slope=slope, color=ORANGE, linewidth=0.8, label="no policy lies beyond", zorder=2)


def _stairs(points: Floats, corner: np.ufunc) -> Floats:
    stairs = np.repeat(points, 2, axis=0)[:-1]
    stairs[1::2] = corner(points[:-1], points[1:])
    return stairs


def _evenly(points: Floats, most: int) -> Floats:
    return points[np.linspace(0, len(points) - 1, min(most, len(points))).round().astype(int)]


def _draw_parallel(axes: Axes, result: FrontResult, truth: FrontResult | None) -> None:
    """Each axis is turned so that better is up."""
    count, signs = len(result.objectives), _signs(result)
    fronts = [(each, colour) for each, colour in ((truth, PALE_GREY), (result, BLUE)) if each and len(each.front)]
    points = np.vstack([each.front * signs for each, _ in fronts] or [np.zeros(count)])
    worst, best = points.min(axis=0), points.max(axis=0)
    varies = best - worst > RELATIVE_TOLERANCE * np.abs(points).max(axis=0)
    for each, colour in fronts:
        shown = _evenly(each.front, MOST_LINES) * signs
        heights = np.where(varies, (shown - worst) / np.where(varies, best - worst, 1), 0.5)
        lines = list(np.stack(np.broadcast_arrays(np.arange(count), heights), axis=-1))
        opacity = float(np.clip(4 / len(lines) ** 0.5, 0.08, 0.9))
        width = 2.4 if each is truth else 0.9
        axes.add_collection(LineCollection(lines, colors=colour, alpha=opacity, lw=width, label=name_of(each)))
    for objective in range(count):
        axes.plot([objective] * 2, [0, 1], color=INK, linewidth=0.8, marker="_")
        for value, height, side in ((worst[objective], -0.02, "top"), (best[objective], 1.02, "bottom")):
            axes.text(objective, height, f"{value * signs[objective] + 0:.4g}", ha="center", va=side, fontsize=SMALL)
    axes.set_xticks(range(count), [axis_label(result, objective, "\n") for objective in range(count)])
    axes.set_yticks([0, 1], ["worst", "best"])
    axes.set(xlim=(-0.3, count - 0.7), ylim=(-0.08, 1.08))
    axes.tick_params(length=0, labelsize=SMALL)
    axes.spines[:].set_visible(False)
