"""Solve or learn a spec, or learn on someone else's environment."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from typing import Any

import gymnasium
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.options import UtilityOptions
from momdp_dsl.envs.registry import registered_env
from momdp_dsl.language.diagnostics import printable
from momdp_dsl.model.compiled import SpecLike, Subject, as_spec
from momdp_dsl.solving.algorithms import ALGORITHMS, algorithm_named, options_for
from momdp_dsl.solving.fronts import learn_front
from momdp_dsl.solving.optima import solve_question
from momdp_dsl.solving.outside import OutsideArena
from momdp_dsl.solving.utilities import learn_utility

LEARNERS = [name for name, algorithm in ALGORITHMS.items() if algorithm.harness in (learn_front, learn_utility)]


def solve(
    spec: SpecLike | gymnasium.Env | None = None,
    algo: str = "exact",
    *,
    env: gymnasium.Env | str | None = None,
    constants: Mapping[str, Any] | None = None,
    weights: ArrayLike | Mapping[str, float] | None = None,
    **options: Any,
) -> Any:
    """Run an algorithm on a spec, a path or a bundled spec's name; or a learner on an environment, or its ID as `env`.

    The options are those of `momdp solve`, with `_` for `-`. `constants` (or `set`) overrides constants, `discount`
    and `horizon`; with an ID, it holds `discount` and the environment's keywords. The algorithm decides which kind of
    `Result` comes back. With `weights`, written as for `md.pick`, it is the one best policy for them.
    """
    if spec is not None and env is not None:
        raise MomdpError("give a spec or --env, not both")
    constants = {**(options.pop("set", None) or {}), **(constants or {})}
    algorithm, record = algorithm_named(algo), options_for(algo, options)
    if spec is not None and not isinstance(spec, gymnasium.Env | VectorEnv):
        subject = Subject(as_spec(spec, constants))
        if weights is not None:
            return solve_question(algo, subject, record, "weights", weights)
        return algorithm.harness(algorithm.function, algo, subject, record)
    outside = env if spec is None else spec
    if outside is None:
        raise MomdpError("there is nothing to solve; give a spec, or --env with an environment's ID")
    if weights is not None:
        raise MomdpError(
            "--weights needs a model, and an environment gives only steps\n"
            "fix: learn a front with --algo pq and --out, then run `momdp pick` with --weights"
        )
    if algo not in LEARNERS:
        raise MomdpError(
            f"{algo} needs a model, and an environment gives only steps\nfix: choose --algo {' or '.join(LEARNERS)}"
        )
    with _arena_of(outside, constants) as arena:
        if isinstance(record, UtilityOptions) and record.utility is None:
            example = f"min({', '.join(arena.program.objectives)})"
            raise MomdpError(f'{algo} needs a utility of the return\nfix: pass one, such as --utility "{example}"')
        return algorithm.harness(algorithm.function, algo, arena, record)


@contextmanager
def _arena_of(env: Any, constants: Mapping[str, Any]) -> Iterator[OutsideArena]:
    """Closes the environment only if it made it."""
    keywords = dict(constants)
    discount = keywords.pop("discount", 1.0)
    if keywords and not isinstance(env, str):
        raise MomdpError(printable(f"cannot set `{next(iter(keywords))}` on an environment object, only `discount`"))
    with closing(registered_env(env, keywords)) if isinstance(env, str) else nullcontext(env) as made:
        yield OutsideArena(made, discount)
