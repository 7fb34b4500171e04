"""The table of algorithms."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pydantic import ValidationError

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.options import Options
from momdp_dsl.language.diagnostics import nearest, printable
from momdp_dsl.learners import baselines, cdqn, pq
from momdp_dsl.results.records import Result
from momdp_dsl.solvers import convex, esr, exact
from momdp_dsl.solvers.fronts import FrontOptions
from momdp_dsl.solving.fronts import learn_front, solve_front
from momdp_dsl.solving.utilities import learn_utility, solve_utility


class Algorithm(NamedTuple):
    harness: Callable[..., Result]  # gives `function` what it may see, and turns its answer into a result
    function: Callable[..., Any]  # a solver, or a `Learner`'s class
    options: type[Options]
    summary: str


ALGORITHMS = {
    "exact": Algorithm(solve_front, exact.solve, FrontOptions, "the Pareto front, exact or to a proven bound"),
    "convex": Algorithm(solve_front, convex.solve, FrontOptions, "the convex front, with each vertex's weights"),
    "pq": Algorithm(learn_front, pq.PqLearner, pq.PqOptions, "the Pareto front, learned by PQ-learning"),
    "esr": Algorithm(solve_utility, esr.solve, esr.EsrOptions, "the best expected utility of the return"),
    "cdqn": Algorithm(learn_utility, cdqn.CdqnLearner, cdqn.CdqnOptions, "the same, learned by MO-CDQN"),
    "linear-q": Algorithm(learn_front, baselines.LinearLearner, baselines.SweepOptions, "a front, by swept weights"),
    "lexicographic-q": Algorithm(
        learn_front, baselines.LexicographicLearner, baselines.LexicographicOptions, "a front, by swept thresholds"
    ),
    "nsw-q": Algorithm(learn_utility, baselines.WelfareLearner, baselines.WelfareOptions, "a utility, by Q-vectors"),
    "eupg": Algorithm(learn_utility, baselines.EupgLearner, baselines.GradientOptions, "a utility, by policy gradient"),
    "mocac": Algorithm(learn_utility, baselines.MocacLearner, baselines.MocacOptions, "a utility, by actor-critic"),
}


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
            otherwise = f"its options are {', '.join(record.model_fields)}. "
            otherwise += f"To override a constant, discount or horizon, use --set or pass constants={{{key!r}: ...}}"
            fix = f"it belongs to {' and '.join(takers)}" if takers else nearest(key, record.model_fields, otherwise)
            raise MomdpError(f"{name} has no option `{key}`; {fix}")
    try:
        return record(**given)
    except ValidationError as invalid:
        problem = invalid.errors()[0]
        place = f"option `{problem['loc'][0]}` is {problem['input']!r}" if problem["loc"] else "the options do not fit"
        raise MomdpError(f"{place}: {problem['msg'].removeprefix('Value error, ')}") from None
