"""Roughly how often good policies visit each state. Nothing that is reported rests on it."""

import numpy as np

from momdp_dsl.kernels.arrays import Floats, Ints, owners
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.planning.budget import Budget
from momdp_dsl.planning.ending import Problem
from momdp_dsl.planning.goal import EXACT_SHARE
from momdp_dsl.planning.graph import Graph
from momdp_dsl.planning.scalar import Extremes
from momdp_dsl.planning.shortfall import expected_next

# A policy makes this share of its choices at random, so that the states beside its way count too.
WANDERING = 0.1
MOST_SWEEPS, MOST_EDGES = 300, 25_000_000
# Fewer arrivals than this are not passed on.
FEW = 1e-7


class Visits:
    """`most` has each state's most visits under the policies counted. It is too low where episodes are long."""

    def __init__(self, problem: Problem, extremes: Extremes) -> None:
        self._problem, self.most, self.counted = problem, np.zeros(len(problem.origin)), 0
        graph, owner = problem.graph, owners(problem.graph.choice_start)
        at_best = graph.reward + expected_next(graph, extremes.ideal)
        is_tried = np.ones(len(owner), np.bool_)  # no good policy takes a choice that an extreme beats outright
        for seed in extremes.solutions:
            is_tried &= (at_best > (seed.values + EXACT_SHARE * seed.sizes)[owner]).any(axis=1)
        for seed in extremes.solutions:
            is_tried[seed.policy] = True
        self._wandering = WANDERING * is_tried / np.bincount(owner, is_tried)[owner]

    def count(self, policy: Ints, budget: Budget) -> None:
        """Raises OverBudget."""
        problem, chance = self._problem, self._wandering.copy()
        chance[policy] += 1 - WANDERING
        visits, arriving = np.zeros((2, len(policy)))
        arriving[problem.root] = 1.0
        _pass_on(problem.graph, problem.components.members, chance, arriving, visits)
        self.most, self.counted = np.fmax(self.most, visits + arriving), self.counted + 1
        budget.spend(10 * len(problem.graph.target))


@kernel
def _pass_on(graph: Graph, order: Ints, chance: Floats, arriving: Floats, visits: Floats) -> None:
    """Sweep outward from the root, which is against the order of backups."""
    edges = 0
    for _ in range(MOST_SWEEPS):
        before = edges
        for place in range(len(order) - 1, -1, -1):
            state = order[place]
            if arriving[state] < FEW:
                continue
            first, last, leaving = graph.choice_start[state], graph.choice_start[state + 1], 1.0
            for choice in range(first, last):
                for edge in range(graph.edge_start[choice], graph.edge_start[choice + 1]):
                    if graph.target[edge] == state:
                        leaving -= chance[choice] * graph.weight[edge]
            stays = arriving[state] / max(leaving, 1e-15)
            for choice in range(first, last):
                for edge in range(graph.edge_start[choice], graph.edge_start[choice + 1]):
                    arriving[graph.target[edge]] += stays * chance[choice] * graph.weight[edge]
            visits[state] += stays
            arriving[state] = 0.0
            edges += 1 + graph.edge_start[last] - graph.edge_start[first]
        if edges == before or edges > MOST_EDGES:
            return
        edges += len(order)
