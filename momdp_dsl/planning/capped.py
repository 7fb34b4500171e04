"""A good front of limited size, with no bound: what a learner makes of its counts."""

from contextlib import suppress

import numpy as np

from momdp_dsl.fronts.graph import Graph, with_choices
from momdp_dsl.planning.budget import Budget, OverBudget
from momdp_dsl.planning.ending import Problem, ending_problem
from momdp_dsl.planning.iteration import LowerSets
from momdp_dsl.planning.nodes import Plan
from momdp_dsl.planning.scalar import Stationary, UnlimitedGain, extremes
from momdp_dsl.planning.thinned import ThinnedSets, first_resolution, spread_of

LABEL = "planning"
MEMORY = 2 << 30
WORK = 1_500_000_000
FINEST_RESOLUTION = 1e-4


def capped_front(graph: Graph, *, size: int = 256, ignore_gain: bool = False) -> Plan:
    """The exact front if no set needs more than `size` points; else one thinned to about that many.

    Raises NoEnding, and UnlimitedGain unless `ignore_gain` says to leave out the choices that close gaining cycles.
    The result depends on the graph alone, never on the clock.
    """
    problem, seeds = _without_gain(graph) if ignore_gain else (problem := ending_problem(graph), extremes(problem))
    thinned = ThinnedSets(problem, seeds)
    tolerance = thinned.hull.tolerance
    with suppress(OverBudget):
        return LowerSets(problem, seeds, tolerance).run_exactly(Budget(MEMORY, work=WORK // 2, set_size=size), LABEL)

    plan, budget = thinned.lower.plan(), Budget(MEMORY, work=WORK)
    resolution = first_resolution(len(seeds))
    with suppress(OverBudget):
        while resolution > FINEST_RESOLUTION:
            plan = thinned.refined(resolution * spread_of(plan.points, tolerance), budget, LABEL)
            room = size / max(len(plan.points), thinned.lower.sets.size.max() / 4)
            if room < 1.3:
                break
            resolution /= min(room, 4) ** (1 / max(len(seeds) - 1, 1))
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
