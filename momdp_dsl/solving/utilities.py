"""Run a solver or a learner of the expected utility of the return, and state its answer in the user's terms."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from momdp_dsl.base import progress
from momdp_dsl.compiler.program import Program
from momdp_dsl.compiler.utility import Utility, compile_utility
from momdp_dsl.envs.world import World
from momdp_dsl.evaluation.distributions import Unending
from momdp_dsl.learners.learner import Learner
from momdp_dsl.model.compiled import CompiledSpec, common_fields
from momdp_dsl.model.model import Model
from momdp_dsl.policies.policy import Policies
from momdp_dsl.results.distribution import Distribution
from momdp_dsl.results.learned_policy import LearnedPolicy
from momdp_dsl.results.records import LearnedUtilityResult, UtilityResult
from momdp_dsl.solvers.esr import SolvedUtility
from momdp_dsl.solving.checkpoints import NOBODY, Follower, run_learner
from momdp_dsl.solving.scoring import Arena, as_arena, learner_fields


def solve_utility(
    solver: Callable[[Model, Utility, Any], SolvedUtility], algo: str, compiled: CompiledSpec, options: Any
) -> UtilityResult:
    utility = compile_utility(compiled.program, options.utility)
    solved, timing = compiled.solved_by(solver, utility, options)
    return UtilityResult(
        **common_fields(algo, compiled, compiled.model, options, timing, None),
        **_utility_fields(compiled.program, utility, solved.distribution),
        policies=Policies.of_one(solved.policy),
        utility=solved.optimum,
        exact=True,
    )


def learn_utility(
    learner: Callable[[World, Utility, Any], Learner[LearnedPolicy]],
    algo: str,
    compiled: CompiledSpec | Arena,
    options: Any,
    follower: Follower = NOBODY,
) -> LearnedUtilityResult:
    utility, arena = compile_utility(compiled.program, options.utility), as_arena(compiled)
    real = not getattr(learner, "tabular", False)
    return run_learner(
        lambda: learner(arena.world(options.seed, real=real), utility, options),
        partial(_scored, algo, arena, utility, options),
        follower,
    )


def _scored(
    algo: str, arena: Arena, utility: Utility, options: Any, learned: LearnedPolicy, seconds: float
) -> LearnedUtilityResult:
    progress.report("scoring the policy")
    distribution = worth = error = None
    with suppress(Unending):
        distribution = arena.returns_of(learned.policy)
        worth, error = distribution.mean_of(utility(distribution.returns))
    return LearnedUtilityResult(
        **arena.fields(algo, options, seconds, learned.stopped),
        **learner_fields(learned, sampled=error is not None),
        **_utility_fields(arena.program, utility, distribution),
        policies=arena.for_users(Policies.of_one(learned.policy)),
        utility=None if worth is None else float(worth),
        standard_error=None if error is None else float(error),
        unending=int(distribution is None),
        method=learned.method,
        device=learned.device,
        estimates=learned.estimate,
        estimated_distribution=learned.distribution and learned.distribution.in_signs(arena.program.signs),
        curve=learned.curve,
    )


def _utility_fields(program: Program, utility: Utility, returns: Distribution | None) -> dict[str, Any]:
    distribution = returns and returns.in_signs(program.signs)
    return {
        "utility_name": str(utility.name),
        "distribution": distribution,
        "mean": distribution and distribution.mean_of(distribution.returns)[0],
    }
