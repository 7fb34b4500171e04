"""What every picture shares: colours, labels, and how a figure is made and written.

Figures are built without pyplot, so they touch no global state and need no display.
"""

import io
import math
import textwrap
import warnings
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from momdp_dsl.base.text import printable
from momdp_dsl.results.records import Result

# From Okabe and Ito's palette, which readers with colour blindness can tell apart.
BLUE, ORANGE = "#0072b2", "#d55e00"
SKY, PALE_GREY, GREY, INK = "#bfe0f5", "#c4c4c4", "#858585", "#222222"
SMALL, NORMAL = 8, 9.5  # font sizes
DPI, MAX_PIXELS = 200, 8_000
TITLE_CHARACTERS_PER_INCH = 13
# TrueType fonts are what publishers ask for. With a fixed salt and no date, the same figure gives the same bytes.
_SAVING: dict[Any, Any] = {"pdf.fonttype": 42, "svg.hashsalt": "momdp"}
_NO_DATE: dict[str, dict[str, None]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


class Picture(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        return encoded(self, "png", DPI // 2)


def literal(text: str) -> str:
    """The text as matplotlib must get it, so that `$` starts no formula."""
    return "\n".join(map(printable, text.split("\n"))).replace("$", r"\$")


def new_figure(width: float, height: float, *title: str) -> Figure:
    figure = Picture((width, height), layout="constrained")
    lines = [_balanced(line.replace("`", '"'), width * TITLE_CHARACTERS_PER_INCH) for line in title if line]
    figure.suptitle(literal("\n".join(lines)), fontsize=NORMAL)
    return figure


def _balanced(text: str, width: float) -> str:
    """Wrapped into lines of about equal length, leaving room for a word."""
    count = math.ceil(len(text) / width)
    return textwrap.fill(text, int(min(width, len(text) / count + 8)))


def axis_label(result: Result, objective: int, gap: str = " ") -> str:
    better = "higher" if result.senses[objective] == "maximize" else "lower"
    return literal(f"{result.objectives[objective]}{gap}({better} is better)")


def dress(axes: Axes, across: str = "", up: str = "") -> None:
    axes.set_xlabel(across, fontsize=NORMAL)
    axes.set_ylabel(up, fontsize=NORMAL)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=SMALL)
    axes.grid(color="#ececec", linewidth=0.6)
    axes.set_axisbelow(True)


def add_legend(figure: Figure) -> None:
    """One legend below all panels, where it can hide no point."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    if len(entries) > 1:
        columns = 3 if len(entries) != 4 else 2
        handles, labels = list(entries.values()), list(entries)
        legend = figure.legend(
            handles, labels, loc="outside lower center", ncols=columns, frameon=False, fontsize=SMALL
        )
        for line in legend.get_lines():  # a long front's marks are too small to recognise alone
            line.set_markersize(max(line.get_markersize(), 4))


@contextmanager
def saving() -> Iterator[None]:
    with matplotlib.rc_context(_SAVING), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # one warning a letter; the picture shows the gap
        yield


def encoded(figure: Figure, kind: str, dpi: float = DPI) -> bytes:
    """The bytes of a "png", "svg" or "pdf" file."""
    file = io.BytesIO()
    with saving():
        dpi = min(dpi, MAX_PIXELS / max(figure.get_size_inches()))
        figure.savefig(file, format=kind, dpi=dpi, metadata=_NO_DATE[kind])
    return file.getvalue()


def image_tag(figure: Figure) -> str:
    """HTML that holds the picture itself."""
    source = f"data:image/png;base64,{b64encode(encoded(figure, 'png')).decode()}"
    width = round(figure.get_figwidth() * 100)
    return f'<img alt="A plot of the result" width="{width}" style="max-width:100%" src="{source}">'
