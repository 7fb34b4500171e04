"""The convex front: the vertices of all that randomised policies can achieve, each with a stationary policy."""

from functools import partial

import numpy as np

from momdp_dsl.base.errors import LimitError
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.model.model import Model
from momdp_dsl.pareto.hulls import envelope_of, vertices
from momdp_dsl.planning.budget import INTERRUPTED, OverBudget
from momdp_dsl.planning.goal import EXACT_SHARE, spread_of
from momdp_dsl.planning.hull import MAX_OBJECTIVES, Hull
from momdp_dsl.policies.controller import StationaryPolicy
from momdp_dsl.policies.policy import Policies
from momdp_dsl.solvers.fronts import DEFAULT_SHARE, FrontOptions, SolvedFront, posed

# Without a bound from the user, a front that has taken this much work settles for DEFAULT_SHARE of each range.
WORK_FOR_EXACT = 3_000_000_000
# A point that is left out may lie this share of its size above the vertices, and the front still be exact.
DROPPED_SHARE = 0.1 * EXACT_SHARE


def solve(model: Model, options: FrontOptions) -> SolvedFront:
    objectives = model.program.objectives
    if len(objectives) > MAX_OBJECTIVES:
        raise LimitError(
            f"convex handles up to {MAX_OBJECTIVES} objectives, and this spec has {len(objectives)}. Use --algo exact."
        )
    goal, budget = options.goal(objectives, "0"), options.budget()
    problem, extremes = posed(model, budget)
    hull, stopped, settle_at = Hull(problem, extremes), extremes.stopped, budget.work - WORK_FOR_EXACT

    def aim(hull: Hull) -> Floats:
        points, sizes = hull.points, hull.sizes
        if options.epsilon is None and budget.work < settle_at:
            bound = DEFAULT_SHARE * spread_of(points, sizes)
        else:
            bound = goal.bound(points, sizes)
        # A stated bound also counts the rounding that an exact front may ignore.
        return (bound - 1.2 * EXACT_SHARE * sizes.max(axis=0)).clip(0) * (goal.amounts.any() or budget.work < settle_at)

    try:
        if not stopped:
            hull.refine(aim, budget)
    except OverBudget as limit:
        stopped = str(limit)
    except KeyboardInterrupt:
        stopped = INTERRUPTED

    points, sizes = hull.points, hull.sizes
    kept, weights = vertices(points, sizes)
    direction = goal.direction(points[kept], sizes[kept])
    epsilon = (hull.gap(direction) + _lost(points, sizes, kept, direction)) * direction
    actions = np.array([problem.graph.action[hull.solutions[vertex].policy[:-1]] for vertex in kept])
    policies = Policies(partial(StationaryPolicy, model.observations[problem.origin[:-1]], actions), range(len(kept)))
    return SolvedFront(points[kept], sizes[kept], policies, epsilon, stopped if epsilon.any() else None, weights)


def _lost(points: Floats, sizes: Floats, kept: Ints, scale: Floats) -> float:
    """How far the points that are no vertices lie above those that are, in units of `scale`, rounding aside."""
    if len(kept) == len(points):
        return 0.0
    envelope = envelope_of(points[kept], sizes[kept], DROPPED_SHARE)
    corners, floors = envelope.corners.weights[envelope.alive], envelope.corners.floor[envelope.alive]
    dropped, units = np.delete(points - DROPPED_SHARE * sizes, kept, axis=0), corners @ scale
    return max(0.0, *(float(((corners @ point - floors) / units).max()) for point in dropped))
