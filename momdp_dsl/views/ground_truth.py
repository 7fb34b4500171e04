"""The ground truth to draw under a learner's result or a question's optimum, if it can be had in passing."""

from momdp_dsl.base import progress
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.model.compiled import short_cause
from momdp_dsl.results.records import FrontResult, Learned, OptimumResult, Result, UtilityResult
from momdp_dsl.results.text import bound_of, headline
from momdp_dsl.solving.solve import solve
from momdp_dsl.views.backdrop import Backdrop

SECONDS_FOR_THE_TRUTH = 5
# A solver's time limit does not cover building the model, so that is bounded by its size.
MOST_TRANSITIONS = 500_000


def backdrop_for(result: Result, truth: Result | bool) -> Backdrop:
    if isinstance(truth, Result):
        same_kind = isinstance(truth, FrontResult) == isinstance(result, FrontResult)
        if not same_kind or (truth.objectives, truth.senses) != (result.objectives, result.senses):
            raise MomdpError("`truth` must have the result's objectives, and be a front if and only if that is one")
        if isinstance(truth, Learned):
            raise MomdpError(f"`truth` must come from a solver, and {truth.algo} is a learner")
        return _with(truth)
    if not isinstance(truth, bool):
        raise MomdpError(f"`truth` is True, False or a solver's result, not {type(truth).__name__}")
    return _solved(result) if truth and isinstance(result, Learned | OptimumResult) else Backdrop()


def _solved(result: Result) -> Backdrop:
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


def _with(truth: Result) -> Backdrop:
    if isinstance(truth, OptimumResult):
        return Backdrop(truth, f"The ground truth is one point, not the front. {headline(truth)}.")
    if isinstance(truth, FrontResult) and not truth.exact:
        return Backdrop(truth, f"The ground truth is only bounded: {bound_of(truth)}.")
    return Backdrop(truth)


def _without(cause: str) -> Backdrop:
    return Backdrop(None, f"No ground truth is shown: {cause}.")
