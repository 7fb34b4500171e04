"""The ground truth to draw under a learner's result or a question's optimum, if it can be had in passing."""

from typing import NamedTuple

from momdp_dsl.base import progress
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.model.compiled import short_cause
from momdp_dsl.results.records import FrontResult, Learned, OptimumResult, Result, UtilityResult
from momdp_dsl.results.text import bound_of, headline
from momdp_dsl.solving.solve import solve

SECONDS_FOR_THE_TRUTH = 5
# A solver's time limit does not cover building the model, so that is bounded by its size.
MOST_TRANSITIONS = 500_000


class GroundTruth(NamedTuple):
    truth: Result | None = None  # a solver's result, of the same kind as the one drawn
    caveat: str = ""  # why the truth is absent, or only bounded


def ground_truth_for(result: Result, truth: Result | bool) -> GroundTruth:
    if isinstance(truth, Result):
        same_kind = isinstance(truth, FrontResult) == isinstance(result, FrontResult)
        if not same_kind or (truth.objectives, truth.senses) != (result.objectives, result.senses):
            raise MomdpError("`truth` must have the result's objectives, and be a front if and only if that is one")
        if isinstance(truth, Learned):
            raise MomdpError(f"`truth` must come from a solver, and {truth.algo} is a learner")
        return _with(truth)
    if not isinstance(truth, bool):
        raise MomdpError(f"`truth` is True, False or a solver's result, not {type(truth).__name__}")
    return _solved(result) if truth and isinstance(result, Learned | OptimumResult) else GroundTruth()


def _solved(result: Result) -> GroundTruth:
    if result.spec is None:
        return _without("the environment has no spec")
    if result.transitions is None or result.transitions > MOST_TRANSITIONS:
        return _without("the model is too large to solve in passing")
    progress.report("solving for the ground truth")
    algo, utility = (
        ("esr", vars(result.options).get("utility")) if isinstance(result, UtilityResult) else ("exact", None)
    )
    try:
        return _with(solve(result.spec, algo, utility=utility, time_limit=SECONDS_FOR_THE_TRUTH))
    except MomdpError as refusal:
        return _without(short_cause(str(refusal), result.spec))


def _with(truth: Result) -> GroundTruth:
    if isinstance(truth, OptimumResult):
        return GroundTruth(truth, f"The ground truth is one point, not the front. {headline(truth)}.")
    if isinstance(truth, FrontResult) and not truth.exact:
        return GroundTruth(truth, f"The ground truth is only bounded: {bound_of(truth)}.")
    return GroundTruth(truth)


def _without(cause: str) -> GroundTruth:
    return GroundTruth(None, f"No ground truth is shown: {cause}.")
