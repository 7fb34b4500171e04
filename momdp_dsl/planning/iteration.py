"""White's iteration: back up each state's set, stage by stage, until no set changes.

Lower sets start from stationary policies and hold true values at every moment. Upper sets lie above every
policy's value at every moment. So either may be stopped at any time.
"""

from contextlib import closing, suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from momdp_dsl.base import progress
from momdp_dsl.kernels.arrays import Bools, Floats, Ints, SmallInts, gather_spans, grown, offsets
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.pareto.dominance import nondominated, prune_each
from momdp_dsl.pareto.workspace import RELATIVE_TOLERANCE, Precision
from momdp_dsl.planning.backup import NEW_NODE, Sets
from momdp_dsl.planning.budget import Budget, OverBudget
from momdp_dsl.planning.ending import Problem, state_edges
from momdp_dsl.planning.nodes import Nodes, Plan, at_root
from momdp_dsl.planning.scalar import Stationary
from momdp_dsl.planning.workers import Changes, Workers

SMALLEST_TIDY = 1 << 25
NEVER_STALE = 2**62
# A thinned set changes only by more than this share of the grid. The share grows with the sweeps that add no
# points, so that the noise of thinning cannot keep a stage going for ever.
SLACK_SHARE, PATIENT_SWEEPS = 0.4, 12
# A sweep adds points if their number grows by more than this factor.
LEAST_GROWTH = 1.002


class _History(NamedTuple):
    """Per state: where its edges begin and end, and the batches in which it last changed and was last backed up."""

    first: Ints
    last: Ints
    changed_at: Ints
    backed_up_at: Ints


class SetIteration:
    """One set per state. `nodes` is None for upper sets, which stand for no policies."""

    def __init__(self, problem: Problem, size: Ints, points: Floats, nodes: Nodes | None) -> None:
        self.problem, self.nodes = problem, nodes
        self.batches = 0  # no point has been through more backups than this
        self._pinned = np.zeros(0, np.int64)  # nodes that stay even if no set has them: the seeds' roots
        self._used, self._tidy_at = len(points), SMALLEST_TIDY
        self.sets = Sets(offsets(size)[:-1], size, points, np.zeros(len(points), np.int64), np.ones(len(size)))

    def points_of(self, state: int) -> Floats:
        return self.sets.points[self._rows_of(state)]

    def run(self, precision: Precision, budget: Budget, label: str, frozen: Bools | None = None) -> None:
        """The `frozen` states keep their sets. Raises OverBudget."""
        problem = self.problem
        first, last = state_edges(problem.graph)
        changed_at, backed_up_at = np.zeros(len(first), np.int64), np.full(len(first), -1)
        if frozen is not None:
            backed_up_at[frozen] = NEVER_STALE
        history, stale = _History(first, last, changed_at, backed_up_at), np.empty(len(first), np.int64)
        with closing(Workers(problem.graph, precision, budget)) as workers:
            for number, stage in enumerate(problem.stages):
                idle_sweeps = most_points = 0
                report = partial(progress.report, label, number / len(problem.stages) if number else None)
                while True:
                    slack = SLACK_SHARE * (1 + (idle_sweeps / PATIENT_SWEEPS) ** 2) * precision.grid
                    workers.slack, any_changed = precision._replace(grid=slack), False
                    for layer in stage:
                        report()
                        budget.spend()
                        self.batches = batch = self.batches + 1
                        count = _take_stale(history, problem.graph.target, batch, layer, stale)
                        for changes in workers.back_up(self.sets, stale[:count], report) if count else ():
                            self._apply(changes)
                            changed_at[changes.states], any_changed = batch, True
                        self._tidy(budget)
                    if not any_changed or not problem.on_cycle[stage[0]].any():
                        break
                    points = sum(int(self.sets.size[layer].sum()) for layer in stage)
                    idle_sweeps += points <= LEAST_GROWTH * most_points
                    most_points = max(points, most_points)

    def _rows_of(self, state: int) -> slice:
        return slice(self.sets.start[state], self.sets.start[state] + self.sets.size[state])

    @property
    def _bytes(self) -> int:
        return 16 * (self.sets.points.shape[1] + 1) * self._used + (self.nodes.bytes if self.nodes else 0)

    def _apply(self, changes: Changes) -> None:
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
        starts, rows = gather_spans(self.sets.start, self.sets.size)
        node = self.sets.node[rows]
        if self.nodes:
            node, self._pinned = np.split(self.nodes.keep_only(np.append(node, self._pinned)), [len(node)])
        self.sets = self.sets._replace(start=starts[:-1], points=self.sets.points[rows], node=node)
        self._used = len(rows)
        self._tidy_at = max(SMALLEST_TIDY, 3 * self._bytes)
        budget.hold(self._bytes * 5 // 4)


class LowerSets(SetIteration):
    nodes: Nodes

    def __init__(self, problem: Problem, tolerance: float = RELATIVE_TOLERANCE) -> None:
        objectives = problem.graph.reward.shape[1]
        no_points = np.zeros((0, objectives))
        super().__init__(problem, np.zeros(len(problem.origin), np.int64), no_points, Nodes(problem.graph))
        self.seeds: list[Stationary] = []
        self._exactly = Precision(tolerance, np.zeros(objectives), False)

    def add_seeds(self, seeds: list[Stationary], budget: Budget) -> None:
        """Raises OverBudget."""
        found = []
        for seed in seeds:
            budget.spend()
            found.append((seed.values, self.nodes.add_stationary(seed)))
        self.add_points(found)
        self.seeds += seeds
        self._pinned = np.append(self._pinned, [node[-1] for _, node in found])

    def add_points(self, seeds: list[tuple[Floats, Ints]]) -> None:
        """Each gives a value and its node for every state."""
        sets = self.sets
        starts = offsets(sets.size + len(seeds))
        points, node = np.empty((starts[-1], sets.points.shape[1])), np.empty(starts[-1], np.int64)
        for place, seed in enumerate(seeds):
            points[starts[:-1] + place], node[starts[:-1] + place] = seed
        old, new = gather_spans(sets.start, sets.size)[1], gather_spans(starts[:-1] + len(seeds), sets.size)[1]
        points[new], node[new] = sets.points[old], sets.node[old]
        size = prune_each(points, node, starts, self._exactly)
        self.sets, self._used = Sets(starts[:-1], size, points, node, sets.coarseness), len(points)

    def boxes(self) -> tuple[Floats, Floats]:
        """Per state, the corners below and above its set."""
        starts, rows = gather_spans(self.sets.start, self.sets.size)
        points = self.sets.points[rows]
        return np.minimum.reduceat(points, starts[:-1]), np.maximum.reduceat(points, starts[:-1])

    def plan_so_far(self, memory: int) -> Plan:
        """After a run that was cut short: pass on to the root what the start states have gained."""
        graph, root = self.problem.graph, self.problem.root
        if graph.edge_start[-1] - graph.edge_start[-2] == 1:  # with several starts, the sum would take too long
            with suppress(OverBudget), closing(Workers(graph, self._exactly, Budget(memory))) as workers:
                for changes in workers.back_up(self.sets, np.array([root]), lambda: None):
                    self._apply(changes)
        return self.plan()

    def run_exactly(self, seeds: list[Stationary], budget: Budget, label: str, frozen: Bools | None = None) -> Plan:
        """Start from the seeds, and thin nothing. Raises OverBudget, after which these sets are of no more use."""
        if self.problem.on_cycle.any():  # elsewhere one backup gives all of a set, so seeds add nothing
            self.add_seeds(seeds, budget)
            self.sets.size[~(self.problem.on_cycle if frozen is None else self.problem.on_cycle | frozen)] = 0
        self.run(self._exactly, budget, label, frozen)
        rows, is_pruned = self._rows_of(self.problem.root), self._exactly.tolerance == RELATIVE_TOLERANCE
        points, roots = self.sets.points[rows], self.sets.node[rows]
        return self.nodes.plan(self.problem, points, roots, seeds, is_pruned=is_pruned)

    def plan(self) -> Plan:
        """The root's set, with the seeds that thinning may have dropped from it: they include the extremes."""
        root = self.problem.root
        points = np.vstack([self.points_of(root), at_root(self.seeds)[0]])
        roots = np.append(self.sets.node[self._rows_of(root)], self._pinned)
        kept = nondominated(points)
        return self.nodes.plan(self.problem, points[kept], roots[kept], self.seeds, is_pruned=True)


@kernel
def _take_stale(history: _History, target: SmallInts, batch: int, layer: Ints, stale: Ints) -> int:
    """List the states of the layer that have not seen their successors' latest sets. Returns their count."""
    first, last, changed_at, backed_up_at = history
    count = 0
    for state in layer:
        latest = 0
        for edge in range(first[state], last[state]):
            latest = max(latest, changed_at[target[edge]])
        if latest >= backed_up_at[state]:
            stale[count], backed_up_at[state] = state, batch
            count += 1
    return count
