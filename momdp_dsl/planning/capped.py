"""A good front of limited size, with no bound: what a learner makes of its counts."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from momdp_dsl.base.errors import LimitError
from momdp_dsl.kernels.jit import clock
from momdp_dsl.planning.budget import INTERRUPTED, Budget, OverBudget
from momdp_dsl.planning.ending import Problem, ending_problem
from momdp_dsl.planning.exactness import has_one_point
from momdp_dsl.planning.goal import spread_of
from momdp_dsl.planning.graph import Graph, with_choices
from momdp_dsl.planning.iteration import LowerSets
from momdp_dsl.planning.nodes import Plan, stationary_plan
from momdp_dsl.planning.scalar import Extremes, UnlimitedGain, extremes
from momdp_dsl.planning.thinned import ThinnedSets, first_resolution

LABEL = "planning"
MEMORY = 2 << 30
WORK = 4_000_000_000
VERTEX_RESOLUTION, FINEST_RESOLUTION = 0.02, 1e-4


def capped_front(graph: Graph, size: int, deadline: float = math.inf) -> tuple[Plan, str | None]:
    """The exact front if no set needs more than `size` points, else one thinned to about that many; and what, if
    anything, left it coarser. Unless the deadline passes, the result depends on the graph alone.

    Raises NoEnding. The choices that close gaining cycles are left out.
    """
    problem, best = _without_gain(graph, Budget(MEMORY, deadline))
    if best.stopped == INTERRUPTED:
        raise KeyboardInterrupt
    if has_one_point(best):
        return stationary_plan(problem, best.solutions), None
    if best.stopped or not np.isfinite(best.ideal).all():
        return stationary_plan(problem, best.solutions), _cut_short(best.stopped or "the limit of rounding")
    now, objectives = clock(), graph.reward.shape[1]
    with suppress(OverBudget):
        budget = Budget(MEMORY, now + (deadline - now) / 3, WORK // (20 if problem.on_cycle.any() else 4), size)
        return LowerSets(problem).run_exactly(best.solutions, budget, LABEL), None

    thinned, budget = ThinnedSets(problem, best), Budget(MEMORY, deadline, WORK)
    plan, resolution = stationary_plan(problem, best.solutions), first_resolution(objectives)
    try:
        # The vertices are cheap, and all of them are wanted however coarse the rest stays.
        thinned.refine_hull(VERTEX_RESOLUTION * spread_of(plan.points, plan.sizes), budget, LABEL)
        while resolution > FINEST_RESOLUTION:
            label = f"{LABEL}: {len(plan.points):,} points"
            plan = thinned.refined(resolution * spread_of(plan.points, plan.sizes), budget, label)
            room = size / max(len(plan.points), thinned.lower.sets.size.max() / 4)
            if room < 1.3:
                break
            resolution /= min(room, 4) ** (1 / max(objectives - 1, 1))
    except OverBudget as limit:
        return thinned.lower.plan_so_far(MEMORY) if thinned.lower.seeds else plan, _cut_short(str(limit))
    return plan, None


def _cut_short(limit: str) -> str:
    return f"planning reached {limit}, so the front is coarser than set_size allows"


def _without_gain(graph: Graph, budget: Budget) -> tuple[Problem, Extremes]:
    problem = ending_problem(graph)
    while True:
        try:
            return problem, extremes(problem, budget)
        except LimitError:  # what was learned is worth more than the deadline
            if budget.deadline == math.inf:
                raise
            budget = replace(budget, deadline=math.inf)
        except UnlimitedGain as gain:
            keep = np.ones(len(problem.graph.action), np.bool_)
            keep[gain.switched] = False
            smaller = ending_problem(with_choices(problem.graph, keep))
            problem = replace(smaller, origin=problem.origin[smaller.origin])
