"""The figure of any result."""

from matplotlib.figure import Figure

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.results.records import FrontResult, Result, UtilityResult
from momdp_dsl.views.front_plots import front_figure
from momdp_dsl.views.ground_truth import GroundTruth
from momdp_dsl.views.utility_plots import utility_figure


def figure_of(result: Result, ground: GroundTruth, kind: str | None = None) -> Figure:
    if isinstance(result, FrontResult):
        return front_figure(result, ground, kind)
    assert isinstance(result, UtilityResult)
    if kind is not None:
        raise MomdpError(f"`kind` chooses how a front is drawn, and a result of {result.algo} has none")
    return utility_figure(result, ground)
