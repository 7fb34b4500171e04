"""A good front of limited size, with no bound: what a learner makes of its counts."""

import math
from contextlib import suppress

import numpy as np

from momdp_dsl.fronts.graph import Graph, with_choices
from momdp_dsl.kernels.jit import clock
from momdp_dsl.planning.budget import Budget, OverBudget
from momdp_dsl.planning.ending import Problem, ending_problem
from momdp_dsl.planning.iteration import LowerSets
from momdp_dsl.planning.nodes import Plan
from momdp_dsl.planning.scalar import Stationary, UnlimitedGain, extremes
from momdp_dsl.planning.thinned import ThinnedSets, first_resolution, spread_of

LABEL = "planning"
MEMORY = 2 << 30
WORK = 4_000_000_000
VERTEX_RESOLUTION, FINEST_RESOLUTION = 0.02, 1e-4


def capped_front(graph: Graph, size: int, deadline: float = math.inf) -> tuple[Plan, str | None]:
    """The exact front if no set needs more than `size` points, else one thinned to about that many; and what, if
    anything, left it coarser. Unless the deadline passes, the result depends on the graph alone.

    Raises NoEnding. The choices that close gaining cycles are left out.
    """
    problem, seeds = _without_gain(graph)
    thinned, now = ThinnedSets(problem, seeds), clock()
    tolerance = thinned.hull.tolerance
    with suppress(OverBudget):
        budget = Budget(MEMORY, now + (deadline - now) / 3, WORK // (20 if problem.on_cycle.any() else 4), size)
        return LowerSets(problem, seeds, tolerance).run_exactly(budget, LABEL), None

    plan, budget = thinned.lower.plan(), Budget(MEMORY, deadline, WORK)
    resolution = first_resolution(len(seeds))
    try:
        # The vertices are cheap, and all of them are wanted however coarse the rest stays.
        thinned.refine_hull(VERTEX_RESOLUTION * spread_of(plan.points, tolerance), budget)
        while resolution > FINEST_RESOLUTION:
            label = f"{LABEL}: {len(plan.points):,} points"
            plan = thinned.refined(resolution * spread_of(plan.points, tolerance), budget, label)
            room = size / max(len(plan.points), thinned.lower.sets.size.max() / 4)
            if room < 1.3:
                break
            resolution /= min(room, 4) ** (1 / max(len(seeds) - 1, 1))
    except OverBudget as limit:
        plan = thinned.lower.plan_so_far(MEMORY)
        return plan, f"planning reached {limit}, so the front is coarser than set_size allows"
    return plan, None


def _without_gain(graph: Graph) -> tuple[Problem, list[Stationary]]:
    problem = ending_problem(graph)
    while True:
        try:
            return problem, extremes(problem)
        except UnlimitedGain as gain:
            keep = np.ones(len(problem.graph.action), np.bool_)
            keep[gain.switched] = False
            smaller = ending_problem(with_choices(problem.graph, keep))
            problem = Problem(smaller.graph, problem.origin[smaller.origin], smaller.ending_policy)
