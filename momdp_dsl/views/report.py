"""A result as one page that needs no network. Users' text reaches the page only inside its packed data."""

import gzip
import json
from base64 import b64encode
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from plotly.offline import get_plotlyjs

from momdp_dsl.results.records import FrontResult, LearnedFrontResult, Result
from momdp_dsl.results.text import NO_ENDING, headline, notes
from momdp_dsl.views.front_plots import hull_of, name_of
from momdp_dsl.views.ground_truth import GroundTruth
from momdp_dsl.views.plots import figure_of
from momdp_dsl.views.report_policies import MOST_ROWS
from momdp_dsl.views.style import image_tag

SCRIPTS = ["report_chain.js", "report_charts.js", "report.js"]


def page(result: Result, ground: GroundTruth, policies: dict[str, Any]) -> str:
    """`policies` has the `chain` or the `details` of `report_policies`."""
    spec = result.spec
    overrides = spec.overrides if spec else {}
    data = {
        "headline": headline(result),
        "notes": [line for line in [*notes(result), ground.caveat] if line],
        "objectives": result.objectives,
        "senses": result.senses,
        "source": spec and spec.source,
        "settings": ", ".join(f"{name} = {json.dumps(value)}" for name, value in overrides.items()),
        "mostRows": MOST_ROWS,
        "front": _front(result, ground) if isinstance(result, FrontResult) and len(result.front) else None,
        **policies,
    }
    if isinstance(result, FrontResult) and not len(result.front):
        data["notes"].insert(0, NO_ENDING)
    packed = gzip.compress(json.dumps(data, default=lambda array: array.tolist()).encode(), 4, mtime=0)
    return Template(_asset("report.html")).substitute(
        title=escape(spec.name if spec else f"Learned by {result.algo}"),
        style=_asset("report.css"),
        picture="" if isinstance(result, FrontResult) else image_tag(figure_of(result, ground)),
        data=b64encode(packed).decode(),
        plotly=get_plotlyjs(),
        script="\n".join(map(_asset, SCRIPTS)),
    )


def _front(result: FrontResult, ground: GroundTruth) -> dict[str, Any]:
    """Sets of points have one row per objective."""
    truth = ground.truth if isinstance(ground.truth, FrontResult) else None
    errors = result.standard_error if isinstance(result, LearnedFrontResult) else None
    return {
        "name": name_of(result),
        "points": result.front.T,
        "errors": None if errors is None else errors.T,
        "hull": hull_of(result).T if len(result.objectives) == 2 else None,
        "truth": truth and {"name": name_of(truth), "points": truth.front.T},
    }


def _asset(name: str) -> str:
    return files("momdp_dsl.views").joinpath(name).read_text("utf-8")
