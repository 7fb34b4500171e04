"""A good front of limited size, with no bound: what a learner makes of its counts."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from momdp_dsl.base import progress
from momdp_dsl.base.errors import LimitError
from momdp_dsl.kernels.jit import clock
from momdp_dsl.planning.budget import INTERRUPTED, Budget, OverBudget
from momdp_dsl.planning.ending import Problem, ending_problem
from momdp_dsl.planning.exactness import has_one_point
from momdp_dsl.planning.goal import spread_of
from momdp_dsl.planning.graph import Graph, with_choices
from momdp_dsl.planning.hull import MAX_OBJECTIVES, Hull
from momdp_dsl.planning.hybrids import with_hybrids
from momdp_dsl.planning.iteration import LowerSets
from momdp_dsl.planning.nodes import Plan, stationary_plan
from momdp_dsl.planning.scalar import Extremes, UnlimitedGain, extremes
from momdp_dsl.planning.scouting import ScoutedHull
from momdp_dsl.planning.thinned import ThinnedSets, first_resolution

LABEL = "planning"
MEMORY = 2 << 30
WORK, WORK_FOR_VERTICES = 4_000_000_000, 30_000_000_000
CHEAPER_WITHOUT_CYCLES = 4  # a solve is counted as the same work, but takes one sweep
# Shares of the range. The vertices get most of the work until they are within the first of the convex front.
VERTEX_AIM, FINE_VERTEX_AIM, FINEST_RESOLUTION = 0.012, 0.005, 1e-4
ROUGH_AIM = 0.04  # a front whose vertices were not brought this near may lack whole trade-offs
# Whoever scores the policies has to follow every link, and every edge of each stationary policy.
MOST_LINKS, MOST_STATIONARY_EDGES = 2_000_000, 10_000_000
POINTS_OF_A_FIRST_ROUND = 32


class CappedFront(NamedTuple):
    plan: Plan
    cut: str | None = None  # what left it coarser than was asked for
    is_rough: bool = False  # even the convex front may be far from its points


def capped_front(graph: Graph, size: int, deadline: float = math.inf) -> CappedFront:
    """The exact front if no set needs more than `size` points, else one thinned to about that many, or failing that
    one of stationary policies. Unless the deadline passes, the result depends on the graph alone.

    Raises NoEnding. The choices that close gaining cycles are left out.
    """
    problem, best = _without_gain(graph, Budget(MEMORY, deadline))
    if best.stopped == INTERRUPTED:
        raise KeyboardInterrupt
    if has_one_point(best):
        return CappedFront(stationary_plan(problem, best.solutions))
    if best.stopped or not np.isfinite(best.ideal).all():
        cut = _cut_short(best.stopped or "the limit of rounding")
        return CappedFront(stationary_plan(problem, best.solutions), cut, is_rough=True)
    thinned, objectives = ThinnedSets(problem, best, ScoutedHull), graph.reward.shape[1]
    first_aim = VERTEX_AIM * 2 ** min(objectives, 3)
    with suppress(OverBudget):
        if _fan(problem.graph) > 1:  # only chance can take a policy off its links, to the trade-offs in between
            _refine(thinned.hull, first_aim, Budget(MEMORY, _part_way(deadline, 1 / 3), WORK))
    with suppress(OverBudget):
        budget = Budget(MEMORY, _part_way(deadline, 1 / 3), WORK // (20 if problem.on_cycle.any() else 4), size)
        return CappedFront(LowerSets(problem).run_exactly(thinned.hull.solutions, budget, LABEL))

    work = WORK_FOR_VERTICES * (1 if problem.on_cycle.any() else CHEAPER_WITHOUT_CYCLES)
    aim, budget = first_aim, Budget(MEMORY, _part_way(deadline, 2 / 3), work)
    with suppress(OverBudget):
        while aim >= FINE_VERTEX_AIM:
            if aim < VERTEX_AIM:
                budget.work = min(budget.work, WORK // 2)
            _refine(thinned.hull, aim, budget)
            aim /= 2
    found = _between_vertices(thinned, size, Budget(MEMORY, deadline, WORK))
    return found._replace(is_rough=aim > ROUGH_AIM and found.cut is not None)


def _between_vertices(thinned: ThinnedSets, size: int, budget: Budget) -> CappedFront:
    problem, vertices = thinned.lower.problem, thinned.hull.solutions
    objectives, fan = problem.graph.reward.shape[1], _fan(problem.graph)
    # Under chance, a policy of thinned sets soon spreads over most points of each state.
    if len(problem.origin) * (fan - 1) * max(POINTS_OF_A_FIRST_ROUND, len(vertices)) > 2 * MOST_LINKS:
        count = min(size, int(MOST_STATIONARY_EDGES / (len(problem.origin) * fan)))
        plan = stationary_plan(problem, with_hybrids(problem, vertices, count, budget))
        return CappedFront(plan, _cut_short("the limit on the policies' size"))
    plan, resolution = stationary_plan(problem, vertices), first_resolution(objectives)
    try:
        while resolution > FINEST_RESOLUTION:
            label = f"{LABEL}: {len(plan.points):,} points"
            plan = thinned.refined(resolution * spread_of(plan.points, plan.sizes), budget, label)
            room = size / max(len(plan.points), thinned.lower.sets.size.max() / 4)
            if room < 1.3:
                break
            if (room := min(room, MOST_LINKS / max(len(plan.link_node), 1))) < 1.3:
                return CappedFront(plan, _cut_short("the limit on the policies' size"))
            resolution /= min(room, 4) ** (1 / max(objectives - 1, 1))
    except OverBudget as limit:
        return CappedFront(thinned.lower.plan_so_far(MEMORY) if thinned.lower.seeds else plan, _cut_short(str(limit)))
    return CappedFront(plan)


def _refine(hull: Hull, share: float, budget: Budget) -> None:
    if hull.points.shape[1] > MAX_OBJECTIVES:
        raise OverBudget("the limit on objectives")
    with progress.only_as(LABEL):
        hull.refine(lambda _: share * spread_of(hull.points, hull.sizes), budget)


def _fan(graph: Graph) -> float:
    """The edges of a choice that has any, on average."""
    return len(graph.target) / max(int(np.count_nonzero(np.diff(graph.edge_start))), 1)


def _part_way(deadline: float, share: float) -> float:
    now = clock()
    return now + share * (deadline - now)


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
