"""One round of thinned lower sets, seeded with the vertices of the convex front."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from momdp_dsl.fronts.workspace import Precision
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.jit import clock
from momdp_dsl.planning.budget import Budget, OverBudget
from momdp_dsl.planning.ending import Problem
from momdp_dsl.planning.hull import MAX_OBJECTIVES, Hull
from momdp_dsl.planning.iteration import LowerSets
from momdp_dsl.planning.nodes import Plan

# As shares of the grid: how close the seeds come to the convex front, and the least gain worth another backup.
HULL_SHARE = 0.25
SLACK_SHARE = 0.5
MAX_SWEEPS = 400


def spread_of(points: Floats, tolerance: Floats) -> Floats:
    """Each objective's range on a front, kept positive so that it can serve as a unit."""
    return np.maximum(np.ptp(points, axis=0), tolerance)


def first_resolution(objectives: int) -> float:
    """A grid, as a share of the range, on which a front has a few dozen points."""
    return 32.0 ** (-1 / max(objectives - 1, 1))


def growth_factor(objectives: int) -> float:
    """How much finer a grid gives about four times the points."""
    return 4.0 ** (1 / max(objectives - 1, 1))


def thinned_plan(problem: Problem, hull: Hull, grid: Floats, budget: Budget, label: str) -> tuple[Plan, int]:
    """The front on this grid, and the size of the largest set. Raises OverBudget."""
    if len(grid) <= MAX_OBJECTIVES:
        _refine(hull, HULL_SHARE * grid, budget)
    precision = Precision(hull.tolerance, np.maximum(grid, hull.tolerance), False)
    seed_bytes = 32 * len(problem.origin) + 16 * len(problem.graph.target) * len(problem.origin) // len(
        problem.graph.action
    )
    seeds = hull.solutions[: max(len(grid), budget.memory // (8 * seed_bytes))]
    lower = LowerSets(problem, seeds, precision)
    lower.run(precision, np.maximum(SLACK_SHARE * grid, hull.tolerance), budget, MAX_SWEEPS, label)
    return lower.plan(), int(lower.sets.size.max())


def _refine(hull: Hull, aim: Floats, budget: Budget) -> None:
    """The hull only helps, so it gets a part of the budget and may stop short."""
    now, work = clock(), budget.work // 3
    part = replace(budget, deadline=now + (budget.deadline - now) / 4, work=work, memory=budget.memory // 2)
    with suppress(OverBudget):
        for _ in hull.rounds(lambda _: aim, part):
            pass
    budget.spend(work - part.work)
