"""Solve or learn a spec, or learn on someone else's environment."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from typing import Any, Literal, overload

import gymnasium
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike

from momdp_dsl.algorithms import ALGORITHMS, FRONT_LEARNER, FRONT_SOLVER, LEARNERS, options_for
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.options import Options, UtilityOptions
from momdp_dsl.base.text import printable
from momdp_dsl.envs.registry import registered_env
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
from momdp_dsl.solving.checkpoints import NOBODY, Follower
from momdp_dsl.solving.fronts import learn_front, solve_front
from momdp_dsl.solving.optima import solve_question
from momdp_dsl.solving.outside import OutsideArena
from momdp_dsl.solving.utilities import learn_utility, solve_utility

FrontLearner = Literal["pq", "linear-q", "lexicographic-q"]
UtilityLearner = Literal["cdqn", "nsw-q", "eupg", "mocac"]
Source = SpecLike | gymnasium.Env | None
Weights = ArrayLike | Mapping[str, float]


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
    constants = constants or {}
    record = options_for(algo, options)
    if spec is not None and not isinstance(spec, gymnasium.Env | VectorEnv):
        compiled = CompiledSpec(as_spec(spec, constants))
        if weights is not None:
            return solve_question(algo, compiled, record, "weights", weights)
        return run_algorithm(algo, compiled, record)
    outside = env if spec is None else spec
    if outside is None:
        raise MomdpError("there is nothing to solve; give a spec, or --env with an environment's ID")
    if weights is not None:
        raise MomdpError(
            "--weights needs a model, and an environment gives only steps",
            "learn a front with --algo pq and --out, then run `momdp pick` with --weights",
        )
    if algo not in LEARNERS:
        raise MomdpError(
            f"{algo} needs a model, and an environment gives only steps", f"choose --algo {' or '.join(LEARNERS)}"
        )
    with _arena_of(outside, constants) as arena:
        if isinstance(record, UtilityOptions) and record.utility is None:
            example = f"min({', '.join(arena.program.objectives)})"
            raise MomdpError(f"{algo} needs a utility of the return", f'pass one, such as --utility "{example}"')
        return run_algorithm(algo, arena, record)


def run_algorithm(algo: str, source: Any, options: Options, follower: Follower = NOBODY) -> Result:
    """`source` is a CompiledSpec or, for a learner, an Arena. Only a learner has checkpoints to follow."""
    kind, function, *_ = ALGORITHMS[algo]
    if algo in LEARNERS:
        return (learn_front if kind is FRONT_LEARNER else learn_utility)(function, algo, source, options, follower)
    return (solve_front if kind is FRONT_SOLVER else solve_utility)(function, algo, source, options)


@contextmanager
def _arena_of(env: Any, constants: Mapping[str, Any]) -> Iterator[OutsideArena]:
    """Closes the environment only if it made it."""
    keywords = dict(constants)
    discount = keywords.pop("discount", 1.0)
    if keywords and not isinstance(env, str):
        raise MomdpError(printable(f"cannot set `{next(iter(keywords))}` on an environment object, only `discount`"))
    with closing(registered_env(env, keywords)) if isinstance(env, str) else nullcontext(env) as made:
        yield OutsideArena(made, discount)
