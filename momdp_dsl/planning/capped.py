"""A good front of limited size, with no bound: what a learner makes of its counts."""

from contextlib import suppress

import numpy as np

from momdp_dsl.fronts.graph import Graph, with_choices
from momdp_dsl.fronts.workspace import Precision
from momdp_dsl.planning.budget import Budget, OverBudget
from momdp_dsl.planning.ending import Problem, ending_problem
from momdp_dsl.planning.hull import Hull
from momdp_dsl.planning.iteration import LowerSets
from momdp_dsl.planning.nodes import Plan
from momdp_dsl.planning.scalar import Stationary, UnlimitedGain, extremes
from momdp_dsl.planning.thinned import first_resolution, growth_factor, spread_of, thinned_plan

MEMORY = 2 << 30
WORK = 1_500_000_000
FINEST_RESOLUTION = 1e-4


def capped_front(graph: Graph, *, size: int = 256, ignore_gain: bool = False) -> Plan:
    """The exact front if no set needs more than `size` points; else one thinned to about that many.

    Raises NoEnding, and UnlimitedGain unless `ignore_gain` says to leave out the choices that close gaining cycles.
    The result depends on the graph alone, never on the clock.
    """
    problem, seeds = _without_gain(graph) if ignore_gain else (problem := ending_problem(graph), extremes(problem))
    hull = Hull(problem, seeds)
    exactly = Precision(hull.tolerance, np.zeros_like(hull.tolerance), False)
    lower = LowerSets(problem, seeds, exactly)
    with suppress(OverBudget):
        lower.run(exactly, hull.tolerance, Budget(MEMORY, work=WORK // 2, set_size=size), label="planning")
        return lower.plan()

    plan = lower.plan()
    budget = Budget(MEMORY, work=WORK)
    resolution = 1 / size if len(seeds) == 2 else first_resolution(len(seeds))
    with suppress(OverBudget):
        while True:
            plan, largest = thinned_plan(
                problem, hull, resolution * spread_of(plan.points, hull.tolerance), budget, "planning"
            )
            if 2 * len(plan.points) > size or largest > 2 * size or resolution < FINEST_RESOLUTION:
                break
            resolution /= min(growth_factor(len(seeds)), 2.0)
    return plan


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
