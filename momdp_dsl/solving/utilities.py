"""Run a solver or a learner of the expected utility of the return, and state its answer in the user's terms."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from momdp_dsl.base import progress
from momdp_dsl.compiler.program import Program
from momdp_dsl.compiler.utility import Utility, compile_utility
from momdp_dsl.envs.world import World
from momdp_dsl.evaluation.expected import Unending
from momdp_dsl.evaluation.scoring import Scoring
from momdp_dsl.learners.learner import Learner
from momdp_dsl.model.model import Model
from momdp_dsl.policies.policy import Policies
from momdp_dsl.results.distribution import Distribution
from momdp_dsl.results.learned import LearnedPolicy
from momdp_dsl.results.records import LearnedUtilityResult, UtilityResult
from momdp_dsl.solvers.esr import SolvedUtility
from momdp_dsl.solving import doubts
from momdp_dsl.solving.runs import Run


def solve_utility(solver: Callable[[Model, Utility, Any], SolvedUtility], run: Run) -> UtilityResult:
    utility = compile_utility(run.source.program, run.options.utility)
    solved, fields = run.solved_by(solver, utility)
    return UtilityResult(
        **fields,
        **_utility_fields(run.source.program, utility, solved.distribution),
        policies=Policies.of_one(solved.policy),
        utility=solved.optimum,
        exact=True,
    )


def learn_utility(learner: Callable[[World, Utility, Any], Learner[LearnedPolicy]], run: Run) -> LearnedUtilityResult:
    utility, real = compile_utility(run.source.program, run.options.utility), not getattr(learner, "tabular", False)
    return run.learned_by(lambda world: learner(world, utility, run.options), partial(_scored, run, utility), real=real)


def _scored(
    run: Run, utility: Utility, learned: LearnedPolicy, seconds: float, scoring: Scoring
) -> LearnedUtilityResult:
    progress.report("scoring the policy")
    program, distribution, worth, error, size = run.source.program, None, None, None, 0.0
    with suppress(Unending):
        distribution = scoring.returns(learned.policy, utility)
        utilities = utility(distribution.returns)
        worth, error = (None if each is None else float(each) for each in distribution.mean_of(utilities))
        size = float(distribution.probabilities @ abs(utilities))
    return LearnedUtilityResult(
        **run.learner_fields(learned, Policies.of_one(learned.policy), seconds, scoring),
        **_utility_fields(program, utility, distribution),
        utility=worth,
        standard_error=error,
        unending=int(distribution is None),
        method=learned.method,
        device=learned.device,
        estimates=learned.estimate,
        estimated_distribution=learned.distribution and learned.distribution.in_signs(program.signs),
        curve=learned.curve,
        doubts=[*doubts.about_utility(learned.estimate, worth, error, size), *learned.doubts],
    )


def _utility_fields(program: Program, utility: Utility, returns: Distribution | None) -> dict[str, Any]:
    distribution = returns and returns.in_signs(program.signs)
    return {
        "utility_name": str(utility.name),
        "distribution": distribution,
        "mean": distribution and distribution.mean_of(distribution.returns)[0],
    }
