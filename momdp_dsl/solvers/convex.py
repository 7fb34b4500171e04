"""The convex front: the vertices of all that randomised policies can achieve, each with a stationary policy."""

from functools import partial

import numpy as np

from momdp_dsl import progress
from momdp_dsl.errors import LimitError
from momdp_dsl.fronts.hulls import vertices
from momdp_dsl.model.model import Model
from momdp_dsl.planning.budget import INTERRUPTED, OverBudget
from momdp_dsl.planning.goal import spread_of
from momdp_dsl.planning.hull import MAX_OBJECTIVES, Hull
from momdp_dsl.policies.controller import stationary_policy
from momdp_dsl.policies.policy import Policies
from momdp_dsl.solvers.fronts import FrontOptions, SolvedFront, posed


def solve(model: Model, options: FrontOptions) -> SolvedFront:
    objectives = model.program.objectives
    if len(objectives) > MAX_OBJECTIVES:
        raise LimitError(
            f"convex handles up to {MAX_OBJECTIVES} objectives, and this spec has {len(objectives)}. Use --algo exact."
        )
    goal, budget = options.goal(objectives, "0"), options.budget()
    problem, extremes = posed(model, budget)
    hull = Hull(problem, extremes)
    tolerance, stopped = hull.tolerance, None
    try:
        for _ in hull.rounds(lambda points: goal.bound(points, abs(points)) * goal.amounts.any(), budget):
            share = hull.gap(spread_of(hull.points, abs(hull.points)))
            progress.report(f"bound {100 * share:.3g}% of the range, {len(hull.solutions):,} vertices")
    except OverBudget as limit:
        stopped = str(limit)
    except KeyboardInterrupt:
        stopped = INTERRUPTED

    kept, weights = vertices(hull.points, tolerance)
    points = hull.points[kept]
    direction = goal.direction(points, abs(points))
    epsilon = hull.gap(direction) * direction
    actions = np.array([problem.graph.action[hull.solutions[vertex].policy[:-1]] for vertex in kept])
    policies = Policies(partial(stationary_policy, model.observations[problem.origin[:-1]], actions), range(len(kept)))
    return SolvedFront(points, abs(points), policies, epsilon * (epsilon > tolerance).any(), stopped, weights)
