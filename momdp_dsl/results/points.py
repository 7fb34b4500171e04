"""Naming a result's policy, by a point's number or the odds of a lottery, and the spec in which it runs."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.compiler.program import Program
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.model.compiled import CompiledSpec, compiled_spec, program_of_objectives
from momdp_dsl.policies.lottery import Lottery
from momdp_dsl.policies.policy import Policy
from momdp_dsl.results.records import FrontResult, Result, UtilityResult
from momdp_dsl.results.text import NO_ENDING

Odds = dict[int, float]  # the probability of each point's policy

_SUM_TOLERANCE = 1e-5  # printed probabilities have seven digits


def points_of(result: Result) -> Floats:
    """The expected return of each policy, in the spec's own signs."""
    if isinstance(result, FrontResult) and len(result.front):
        return result.front
    if isinstance(result, UtilityResult) and result.mean is not None:
        return result.mean[None]
    raise MomdpError(NO_ENDING)


def mean_of(points: Floats, odds: Odds) -> Floats:
    """What rounding leaves of a cancellation is set to zero."""
    shares, drawn = np.array(list(odds.values())), points[list(odds)]
    mean = shares @ drawn
    return np.where(np.abs(mean) > len(odds) * np.finfo(float).eps * (shares @ np.abs(drawn)), mean, 0.0)


def odds_of(result: Result, point: Any) -> Odds:
    """From a number, a mapping or text such as `2:0.8,4:0.2`. None stands for the only policy."""
    count = len(points_of(result))
    choices = "point 0" if count == 1 else f"points 0 to {count - 1}"
    if point is None and count > 1:
        raise MomdpError(f"this result has {choices}", "name one with --point; `momdp pick` helps to choose")
    try:
        if isinstance(point, str):
            parts = [part.partition(":") for part in point.split(",")]
            pairs = [(int(index), float(share) if colon else 1.0) for index, colon, share in parts]
        else:
            given = point if isinstance(point, Mapping) else {0 if point is None else point: 1.0}
            pairs = [(operator.index(index), float(share)) for index, share in given.items()]
    except (TypeError, ValueError):
        raise MomdpError(f"--point takes a point's number, or a lottery such as 2:0.8,4:0.2, not {point!r}") from None
    odds: Odds = {}
    for index, share in pairs:
        if not 0 <= index < count:
            raise MomdpError(f"there is no point {index}: this result has {choices}")
        odds[index] = odds.get(index, 0) + share
    total = sum(odds.values())
    if not (abs(total - 1) <= _SUM_TOLERANCE and min(share for _, share in pairs) >= 0):
        raise MomdpError("a lottery's probabilities must not be negative, and must sum to 1, as in 2:0.8,4:0.2")
    return {index: share / total for index, share in odds.items() if share}


def policy_of(result: Result, odds: Odds, seed: int | None = None) -> Policy:
    policies = [result.policies[index] for index in odds]
    return policies[0] if len(odds) == 1 else Lottery(policies, list(odds.values()), seed)


def program_for_formulas(result: Result) -> Program:
    return (
        compiled_spec(result.spec).program if result.spec else program_of_objectives(result.objectives, result.senses)
    )


def spec_for_running(result: Result) -> CompiledSpec:
    if result.spec is None:
        raise MomdpError(
            "this result was learned in an environment, so no spec names its states or can step them",
            "run its policy in that environment, with policy.reset() and policy.act(observation)",
        )
    return compiled_spec(result.spec)
