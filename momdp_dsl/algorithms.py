"""The table of algorithms."""

from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

from pydantic import ValidationError

from momdp_dsl.base.errors import MomdpError, flag
from momdp_dsl.base.options import Options
from momdp_dsl.base.text import nearest, printable
from momdp_dsl.learners import baselines, cdqn, pq
from momdp_dsl.solvers import convex, esr, exact
from momdp_dsl.solvers.fronts import FrontOptions


class Kind(Enum):
    """What an algorithm sees, a model or steps, and what it answers with."""

    FRONT_SOLVER = auto()
    UTILITY_SOLVER = auto()
    FRONT_LEARNER = auto()
    UTILITY_LEARNER = auto()


FRONT_SOLVER, UTILITY_SOLVER, FRONT_LEARNER, UTILITY_LEARNER = Kind


class Algorithm(NamedTuple):
    kind: Kind
    function: Callable[..., Any]  # a solver, or a `Learner`'s class
    options: type[Options]
    summary: str


ALGORITHMS = {
    "exact": Algorithm(FRONT_SOLVER, exact.solve, FrontOptions, "the Pareto front, exact or to a proven bound"),
    "convex": Algorithm(FRONT_SOLVER, convex.solve, FrontOptions, "the convex front, with each vertex's weights"),
    "pq": Algorithm(FRONT_LEARNER, pq.PqLearner, pq.PqOptions, "the Pareto front, learned by PQ-learning"),
    "esr": Algorithm(UTILITY_SOLVER, esr.solve, esr.EsrOptions, "the best expected utility of the return"),
    "cdqn": Algorithm(UTILITY_LEARNER, cdqn.CdqnLearner, cdqn.CdqnOptions, "the same, learned by MO-CDQN"),
    "linear-q": Algorithm(FRONT_LEARNER, baselines.LinearLearner, baselines.SweepOptions, "a front, by swept weights"),
    "lexicographic-q": Algorithm(
        FRONT_LEARNER, baselines.LexicographicLearner, baselines.LexicographicOptions, "a front, by swept thresholds"
    ),
    "nsw-q": Algorithm(UTILITY_LEARNER, baselines.WelfareLearner, baselines.WelfareOptions, "a utility, by Q-vectors"),
    "eupg": Algorithm(UTILITY_LEARNER, baselines.EupgLearner, baselines.GradientOptions, "a utility, by its gradient"),
    "mocac": Algorithm(UTILITY_LEARNER, baselines.MocacLearner, baselines.MocacOptions, "a utility, by actor-critic"),
}
LEARNERS = [name for name, algorithm in ALGORITHMS.items() if algorithm.kind in (FRONT_LEARNER, UTILITY_LEARNER)]


def algorithm_named(name: str) -> Algorithm:
    if name not in ALGORITHMS:
        raise MomdpError(printable(f"there is no algorithm `{name}`; choose one of {', '.join(ALGORITHMS)}"))
    return ALGORITHMS[name]


def options_for(name: str, given: Mapping[str, Any]) -> Options:
    """Options that are None are left at their defaults. Any algorithm takes a seed, though solvers need none."""
    record = algorithm_named(name).options
    given = {key: value for key, value in given.items() if value is not None}
    if "seed" not in record.model_fields:
        given.pop("seed", None)
    for key in given:
        if key not in record.model_fields:
            takers = [other for other, algorithm in ALGORITHMS.items() if key in algorithm.options.model_fields]
            otherwise = f"its options are {', '.join(map(flag, record.model_fields))}. "
            otherwise += f"To override a constant, discount or horizon, use --set {key}=VALUE"
            fix = f"it belongs to {', '.join(takers)}" if takers else nearest(key, record.model_fields, otherwise)
            raise MomdpError(f"{name} has no option {flag(key)}", fix)
    try:
        return record(**given)
    except ValidationError as invalid:
        problem = invalid.errors()[0]
        place = "the options do not fit"
        if problem["loc"]:
            place = f"option {flag(str(problem['loc'][0]))} is {problem['input']!r}"
        raise MomdpError(f"{place}: {problem['msg'].removeprefix('Value error, ')}") from None
