"""Run a solver or a learner of fronts, and state its answer in the user's terms."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from momdp_dsl.base import progress
from momdp_dsl.compiler.program import Program
from momdp_dsl.envs.world import World
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.learners.learner import Learner
from momdp_dsl.model.compiled import CompiledSpec, common_fields
from momdp_dsl.model.model import Model
from momdp_dsl.pareto.dominance import nondominated
from momdp_dsl.pareto.indicators import hypervolume_if_quick
from momdp_dsl.policies.controller import ControllerPolicy
from momdp_dsl.policies.policy import Policies
from momdp_dsl.results.learned import LearnedFront
from momdp_dsl.results.records import ConvexResult, FrontResult, LearnedFrontResult
from momdp_dsl.solvers.fronts import SolvedFront
from momdp_dsl.solving.checkpoints import NOBODY, Follower, run_learner
from momdp_dsl.solving.scoring import Arena, as_arena, learner_fields

_PATIENCE = 4  # for a hypervolume: a minute or so


def solve_front(
    solver: Callable[[Model, Any], SolvedFront], algo: str, compiled: CompiledSpec, options: Any
) -> FrontResult:
    solved, timing = compiled.solved_by(solver, options)
    order = _ascending(compiled.program, solved.points)
    fields = common_fields(algo, compiled, compiled.model, options, timing, solved.stopped)
    fields |= front_fields(compiled.program, solved.points[order])
    fields |= {"policies": solved.policies.take(order), "exact": not solved.epsilon.any(), "epsilon": solved.epsilon}
    if solved.weights is None:
        return FrontResult(**fields)
    return ConvexResult(**fields, weights=[solved.weights[vertex] for vertex in order])


def learn_front(
    learner: Callable[[World, Any], Learner[LearnedFront]],
    algo: str,
    compiled: CompiledSpec | Arena,
    options: Any,
    follower: Follower = NOBODY,
) -> LearnedFrontResult:
    arena = as_arena(compiled)
    return run_learner(
        lambda: learner(arena.world(options.seed, real=False), options.maximised(arena.program.signs)),
        partial(_scored, algo, arena, options),
        follower,
    )


def _scored(algo: str, arena: Arena, options: Any, learned: LearnedFront, seconds: float) -> LearnedFrontResult:
    progress.report("scoring the policies")
    values, errors = arena.controller_returns(learned.controllers)
    ending = np.flatnonzero(np.isfinite(values).all(axis=1))
    kept = ending[nondominated(values[ending])]
    kept = kept[_ascending(arena.program, values[kept])]
    estimates = learned.estimates * arena.program.signs + 0.0
    return LearnedFrontResult(
        **arena.fields(algo, options, seconds, learned.stopped),
        **learner_fields(learned, sampled=errors is not None),
        **front_fields(arena.program, values[kept]),
        policies=arena.for_users(Policies(partial(ControllerPolicy, learned.controllers), kept)),
        update=learned.update,
        estimates=estimates[kept],
        other_estimates=np.delete(estimates, kept, axis=0),
        unending=len(values) - len(ending),
        standard_error=None if errors is None else errors[kept],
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
