"""Solve for one question in place of a front, and state the answer in the user's terms."""

import math
from typing import Any

import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.picking.questions import question_of
from momdp_dsl.planning.goal import EXACT_SHARE
from momdp_dsl.policies.policy import Policies
from momdp_dsl.results.records import OptimumResult
from momdp_dsl.solvers import weighted
from momdp_dsl.solvers.fronts import FrontOptions
from momdp_dsl.solving.fronts import front_fields
from momdp_dsl.solving.runs import Run

# How far the bound may lie above an optimal value, as a share of the policy's size.
OPTIMAL_WITHIN = 1e-7


def solve_question(run: Run, criterion: str, given: Any) -> OptimumResult:
    """`criterion` is the name of one of `md.pick`'s keywords, and `given` its value."""
    algo, options, program = run.algo, run.options, run.source.program
    if not isinstance(options, FrontOptions):
        raise MomdpError(
            f"--{criterion} asks for the best expected return in the model, which {algo} does not give",
            f"leave out --algo, or pick from its result with --{criterion}",
        )
    if options.epsilon is not None:
        raise MomdpError(
            f"--epsilon bounds a front, and --{criterion} asks for one optimum",
            "leave out --epsilon; --time-limit ends the run sooner, with the bound reached",
        )
    question = question_of(program, criterion, given, None)
    assert question.reported is not None
    weights = question.reported.values(np.eye(len(program.objectives)))
    # Only the ratios matter, and dividing by a power of two rounds nothing.
    scale = math.ldexp(1.0, math.frexp(weights.max())[1])
    solved, fields = run.solved_by(weighted.solve, weights / scale)
    return OptimumResult(
        **fields,
        **front_fields(program, solved.point[None]),
        **_proof_fields(weights, solved, solved.bound * scale),
        policies=Policies.of_one(solved.policy),
        question=question.text,
        weights=weights,
        prices=[],
    )


def _proof_fields(weights: Floats, solved: weighted.SolvedWeighted, bound: float) -> dict[str, Any]:
    value, size = float(weights @ solved.point) + 0.0, float(weights @ solved.size)
    if not math.isfinite(bound):
        return {"value": value, "bound": None, "optimal": False, "exact": False, "epsilon": None}
    bound = max(value, float(bound))
    gap = bound - value
    exact = gap <= EXACT_SHARE * size
    epsilon = np.zeros(len(weights)) if exact else np.where(weights > 0, gap / weights.sum(), 0.0)
    return {"value": value, "bound": bound, "optimal": gap <= OPTIMAL_WITHIN * size, "exact": exact, "epsilon": epsilon}
