"""Upper sets: for each state, points above the value of every policy. They are kept as shortfalls from the ideal."""

import numpy as np

from momdp_dsl.fronts.workspace import Precision
from momdp_dsl.kernels.arrays import Floats, offsets, owners
from momdp_dsl.planning.budget import Budget
from momdp_dsl.planning.iteration import SetIteration
from momdp_dsl.planning.scalar import ideal_points
from momdp_dsl.planning.shortfall import shortfall_graph, without_idle_cycles
from momdp_dsl.planning.thinned import ThinnedSets


class UpperSets:
    def __init__(self, thinned: ThinnedSets) -> None:
        self._thinned, self._tolerance = thinned, thinned.hull.tolerance
        self._extremes = thinned.hull.solutions[: len(self._tolerance)]
        self._ideal = ideal_points(self._extremes)
        self._problem = without_idle_cycles(shortfall_graph(thinned.lower.problem.graph, self._ideal), self._tolerance)
        states = len(self._problem.origin)
        self._sets = SetIteration(
            self._problem, np.ones(states, np.int64), np.zeros((states, len(self._tolerance))), None
        )

    def refined(self, grid: Floats, budget: Budget, label: str) -> Floats:
        """The root's set on this grid. Raises OverBudget."""
        grid = np.maximum(grid, self._tolerance)
        coarseness = self._thinned.lower.sets.coarseness[self._problem.origin]
        if len(grid) == 2:
            self._thinned.refine_hull(grid, budget)
            self._sets = self._staircases(grid[0] * coarseness, budget)
        self._sets.sets.coarseness[:] = coarseness
        self._sets.run(Precision(self._tolerance, grid, True), budget, label)
        return self._ideal[-1] + self._sets.points_of(self._problem.root)

    def _staircases(self, width: Floats, budget: Budget) -> SetIteration:
        """Sets just above each state's convex bound. Backups then only have to find the dents in it.

        A column's point is as high as the bound at its left edge. The last column is as high as the ideal.
        """
        origin = self._problem.origin
        ideal = self._ideal[origin]
        columns = ((ideal[:, 0] - self._extremes[1].values[origin, 0]).clip(0) / width).astype(np.int64) + 1
        budget.hold(100 * int(columns.sum()))
        starts = offsets(columns)
        state = owners(starts)
        right = (starts[state] - np.arange(starts[-1])) * width[state]
        left, height = right - width[state], np.zeros(len(state))
        for weights, heights in self._thinned.hull.planes_by_state():
            budget.spend()
            if weights[1] > 0:
                room = heights[origin] - ideal @ weights + self._tolerance @ weights
                height = np.minimum(height, (room[state] - weights[0] * left) / weights[1])
        height[starts[1:] - 1] = 0.0
        # Just inside the column, so that thinning counts the point to it.
        right -= np.minimum(1e-6 * width, 0.5 * self._tolerance[0])[state]
        return SetIteration(self._problem, columns, np.column_stack([right, height]), None)
