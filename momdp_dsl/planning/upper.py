"""Upper sets: for each state, points above the value of every policy. They are kept as shortfalls from the ideal."""

import numpy as np

from momdp_dsl.base import progress
from momdp_dsl.kernels.arrays import Floats, offsets, owners
from momdp_dsl.pareto.workspace import RELATIVE_TOLERANCE, ROUNDING, Precision
from momdp_dsl.planning.backup import backup_loss
from momdp_dsl.planning.budget import Budget
from momdp_dsl.planning.goal import EXACT_SHARE
from momdp_dsl.planning.iteration import SetIteration
from momdp_dsl.planning.shortfall import upper_problem
from momdp_dsl.planning.thinned import ThinnedSets

# A step of a staircase lies this share of a column inside it, so that thinning counts the point to that column.
INSIDE = 1e-6


class UpperSets:
    def __init__(self, thinned: ThinnedSets) -> None:
        self._thinned, self._ideal, seeds = thinned, thinned.extremes.ideal, thinned.extremes.solutions
        # Per state and objective, the best seed. The ideal's error goes with that seed's size.
        self._values, sizes = np.array([seed.values for seed in seeds]), np.array([seed.sizes for seed in seeds])
        self._best = self._values.argmax(axis=0)
        slack = EXACT_SHARE * np.take_along_axis(sizes, self._best[None], axis=0)[0]
        self._problem = upper_problem(thinned.lower.problem, self._ideal, slack)
        states = len(self._problem.origin)
        self._sets = SetIteration(self._problem, np.ones(states, np.int64), np.zeros((states, slack.shape[1])), None)

    def refined(self, grid: Floats, budget: Budget, label: str) -> Floats:
        """The root's set on this grid. Raises OverBudget."""
        coarseness = self._thinned.lower.sets.coarseness[self._problem.origin]
        if len(grid) == 2:
            self._thinned.refine_hull(grid, budget, label)
            self._sets = self._staircases(grid[0] * coarseness, budget, label)
        self._sets.sets.coarseness[:] = coarseness
        self._sets.run(Precision(RELATIVE_TOLERANCE, grid, True), budget, label)

        # Shortfalls are of one sign, so each backup lowers them by at most a share of themselves.
        lost = self._sets.batches * backup_loss(np.diff(self._problem.graph.edge_start), RELATIVE_TOLERANCE).max()
        shortfalls = np.minimum(self._sets.points_of(self._problem.root), 0.0) * max(1 - lost, 0.0)
        return self._ideal[-1] + np.minimum(shortfalls + 2 * ROUNDING * np.abs(self._ideal[-1]), 0.0)

    def _staircases(self, width: Floats, budget: Budget, label: str) -> SetIteration:
        """Sets just above each state's convex bound. Backups then only have to find the dents in it.

        A column's point is as high as the bound at its left edge. The last column is as high as the ideal.
        """
        origin = self._problem.origin
        ideal = self._ideal[origin]
        leftmost = self._values[self._best[origin, 1], origin, 0]
        columns = np.floor((ideal[:, 0] - leftmost).clip(0) / width) + 1
        budget.hold(100 * int(columns.sum()))
        starts = offsets(columns.astype(np.int64))
        state = owners(starts)
        column = np.arange(starts[-1]) - starts[state]
        right, left = (-(edge + INSIDE) * width[state] for edge in (column, column + 1))
        right[starts[:-1]], height = 0.0, np.zeros(len(state))
        for weights, heights in self._thinned.hull.planes_by_state():
            progress.report(label)
            budget.spend()
            if weights[1] > 0:
                rounding = 8 * ROUNDING * (np.abs(heights[origin]) + np.abs(ideal) @ weights)
                room = heights[origin] - ideal @ weights + rounding
                height = np.minimum(height, (room[state] - (1 + 8 * ROUNDING) * weights[0] * left) / weights[1])
        height[starts[1:] - 1] = 0.0
        return SetIteration(self._problem, columns.astype(np.int64), np.column_stack([right, height]), None)
