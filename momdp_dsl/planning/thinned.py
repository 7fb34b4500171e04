"""Thinned lower sets, seeded with the vertices of the convex front."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from momdp_dsl.base import progress
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import clock
from momdp_dsl.pareto.workspace import RELATIVE_TOLERANCE, Precision
from momdp_dsl.planning.budget import Budget, OverBudget
from momdp_dsl.planning.ending import Problem
from momdp_dsl.planning.hull import MAX_OBJECTIVES, Hull
from momdp_dsl.planning.iteration import LowerSets
from momdp_dsl.planning.nodes import Plan
from momdp_dsl.planning.scalar import Extremes, Stationary, evaluated
from momdp_dsl.planning.switching import neighbouring_pairs, switching_seeds
from momdp_dsl.planning.visits import Visits

# How close, as a share of the grid, the seeds come to the convex front.
HULL_SHARE = 0.25
# Visits are counted for this many vertices.
VERTICES_TRIED = 12
# States with fewer visits than OFTEN get a coarser grid, up to COARSEST times.
OFTEN, COARSEST = 0.3, 12
# The part of the grid that start states get when a round has nearly met its goal.
START_SHARE = 0.5
# Policies that switch between vertices serve as seeds where episodes last this many steps beyond the graph's depth.
LONG_EPISODE, SWITCHING_EDGES = 15, 3_000_000


def first_resolution(objectives: int) -> float:
    """A grid, as a share of the range, on which a front has a few dozen points."""
    return 32.0 ** (-1 / max(objectives - 1, 1))


def growth_factor(objectives: int) -> float:
    """How much finer a grid gives about four times the points."""
    return 4.0 ** (1 / max(objectives - 1, 1))


class ThinnedSets:
    """Lower sets that each round makes finer."""

    def __init__(self, problem: Problem, extremes: Extremes, hull: type[Hull] = Hull) -> None:
        self.extremes, self.hull, self.lower = extremes, hull(problem, extremes), LowerSets(problem)
        self._visits: Visits | None = None
        self._has_long_episodes: bool | None = None

    def refined(self, grid: Floats, budget: Budget, label: str) -> Plan:
        """Raises OverBudget."""
        problem, lower = self.lower.problem, self.lower
        if not lower.seeds:
            lower.add_seeds(self.extremes.solutions, budget)
        self.refine_hull(grid, budget, label)
        bytes_per_seed = len(problem.origin) * (64 + 24 * len(grid))
        room, seeded = budget.memory // (8 * bytes_per_seed) - len(lower.seeds), set(map(id, lower.seeds))
        if fresh := [vertex for vertex in self.hull.solutions if id(vertex) not in seeded][: max(room, 0)]:
            lower.add_seeds(fresh, budget)
        if self._has_long_episodes is None:
            self._has_long_episodes = _has_long_episodes(problem, self.extremes.solutions, budget)
        if self._has_long_episodes:
            self._add_switching_seeds(grid, budget)
        lower.sets.coarseness[:] = self._coarseness(budget, label)
        lower.run(Precision(RELATIVE_TOLERANCE, grid, False), budget, label)
        return lower.plan()

    def refined_at_start(self, grid: Floats, budget: Budget, label: str) -> Plan:
        """After `refined`: a finer grid for the start states alone, which fills the front's widest holes cheaply."""
        lower, graph = self.lower, self.lower.problem.graph
        is_start = np.zeros(len(lower.problem.origin), np.bool_)
        is_start[graph.target[graph.edge_start[-2] :]] = is_start[-1] = True
        lower.sets.coarseness[is_start] *= START_SHARE
        lower.run(Precision(RELATIVE_TOLERANCE, grid, False), budget, label, ~is_start)
        lower.sets.coarseness[is_start] /= START_SHARE
        return lower.plan()

    def _coarseness(self, budget: Budget, label: str) -> Floats:
        """A coarser grid for the states that good policies seldom visit. Any choice is sound, as bounds are measured.

        The root's error is about the sum of visits * grid, and a set's cost falls as grid ** -1.5; hence the power.
        """
        self._visits = visits = self._visits or Visits(self.lower.problem, self.extremes)
        for vertex in self.hull.solutions[visits.counted : VERTICES_TRIED]:
            progress.report(label)
            visits.count(vertex.policy, budget)
        return np.clip(np.maximum(visits.most / OFTEN, 1e-30) ** -0.4, 1, COARSEST)

    def _add_switching_seeds(self, grid: Floats, budget: Budget) -> None:
        graph, vertices = self.lower.problem.graph, self.lower.seeds
        pairs = neighbouring_pairs(np.array([vertex.values[-1] for vertex in vertices]) / grid)
        most_nodes = SWITCHING_EDGES * len(graph.action) // len(graph.target) // max(len(pairs), 1)
        states = len(vertices[0].policy)
        seeds: list[tuple[Floats, Ints]] = []
        for first, then in pairs if most_nodes > states else ():
            found = switching_seeds(graph, vertices[first], vertices[then], grid, self.lower.nodes, most_nodes)
            for seed in islice(found, most_nodes // states):
                seeds.append(seed)
                budget.spend()
            budget.spend()
        if seeds:
            self.lower.add_points(seeds)

    def refine_hull(self, grid: Floats, budget: Budget, label: str) -> None:
        """The hull only helps, so it gets a part of the budget and may stop short."""
        if len(grid) > MAX_OBJECTIVES:
            return
        now, work = clock(), budget.work // 3
        part = replace(budget, deadline=now + (budget.deadline - now) / 4, work=work, memory=budget.memory // 2)
        with suppress(OverBudget), progress.only_as(label):  # the hull's own bound is not the front's
            self.hull.refine(lambda _: HULL_SHARE * grid, part)
        budget.spend(work - part.work)


def _has_long_episodes(problem: Problem, seeds: list[Stationary], budget: Budget) -> bool:
    """Only on a graph so small that switching seeds fit, because counting takes a solve for each seed."""
    graph = problem.graph
    edges_per_policy = len(problem.origin) * len(graph.target) / len(graph.action)
    if not problem.on_cycle.any() or 2 * edges_per_policy > SWITCHING_EDGES:
        return False
    counting = problem.with_rewards(np.ones((len(graph.action), 1)))
    long = LONG_EPISODE + max(map(len, problem.stages))
    counts = (evaluated(counting, seed.policy, budget) for seed in seeds)
    return any(count is None or count.values[-1, 0] > long for count in counts)
