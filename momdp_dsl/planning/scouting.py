"""The convex front of a learner's counts, in many objectives. It is quicker than `Hull`, and proves nothing.

Most corner weights turn out to hide no vertex. Value iteration in single precision tells which do, for many weights in
one pass over the edges. From below, the optimum is at most the values plus the most that any state has gained in the
last m sweeps, times discount^m / (1 - discount^m).
"""

from functools import cached_property

import numpy as np

from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import inline, kernel
from momdp_dsl.planning.budget import Budget, in_parallel
from momdp_dsl.planning.ending import Problem
from momdp_dsl.planning.graph import Graph
from momdp_dsl.planning.hull import Hull
from momdp_dsl.planning.scalar import Extremes

LANES = 64  # weights in one pass
BATCHES_AT_ONCE, SOLVED_AT_ONCE = 4, 16
SWEEPS_PER_LOOK, MOST_LOOKS = 20, 6
WORK_PER_EDGE = 6  # in one sweep of all lanes
# In units of the aim: rounding blurs the gaps past the first, and a height that may fall by the second is vague.
LARGEST_VALUE, VAGUE = 1e4, 0.3
FEW_LANES = 3  # so many vague heights are cheaper to solve than to sweep on for


class ScoutedHull(Hull):
    def __init__(self, problem: Problem, extremes: Extremes) -> None:
        super().__init__(problem, extremes)
        self._scouted: set[bytes] = set()
        self._largest = np.max([abs(each.values).max(axis=0) for each in extremes.solutions], axis=0)
        self._fading = 1.0 if problem.bellman.is_acyclic else float(problem.graph.stop[:-1].min())

    def _solve_some(self, worst_first: Ints, aim: Floats, budget: Budget) -> bool:
        if len(self._envelope.alive) < LANES or self._fading == 0 or (self._largest > LARGEST_VALUE * aim).any():
            return super()._solve_some(worst_first, aim, budget)
        weights = self._envelope.corners.weights
        is_new = np.array([each.tobytes() not in self._scouted for each in weights[worst_first]])
        if not is_new[:SOLVED_AT_ONCE].any() or is_new.sum() < SOLVED_AT_ONCE // 2:
            solve = super()._solve_some
            return solve(worst_first[:SOLVED_AT_ONCE], aim, budget) or solve(worst_first, aim, budget)
        new = worst_first[is_new][: BATCHES_AT_ONCE * LANES]
        self._scouted.update(each.tobytes() for each in weights[new])
        batches = np.split(new, range(LANES, len(new), LANES))
        sweeps = in_parallel(lambda batch, shared: self._lower_heights(batch, aim, shared), batches, budget)
        budget.spend(WORK_PER_EDGE * sum(sweeps) * self._problem.bellman.edges)
        return True

    @cached_property
    def _order(self) -> Ints:
        return np.concatenate([layer for stage in self._problem.stages for layer in stage])

    def _lower_heights(self, batch: Ints, aim: Floats, budget: Budget) -> int:
        """Returns how many sweeps it took."""
        corners, lanes = self._envelope.corners, np.resize(batch, LANES)
        unit = corners.weights[lanes] @ aim
        weights = np.ascontiguousarray(corners.weights[lanes].T / unit, np.float32)
        values = np.empty((len(self._order), LANES), np.float32)
        if self._problem.bellman.is_acyclic:
            _sweep(self._problem.graph, self._order, weights, values, values, np.empty(LANES, np.float32))
            heights, sweeps = values[-1], 1
        else:
            for lane, solution in enumerate(corners.smallest[lanes]):
                values[:, lane] = self.solutions[solution].values @ weights[:, lane]
            heights, sweeps = self._iterated(weights, values, corners.floor[lanes] / unit + 1, budget)
        corners.height[batch] = np.fmin(corners.height[batch], (heights * unit)[: len(batch)])
        return sweeps

    def _iterated(self, weights: np.ndarray, values: np.ndarray, enough: Floats, budget: Budget) -> tuple[Floats, int]:
        """Heights from the values of policies, and the sweeps taken. A height under `enough` need fall no further."""
        graph, spare, sums = self._problem.graph, values.copy(), np.empty(LANES, np.float32)
        starts, remaining, looks = slice(graph.edge_start[-2], None), (1 - self._fading) ** SWEEPS_PER_LOOK, 0
        while True:
            budget.spend()
            before, looks = values.copy(), looks + 1
            for _ in range(SWEEPS_PER_LOOK):
                _sweep(graph, self._order, weights, values, spare, sums)
                values, spare = spare, values
            to_come = (values - before).clip(0) * (remaining / (1 - remaining))
            heights = graph.weight[starts] @ values[graph.target[starts]] + to_come.max(axis=0)
            is_vague = (heights > enough) & (to_come.max(axis=0) - to_come[-1] > VAGUE)
            if is_vague.sum() <= FEW_LANES or looks == MOST_LOOKS:
                return heights, looks * SWEEPS_PER_LOOK


@kernel
def _sweep(
    graph: Graph, order: Ints, weights: np.ndarray, values: np.ndarray, into: np.ndarray, sums: np.ndarray
) -> None:
    for state in order:
        best = into[state]
        for lane in range(LANES):
            best[lane] = -np.inf
        for choice in range(graph.choice_start[state], graph.choice_start[state + 1]):
            _back_up(graph, choice, weights, values, sums)
            for lane in range(LANES):
                best[lane] = max(best[lane], sums[lane])


@inline
def _back_up(graph: Graph, choice: int, weights: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for lane in range(LANES):
        sums[lane] = 0
    for objective in range(len(weights)):
        reward = np.float32(graph.reward[choice, objective])
        if reward != 0:
            for lane in range(LANES):
                sums[lane] += reward * weights[objective, lane]
    # Two edges at a time, which halves the writes. A last one that has no partner is paired with itself, at no weight.
    end = graph.edge_start[choice + 1]
    for edge in range(graph.edge_start[choice], end, 2):
        other = min(edge + 1, end - 1)
        first, second = values[np.uint32(graph.target[edge])], values[np.uint32(graph.target[other])]
        weight, other_weight = np.float32(graph.weight[edge]), np.float32(graph.weight[other] * (other - edge))
        for lane in range(LANES):
            sums[lane] += weight * first[lane] + other_weight * second[lane]
