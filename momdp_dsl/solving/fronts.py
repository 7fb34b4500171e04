"""Run a solver or a learner of fronts, and state its answer in the user's terms."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from momdp_dsl.base import progress
from momdp_dsl.compiler.program import Program
from momdp_dsl.envs.world import World
from momdp_dsl.evaluation.scoring import Scoring
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.learners.learner import Learner
from momdp_dsl.model.model import Model
from momdp_dsl.pareto.dominance import nondominated
from momdp_dsl.pareto.indicators import hypervolume_if_quick
from momdp_dsl.policies.controller import ControllerPolicy
from momdp_dsl.policies.policy import Policies
from momdp_dsl.results.learned import LearnedFront
from momdp_dsl.results.records import ConvexResult, FrontResult, LearnedFrontResult
from momdp_dsl.solvers.fronts import SolvedFront
from momdp_dsl.solving import doubts
from momdp_dsl.solving.runs import Run

_PATIENCE = 4  # for a hypervolume: a minute or so


def solve_front(solver: Callable[[Model, Any], SolvedFront], run: Run) -> FrontResult:
    solved, fields = run.solved_by(solver)
    order = _ascending(run.source.program, solved.points)
    fields |= front_fields(run.source.program, solved.points[order])
    fields |= {"policies": solved.policies.take(order), "exact": not solved.epsilon.any(), "epsilon": solved.epsilon}
    if solved.weights is None:
        return FrontResult(**fields)
    return ConvexResult(**fields, weights=[solved.weights[vertex] for vertex in order])


def learn_front(learner: Callable[[World, Any], Learner[LearnedFront]], run: Run) -> LearnedFrontResult:
    options = run.options.maximised(run.source.program.signs)
    return run.learned_by(lambda world: learner(world, options), partial(_scored, run), real=False)


def _scored(run: Run, learned: LearnedFront, seconds: float, scoring: Scoring) -> LearnedFrontResult:
    progress.report("scoring the policies")
    program, (values, errors, is_scored) = run.source.program, scoring.front(learned.controllers, learned.estimates)
    ending = np.flatnonzero(np.isfinite(values).all(axis=1))
    kept = ending[nondominated(values[ending])]
    kept = kept[_ascending(program, values[kept])]
    estimates, others = learned.estimates * program.signs + 0.0, np.setdiff1d(np.flatnonzero(is_scored), kept)
    found = estimates[is_scored], values[is_scored] * program.signs + 0.0, None if errors is None else errors[is_scored]
    unseen = scoring.unplanned_share(learned.controllers, kept) if len(kept) else 0.0
    policies = Policies(partial(ControllerPolicy, learned.controllers), kept)
    return LearnedFrontResult(
        **run.learner_fields(learned, policies, seconds, scoring),
        **front_fields(program, values[kept]),
        update=learned.update,
        estimates=estimates[kept],
        other_estimates=estimates[others],
        unending=int(is_scored.sum()) - len(ending),
        standard_error=None if errors is None else errors[kept],
        doubts=[*doubts.about_points(program.objectives, *found), *learned.doubts, *doubts.about_the_unseen(unseen)],
    )


def _ascending(program: Program, points: Floats) -> Ints:
    columns = (points * program.signs).T
    if len(columns) == 2:  # no two points of such a front share a coordinate, and they mostly come sorted
        return np.argsort(columns[0], kind="stable")
    return np.lexsort(columns[::-1])


def front_fields(program: Program, points: Floats) -> dict[str, Any]:
    reference = program.reference
    volume = None if reference is None else hypervolume_if_quick(points, reference * program.signs, _PATIENCE)
    return {"front": points * program.signs + 0.0, "hypervolume": volume, "reference": reference}
