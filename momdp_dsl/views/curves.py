"""Pages of curves with confidence bands, a colour for each algorithm."""

import io
import math
from collections.abc import Sequence
from itertools import cycle, product
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, NullLocator

from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.views.style import BLUE, GREY, INK, ORANGE, SMALL, dress, literal, new_figure, saving

# Okabe and Ito's palette again, without its yellow.
_COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", INK)
_STYLES: list[dict[str, Any]] = [
    {"linestyle": line, "color": colour} for line, colour in product(("-", "--", "-."), _COLOURS)
]
_PANEL_WIDTH, _PANEL_HEIGHT, _LINE_HEIGHT = 3.0, 2.3, 0.2  # inches
_LEAST_WIDTH, _COLUMN_WIDTH = 7.5, 3.4
_MOST_MARKS = 30


class Series(NamedTuple):
    label: str
    across: Floats | None  # None for one value that holds all along the axis
    mean: Floats  # NaN where there is none
    low: Floats
    high: Floats


class Panel(NamedTuple):
    across: str
    up: str
    series: list[Series]  # the same algorithms in every panel of a page
    logarithmic: bool = False  # along the axis
    nears_zero: bool = False  # so small values must not vanish beside large ones
    mark: float | None = None  # the height of a dotted line
    ticks: list[str] | None = None  # names for 0, 1, ... along the axis


class Page(NamedTuple):
    title: list[str]
    panels: list[Panel]


def figure_of(page: Page) -> Figure:
    labels = [literal(series.label) for series in page.panels[0].series]
    columns = min(len(page.panels), 4 if len(page.panels) > 6 else 3 if len(page.panels) > 4 else 2)
    rows = math.ceil(len(page.panels) / columns)
    width = max(columns * _PANEL_WIDTH, _LEAST_WIDTH)
    legend_columns = _legend_columns(labels, width)
    head = 0.25 + _LINE_HEIGHT * len(page.title)
    foot = 0.6 + _LINE_HEIGHT * math.ceil(len(labels) / legend_columns)
    height = rows * _PANEL_HEIGHT + head + foot
    figure = new_figure(width, height, *page.title)
    figure.set_layout_engine("none")  # a fixed grid draws in a third of the time
    margins = {
        "left": 0.8 / width,
        "right": 1 - 0.2 / width,
        "bottom": foot / height,
        "top": 1 - head / height,
    }
    grid = figure.add_gridspec(rows, columns, wspace=0.36, hspace=0.32, **margins)
    for place, panel in enumerate(page.panels):
        draw_panel(figure.add_subplot(grid[divmod(place, columns)]), panel)
    _add_legend(figure, labels, "lower center", legend_columns)
    return figure


def figure_of_panel(panel: Panel) -> Figure:
    """As wide as a paper's column, and without a title, which is the caption's job."""
    labels = [literal(series.label) for series in panel.series]
    legend_columns = _legend_columns(labels, _COLUMN_WIDTH)
    figure = new_figure(_COLUMN_WIDTH, _PANEL_HEIGHT + _LINE_HEIGHT * math.ceil(len(labels) / legend_columns))
    draw_panel(figure.add_subplot(), panel)
    _add_legend(figure, labels, "outside lower center", legend_columns)
    return figure


def _legend_columns(labels: Sequence[str], width: float) -> int:
    return max(1, min(len(labels), int(width / (0.6 + 0.07 * max(map(len, labels))))))


def _add_legend(figure: Figure, labels: Sequence[str], place: Any, columns: int) -> None:
    handles = [Line2D([], [], **style) for style, _ in zip(cycle(_STYLES), labels)]
    figure.legend(handles, labels, loc=place, ncols=columns, frameon=False, fontsize=SMALL)


def draw_panel(axes: Axes, panel: Panel) -> None:
    for style, series in zip(cycle(_STYLES), panel.series):
        if series.across is not None:
            across, mean, low, high = np.array(series[1:])[:, np.argsort(series.across, kind="stable")]
            if panel.ticks is None and np.count_nonzero(~np.isnan(mean)) != 1:
                marker = "o" if len(across) <= _MOST_MARKS else ""
                axes.plot(across, mean, marker=marker, markersize=2.5, linewidth=1.2, **style)
                axes.fill_between(across, low, high, color=style["color"], alpha=0.15, linewidth=0)
            else:  # nothing lies between two names, and one point spans no band
                axes.errorbar(across, mean, [mean - low, high - mean], fmt="o", markersize=3, color=style["color"])
        elif not np.isnan(series.mean[0]):
            axes.axhline(series.mean[0], linewidth=1, **style)
    if panel.mark is not None:
        axes.axhline(panel.mark, color=GREY, linewidth=1, linestyle=":")
    means = np.concatenate([series.mean[series.mean > 0] for series in panel.series])
    if panel.nears_zero and len(means) and means.max() > 30 * means.min():
        axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(max(means.min(), means.max() / 1e4))), linscale=0.5)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.autoscale()
    if panel.ticks is not None:
        axes.set_xticks(range(len(panel.ticks)), [literal(tick[:20]) for tick in panel.ticks])
    elif panel.logarithmic and axes.dataLim.xmin > 0 and axes.dataLim.xmax > 10 * axes.dataLim.xmin:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter("{x:g}")
    else:
        axes.locator_params("x", nbins=4)
    if panel.ticks is None and axes.dataLim.xmax >= 1000:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    dress(axes, literal(panel.across), panel.up)


def as_pdf(figures: Sequence[Figure]) -> bytes:
    file = io.BytesIO()
    with saving(), PdfPages(file, metadata={"CreationDate": None}) as pages:
        for figure in figures or [new_figure(4, 1, "No run finished.")]:
            pages.savefig(figure)
    return file.getvalue()
