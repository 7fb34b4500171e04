"""Thinned lower sets, seeded with the vertices of the convex front."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np

from momdp_dsl.fronts.workspace import RELATIVE_TOLERANCE, Precision
from momdp_dsl.kernels.arrays import Floats, Ints, offsets, owners
from momdp_dsl.kernels.jit import clock
from momdp_dsl.planning.budget import Budget, OverBudget
from momdp_dsl.planning.chains import Chain, chain_values
from momdp_dsl.planning.ending import Problem
from momdp_dsl.planning.hull import MAX_OBJECTIVES, Hull
from momdp_dsl.planning.iteration import LowerSets
from momdp_dsl.planning.nodes import Plan
from momdp_dsl.planning.scalar import Stationary, evaluated
from momdp_dsl.planning.switching import neighbouring_pairs, switching_seeds

# An objective whose range is at most this many tolerances is flat.
FLAT = 100
# How close, as a share of the grid, the seeds come to the convex front.
HULL_SHARE = 0.25
# Visits are those of a policy that mixes a vertex's choices with this share of random ones, for some vertices.
WANDERING, VERTICES_TRIED = 0.1, 12
# States with fewer visits than OFTEN get a coarser grid, up to COARSEST times.
OFTEN, COARSEST = 0.3, 12
# Policies that switch between vertices serve as seeds where episodes last this many steps beyond the graph's depth.
LONG_EPISODE, SWITCHING_EDGES = 15, 3_000_000


def spread_of(points: Floats, tolerance: Floats) -> Floats:
    """Each objective's range on a front, as a unit. One that is flat there may still vary in other states, and gets a
    unit from the size of its numbers.
    """
    spread = np.ptp(points, axis=0)
    return np.where(spread > FLAT * tolerance, spread, 0.1 * tolerance / RELATIVE_TOLERANCE)


def first_resolution(objectives: int) -> float:
    """A grid, as a share of the range, on which a front has a few dozen points."""
    return 32.0 ** (-1 / max(objectives - 1, 1))


def growth_factor(objectives: int) -> float:
    """How much finer a grid gives about four times the points."""
    return 4.0 ** (1 / max(objectives - 1, 1))


class ThinnedSets:
    """Lower sets that each round makes finer."""

    def __init__(self, problem: Problem, extremes: list[Stationary]) -> None:
        self.hull = Hull(problem, extremes)
        self.lower = LowerSets(problem, extremes, self.hull.tolerance)

    def refined(self, grid: Floats, budget: Budget, label: str) -> Plan:
        """Raises OverBudget."""
        problem, tolerance = self.lower.problem, self.hull.tolerance
        self.refine_hull(grid, budget)
        bytes_per_seed = len(problem.origin) * (64 + 16 * len(problem.graph.target) // len(problem.graph.action))
        if fresh := self.hull.solutions[len(self.lower.seeds) : budget.memory // (8 * bytes_per_seed)]:
            self.lower.add_seeds(fresh)
        if self._has_long_episodes:
            self._add_switching_seeds(grid, budget)
        self.lower.sets.coarseness[:] = _coarseness(problem, self.hull.solutions, budget)
        self.lower.run(Precision(tolerance, np.maximum(grid, tolerance), False), budget, label)
        return self.lower.plan()

    @cached_property
    def _has_long_episodes(self) -> bool:
        problem = self.lower.problem
        if not problem.on_cycle.any():
            return False
        counting = replace(problem, graph=problem.graph._replace(reward=np.ones((len(problem.graph.action), 1))))
        extremes = self.hull.solutions[: len(self.hull.tolerance)]
        lengths = (evaluated(counting, extreme.policy).values[-1, 0] for extreme in extremes)
        return any(length > LONG_EPISODE + max(map(len, problem.stages)) for length in lengths)

    def _add_switching_seeds(self, grid: Floats, budget: Budget) -> None:
        graph, vertices = self.lower.problem.graph, self.lower.seeds
        pairs = neighbouring_pairs(np.array([vertex.values[-1] for vertex in vertices]) / grid)
        most_nodes = SWITCHING_EDGES * len(graph.action) // len(graph.target) // max(len(pairs), 1)
        states = len(vertices[0].policy)
        seeds: list[tuple[Floats, Ints]] = []
        for first, then in pairs if most_nodes > states else ():
            found = switching_seeds(graph, vertices[first], vertices[then], grid, self.lower.nodes, most_nodes)
            seeds += islice(found, most_nodes // states)
            budget.spend()
        if seeds:
            self.lower.add_points(seeds)

    def refine_hull(self, grid: Floats, budget: Budget) -> None:
        """The hull only helps, so it gets a part of the budget and may stop short."""
        if len(grid) > MAX_OBJECTIVES:
            return
        now, work = clock(), budget.work // 3
        part = replace(budget, deadline=now + (budget.deadline - now) / 4, work=work, memory=budget.memory // 2)
        with suppress(OverBudget):
            for _ in self.hull.rounds(lambda _: HULL_SHARE * grid, part):
                pass
        budget.spend(work - part.work)


def _coarseness(problem: Problem, vertices: list[Stationary], budget: Budget) -> Floats:
    """A coarser grid for the states that good policies seldom visit. Any choice is sound, as bounds are measured.

    The root's error is about the sum of visits * grid, and a set's cost falls as grid ** -1.5; hence the power.
    """
    graph, states = problem.graph, len(problem.origin)
    owner = owners(graph.choice_start)
    # Visits are the values of the reversed chain, whose nodes are numbered backwards for the sake of its sweeps.
    entering = np.argsort(-graph.target, kind="stable")
    starts = offsets(np.bincount(graph.target, minlength=states)[::-1])
    choice = owners(graph.edge_start)[entering]
    source = owner[choice]
    begins = np.zeros((states, 1))
    begins[0] = 1.0
    reversed_chain = Chain(
        starts[:-1], starts[1:], (states - 1 - source).astype(np.int32), graph.weight, begins, np.ones(states, np.bool_)
    )
    visits = np.zeros(states)
    for vertex in vertices[:VERTICES_TRIED]:
        chance = (1 - WANDERING) * (vertex.policy[source] == choice) + WANDERING / np.diff(graph.choice_start)[source]
        values, _ = chain_values(reversed_chain._replace(weight=chance * graph.weight[entering]), converged=1e-4)
        budget.spend(10 * len(source))
        visits = np.fmax(visits, values[::-1, 0])
    return np.clip(np.maximum(visits / OFTEN, 1e-30) ** -0.4, 1, COARSEST)
