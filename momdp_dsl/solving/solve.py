"""Solve or learn a spec, or learn on someone else's environment."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from typing import Any, Literal, overload

import gymnasium
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike

from momdp_dsl.algorithms import ALGORITHMS, LEARNERS, Kind, options_for
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.options import UtilityOptions
from momdp_dsl.base.text import printable
from momdp_dsl.envs.registry import registered_env
from momdp_dsl.evaluation.outside import OutsideEnv
from momdp_dsl.model.compiled import CompiledSpec, SpecLike, as_spec
from momdp_dsl.results.records import (
    ConvexResult,
    FrontResult,
    LearnedFrontResult,
    LearnedUtilityResult,
    OptimumResult,
    Result,
    UtilityResult,
)
from momdp_dsl.solving.fronts import learn_front, solve_front
from momdp_dsl.solving.optima import solve_question
from momdp_dsl.solving.runs import Run
from momdp_dsl.solving.utilities import learn_utility, solve_utility

FrontLearner = Literal["pq", "linear-q", "lexicographic-q"]
UtilityLearner = Literal["cdqn", "nsw-q", "eupg", "mocac"]
Source = SpecLike | gymnasium.Env | None
Weights = ArrayLike | Mapping[str, float]

# Each gives an algorithm what it may see, and makes a result of its answer.
_HARNESSES: dict[Kind, Callable[[Any, Run], Result]] = {
    Kind.FRONT_SOLVER: solve_front,
    Kind.UTILITY_SOLVER: solve_utility,
    Kind.FRONT_LEARNER: learn_front,
    Kind.UTILITY_LEARNER: learn_utility,
}


@overload
def solve(spec: Source, algo: str = ..., *, weights: Weights, **options: Any) -> OptimumResult: ...
@overload
def solve(spec: Source, algo: Literal["exact"] = ..., **options: Any) -> FrontResult: ...
@overload
def solve(spec: Source, algo: Literal["convex"], **options: Any) -> ConvexResult: ...
@overload
def solve(spec: Source, algo: Literal["esr"], **options: Any) -> UtilityResult: ...
@overload
def solve(spec: Source = ..., algo: FrontLearner = ..., **options: Any) -> LearnedFrontResult: ...
@overload
def solve(spec: Source = ..., algo: UtilityLearner = ..., **options: Any) -> LearnedUtilityResult: ...
@overload
def solve(spec: Source = ..., algo: str = ..., **options: Any) -> Result: ...
def solve(
    spec: Source = None,
    algo: str = "exact",
    *,
    env: gymnasium.Env | str | None = None,
    constants: Mapping[str, Any] | None = None,
    weights: Weights | None = None,
    **options: Any,
) -> Result:
    """Run an algorithm on a spec, a path or a bundled spec's name; or a learner on an environment, or its ID as `env`.

    The options are those of `momdp solve`, with `_` for `-`. `constants` overrides constants, `discount`
    and `horizon`; with an ID, it holds `discount` and the environment's keywords. The algorithm decides which kind of
    `Result` comes back. With `weights`, written as for `md.pick`, it is the one best policy for them.
    """
    if spec is not None and env is not None:
        raise MomdpError("give a spec or --env, not both")
    record = options_for(algo, options)
    if spec is not None and not isinstance(spec, gymnasium.Env | VectorEnv):
        run = Run(algo, CompiledSpec(as_spec(spec, constants)), record)  # a new one, as its seconds include the build
        return result_of(run) if weights is None else solve_question(run, "weights", weights)
    outside = env if spec is None else spec
    if outside is None:
        raise MomdpError("there is nothing to solve", "give a spec, or --env with an environment's ID")
    if weights is not None:
        raise MomdpError(
            "--weights needs a model, and an environment gives only steps",
            "learn a front with --algo pq, and pick from it with --weights",
        )
    if algo not in LEARNERS:
        raise needs_model(algo)
    with _opened(outside, constants or {}) as source:
        if isinstance(record, UtilityOptions) and record.utility is None:
            example = f"min({', '.join(source.program.objectives)})"
            raise MomdpError(f"{algo} needs a utility of the return", f'pass one, such as --utility "{example}"')
        return result_of(Run(algo, source, record))


def needs_model(solver: str) -> MomdpError:
    cause = f"{solver} needs a model, and an environment gives only steps"
    return MomdpError(cause, f"give --algo one of: {', '.join(LEARNERS)}")


def result_of(run: Run) -> Result:
    algorithm = ALGORITHMS[run.algo]
    return _HARNESSES[algorithm.kind](algorithm.function, run)


@contextmanager
def _opened(env: Any, constants: Mapping[str, Any]) -> Iterator[OutsideEnv]:
    """Closes the environment only if it made it."""
    keywords = dict(constants)
    discount = keywords.pop("discount", 1.0)
    if keywords and not isinstance(env, str):
        raise MomdpError(printable(f"cannot set `{next(iter(keywords))}` on an environment object, only `discount`"))
    with closing(registered_env(env, keywords)) if isinstance(env, str) else nullcontext(env) as made:
        yield OutsideEnv(made, discount)
