"""White's iteration: back up each state's set, stage by stage, until no set changes.

Lower sets start from stationary policies and hold true values at every moment. Upper sets start from each state's
ideal point and lie above every policy's value at every moment. So either may be stopped at any time.
"""

import itertools
import math
from contextlib import closing

import numpy as np

from momdp_dsl import progress
from momdp_dsl.fronts.backup import NEW_NODE, Sets
from momdp_dsl.fronts.dominance import nondominated, prune_each
from momdp_dsl.fronts.workspace import Precision
from momdp_dsl.kernels.arrays import Floats, Ints, SmallInts, grown, offsets
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.planning.budget import Budget, OverBudget
from momdp_dsl.planning.ending import Problem, state_edges
from momdp_dsl.planning.nodes import Nodes, Plan
from momdp_dsl.planning.scalar import Stationary
from momdp_dsl.planning.workers import Changes, Workers

SMALLEST_TIDY = 1 << 25


class SetIteration:
    """One set per state. `nodes` is None for upper sets, which stand for no policies."""

    def __init__(self, problem: Problem, sets: Sets, nodes: Nodes | None) -> None:
        self.problem, self.sets, self.nodes = problem, sets, nodes
        self._used = len(sets.points)
        self._tidy_at = max(SMALLEST_TIDY, 2 * self._bytes)

    def points_of(self, state: int) -> Floats:
        return self.sets.points[self._rows_of(state)]

    def run(
        self, precision: Precision, slack: Floats, budget: Budget, sweeps: float = math.inf, label: str = ""
    ) -> None:
        """Leave a stage when no set moves by more than `slack`, or after `sweeps`. Raises OverBudget."""
        problem = self.problem
        first, last = state_edges(problem.graph)
        changed_at, backed_up_at = np.zeros(len(first), np.int64), np.full(len(first), -1)
        stale, batch = np.empty(len(first), np.int64), 0
        with closing(Workers(problem.graph, precision, slack, budget)) as workers:
            for number, stage in enumerate(problem.stages):
                for sweep in itertools.count(1):
                    progress.report(label, number / len(problem.stages) if number else None)
                    any_changed = False
                    for layer in stage:
                        batch += 1
                        count = _take_stale(
                            first, last, problem.graph.target, changed_at, backed_up_at, batch, layer, stale
                        )
                        for changes in workers.back_up(self.sets, stale[:count]) if count else ():
                            self._apply(changes, budget)
                            changed_at[changes.states], any_changed = batch, True
                        self._tidy(budget)
                    if not any_changed or sweep >= sweeps or not problem.on_cycle[stage[0]].any():
                        break

    def _rows_of(self, state: int) -> slice:
        return slice(self.sets.start[state], self.sets.start[state] + self.sets.size[state])

    @property
    def _bytes(self) -> int:
        return 16 * (self.sets.points.shape[1] + 1) * self._used + (self.nodes.bytes if self.nodes else 0)

    def _apply(self, changes: Changes, budget: Budget) -> None:
        if changes.size.max() > budget.set_size:
            raise OverBudget(f"a set of more than {budget.set_size:,} points")
        if self.nodes:
            is_new = changes.node == NEW_NODE
            changes.node[is_new] = self.nodes.add(changes.choice[is_new], changes.children)
        first, self._used = self._used, self._used + len(changes.points)
        sets = self.sets._replace(points=grown(self.sets.points, self._used), node=grown(self.sets.node, self._used))
        sets.points[first : self._used], sets.node[first : self._used] = changes.points, changes.node
        sets.start[changes.states], sets.size[changes.states] = first + offsets(changes.size)[:-1], changes.size
        self.sets = sets

    def _tidy(self, budget: Budget) -> None:
        """Now and then, free the points and nodes that were replaced."""
        if self._bytes < min(self._tidy_at, budget.memory // 2):
            return
        starts = offsets(self.sets.size)
        rows = np.repeat(self.sets.start - starts[:-1], self.sets.size) + np.arange(starts[-1])
        node = self.nodes.keep_only(self.sets.node[rows]) if self.nodes else self.sets.node[rows]
        self.sets, self._used = Sets(starts[:-1], self.sets.size, self.sets.points[rows], node), len(rows)
        self._tidy_at = max(SMALLEST_TIDY, 3 * self._bytes)
        budget.hold(self._bytes * 5 // 4)


class LowerSets(SetIteration):
    nodes: Nodes

    def __init__(self, problem: Problem, seeds: list[Stationary], precision: Precision) -> None:
        nodes = Nodes(problem.graph)
        seed_nodes = np.stack([nodes.add_stationary(seed.policy) for seed in seeds], axis=1)
        self._seeds, self._tolerance = seeds, precision.tolerance
        values = np.stack([seed.values for seed in seeds], axis=1)
        size = prune_each(values, seed_nodes, precision)
        kept = np.arange(len(seeds)) < size[:, None]
        super().__init__(problem, Sets(offsets(size)[:-1], size, values[kept], seed_nodes[kept]), nodes)

    def plan(self) -> Plan:
        """The root's set, with the seeds that thinning may have dropped from it: they include the extremes."""
        root = self.problem.root
        points = np.vstack([[seed.values[root] for seed in self._seeds], self.points_of(root)])
        kept = nondominated(points, self._tolerance)
        seeds, rows = kept[kept < len(self._seeds)], kept[kept >= len(self._seeds)] - len(self._seeds)
        seed_roots = np.array([self.nodes.add_stationary(self._seeds[seed].policy)[root] for seed in seeds], np.int64)
        roots = np.append(seed_roots, self.sets.node[self._rows_of(root)][rows])
        return self.nodes.plan(self.problem, points[kept], roots, self._seeds[-1].policy)


def upper_sets(problem: Problem) -> SetIteration:
    """For a problem whose ideal points are all zero."""
    states, objectives = len(problem.origin), problem.graph.reward.shape[1]
    sets = Sets(
        np.arange(states), np.ones(states, np.int64), np.zeros((states, objectives)), np.zeros(states, np.int64)
    )
    return SetIteration(problem, sets, None)


@kernel
def _take_stale(
    first: Ints,
    last: Ints,
    target: SmallInts,
    changed_at: Ints,
    backed_up_at: Ints,
    batch: int,
    layer: Ints,
    stale: Ints,
) -> int:
    """List the states of the layer that have not seen their successors' latest sets. Returns their count."""
    count = 0
    for state in layer:
        latest = 0
        for edge in range(first[state], last[state]):
            latest = max(latest, changed_at[target[edge]])
        if latest >= backed_up_at[state]:
            stale[count], backed_up_at[state] = state, batch
            count += 1
    return count
