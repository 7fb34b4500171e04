"""A diagram as a figure, drawn with matplotlib alone. Lengths are in printer's points."""

import textwrap
import warnings
from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from momdp_dsl.base.errors import LimitError
from momdp_dsl.base.text import printable
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.views.boxes import Arrow, Box, Kind
from momdp_dsl.views.layout import Layout, lay_out
from momdp_dsl.views.style import BLUE, GREY, INK, NORMAL, ORANGE, SMALL, Picture, literal

MOST_BOXES = 400
LINE_CHARACTERS = 36
LINE_HEIGHT = 1.25  # font sizes
MARGIN, LEAST_WIDTH, POINTS_PER_INCH = 10, 330, 72
BOX_PADDING, LABEL_PADDING, START_SIZE, LOOP_WIDTH = (12, 9), (5, 3), (8, 8), 16
_BOX_STYLES: dict[Kind, dict[str, Any]] = {
    "start": {"facecolor": INK, "edgecolor": INK},
    "state": {"facecolor": "#e8f3fa", "edgecolor": BLUE},
    "end": {"facecolor": "#eeeeee", "edgecolor": GREY},
    "cut": {"facecolor": "white", "edgecolor": ORANGE, "linestyle": "--"},
}


def diagram_figure(boxes: list[Box], arrows: list[Arrow], notes: list[str]) -> Picture:
    if len(boxes) > MOST_BOXES:
        raise LimitError(
            f"a picture holds up to {MOST_BOXES} boxes, and this one has {len(boxes):,}",
            "lower --max-states, or write a .dot file",
        )
    texts = [_wrapped(box.lines, LINE_CHARACTERS) for box in boxes]
    labels = [_wrapped(arrow.lines, 2 * LINE_CHARACTERS) for arrow in arrows]
    box_sizes = np.array([_size(lines, NORMAL) + BOX_PADDING if lines else START_SIZE for lines in texts])
    label_sizes = np.array([_size(lines, SMALL) + LABEL_PADDING if lines else (0, 0) for lines in labels])
    layout, turn = _most_compact(box_sizes, [arrow[:2] for arrow in arrows], label_sizes)
    centres = layout.centres @ turn
    low, high = _corners(layout)
    figure, axes = _canvas(low @ turn, high @ turn, notes)

    for box, lines, centre, size in zip(boxes, texts, centres, box_sizes, strict=False):
        style: dict[str, Any] = {"boxstyle": "round,pad=0,rounding_size=4", "linewidth": 0.9, "zorder": 2}
        axes.add_artist(FancyBboxPatch(centre - size / 2, size[0], size[1], **style, **_BOX_STYLES[box.kind]))
        _write(axes, centre, lines, fontsize=NORMAL)
    for route, curve, lines in zip(layout.routes, _curves(layout), labels, strict=True):
        path = Path(curve @ turn, [Path.MOVETO, *[Path.CURVE4] * (len(curve) - 1)])
        axes.add_artist(FancyArrowPatch(path=path, arrowstyle="-|>", mutation_scale=8, lw=0.7, color="#666", zorder=1))
        ground = {"facecolor": "white", "linewidth": 0, "pad": 1}
        _write(axes, centres[route[len(route) // 2]], lines, fontsize=SMALL, bbox=ground)
    return figure


def _wrapped(lines: list[str], width: int) -> list[str]:
    return [part for line in lines for part in textwrap.wrap(printable(line), width, max_lines=6) or [" "]]


def _size(lines: list[str], font_size: float) -> Floats:
    font = FontProperties(size=font_size)
    with warnings.catch_warnings(action="ignore"):  # of letters that the font lacks
        width = max(text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in lines)
    return np.array([width, len(lines) * font_size * LINE_HEIGHT])


def _write(axes: Axes, centre: Floats, lines: list[str], **style: Any) -> None:
    if lines:
        axes.text(centre[0], centre[1], literal("\n".join(lines)), ha="center", va="center", color=INK, **style)


def _most_compact(box_sizes: Floats, arrows: list[tuple[int, int]], label_sizes: Floats) -> tuple[Layout, Floats]:
    """Left to right or top to bottom, with the matrix that takes the layout's coordinates to the page's."""
    turns = np.eye(2), np.eye(2)[::-1]
    options = [(lay_out(box_sizes @ turn, arrows, label_sizes @ turn), turn) for turn in turns]
    return min(options, key=lambda option: np.ptp(_corners(option[0]), axis=0).max())


def _corners(layout: Layout) -> tuple[Floats, Floats]:
    return (layout.centres - layout.sizes / 2).min(axis=0), (layout.centres + layout.sizes / 2).max(axis=0)


def _canvas(low: Floats, high: Floats, notes: list[str]) -> tuple[Picture, Axes]:
    """Axes that count points from the top left, with the notes below the drawing."""
    width, middle = max(high[0] - low[0], LEAST_WIDTH), (low[0] + high[0]) / 2
    font_size = max(SMALL, width / 90)
    lines = _wrapped(notes, int(width / (0.56 * font_size)))
    note_height = _size(lines, font_size)[1] + 2 * MARGIN
    left, right = middle - width / 2 - MARGIN, middle + width / 2 + MARGIN
    top, bottom = low[1] - MARGIN, high[1] + note_height + MARGIN
    figure = Picture(((right - left) / POINTS_PER_INCH, (bottom - top) / POINTS_PER_INCH))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(bottom, top))
    axes.set_axis_off()
    _write(axes, np.array([middle, bottom - note_height / 2]), lines, fontsize=font_size)
    return figure, axes


def _curves(layout: Layout) -> list[Floats]:
    """Per arrow, the control points of cubic curves. It runs straight through layers, and bends only between them."""
    curves = []
    for route, (leaves, arrives) in zip(layout.routes, _ports(layout), strict=True):
        if route[0] == route[-1]:
            tip = layout.centres[route[1]] - (layout.sizes[route[1], 0] / 2, 0)
            reach = leaves[0] + (tip[0] - leaves[0]) * 4 / 3  # a cubic curve gets three quarters to its controls
            curves.append(np.array([leaves, (reach, tip[1] - LOOP_WIDTH), (reach, tip[1] + LOOP_WIDTH), arrives]))
            continue
        direction = np.sign(arrives[0] - leaves[0])
        lanes = [leaves[1], *layout.centres[route[1:-1], 1], arrives[1]]
        knots = [
            np.array([layout.centres[item, 0] + side * direction * layout.depths[item] / 2, lane])
            for item, lane in zip(route, lanes, strict=True)
            for side in (-1, 1)
        ]
        points = [leaves]
        for here, there in pairwise([leaves, *knots[1:-1], arrives]):
            if abs(there[0] - here[0]) > 1e-6:
                pull = np.array([(there[0] - here[0]) / 2, 0])
                points += [here + pull, there - pull, there]
        curves.append(np.array(points))
    return curves


def _ports(layout: Layout) -> Floats:
    """Per arrow, where it leaves and where it arrives. Arrows on one side of a box are spread along that side."""
    sides = defaultdict(list)
    for arrow, route in enumerate(layout.routes):
        for end, (box, neighbour) in enumerate([route[:2], route[:-3:-1]]):
            side = np.sign(layout.centres[neighbour, 0] - layout.centres[box, 0])
            sides[box, side].append((layout.centres[neighbour, 1], arrow, end))
    ports = np.zeros((len(layout.routes), 2, 2))
    for (box, side), ends in sides.items():
        for place, (_, arrow, end) in enumerate(sorted(ends)):
            share = 0.85 * ((place + 0.5) / len(ends) - 0.5)
            ports[arrow, end] = layout.centres[box] + layout.sizes[box] * (side / 2, share)
    return ports
