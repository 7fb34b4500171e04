"""A Pareto front to a proven bound, in rounds on ever finer grids.

The front is the root's lower set. Its bound is the smaller of two measured gaps: to the halfspaces that scalar solves
prove, and to the root's upper set. The first is far cheaper and is tight where chance makes the front nearly convex.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from momdp_dsl import progress
from momdp_dsl.fronts.hulls import gap_to_polytope
from momdp_dsl.fronts.indicators import additive_epsilon
from momdp_dsl.fronts.workspace import Precision
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.jit import clock
from momdp_dsl.planning.budget import INTERRUPTED, Budget, OverBudget
from momdp_dsl.planning.ending import Problem
from momdp_dsl.planning.goal import Goal
from momdp_dsl.planning.hull import MAX_OBJECTIVES, Hull
from momdp_dsl.planning.iteration import LowerSets, SetIteration, upper_sets
from momdp_dsl.planning.nodes import Plan
from momdp_dsl.planning.scalar import Stationary
from momdp_dsl.planning.shortfall import shortfall_graph, without_idle_cycles
from momdp_dsl.planning.thinned import (
    MAX_SWEEPS,
    SLACK_SHARE,
    first_resolution,
    growth_factor,
    spread_of,
    thinned_plan,
)

# Upper sets rise a little with every backup, while lower sets keep true points, so the upper grid is the finer.
UPPER_GRID_SHARE = 1 / 3
SMALLEST_STEP = 1.15


@dataclass(frozen=True, eq=False)
class BoundedPlan:
    plan: Plan
    epsilon: Floats
    stopped: str | None = None  # what kept the bound from reaching the goal


def bounded_front(problem: Problem, extremes: list[Stationary], goal: Goal, budget: Budget) -> BoundedPlan:
    """Ctrl-C and a spent budget both return the best round so far."""
    hull = Hull(problem, extremes)
    points = hull.points
    columns = np.ptp(points, axis=0) / goal.direction(points, hull.tolerance)
    if len(columns) != 2 or columns[0] <= 1.5 * columns[1]:
        return _Rounds(problem, hull, goal, budget).run()

    # In the plane the grid cuts only the first objective, so that should be the one which needs fewer columns.
    def swapped(array: np.ndarray) -> np.ndarray:
        return array[..., ::-1].copy()

    found = bounded_front(
        replace(problem, graph=problem.graph._replace(reward=swapped(problem.graph.reward))),
        [Stationary(extreme.policy, swapped(extreme.values)) for extreme in reversed(extremes)],
        Goal(swapped(goal.amounts), swapped(goal.relative)),
        budget,
    )
    return BoundedPlan(replace(found.plan, points=swapped(found.plan.points)), swapped(found.epsilon), found.stopped)


class _Rounds:
    def __init__(self, problem: Problem, hull: Hull, goal: Goal, budget: Budget) -> None:
        self.problem, self.hull, self.goal, self.budget = problem, hull, goal, budget
        self.tolerance = hull.tolerance
        self.ideal = np.column_stack([solution.values[:, place] for place, solution in enumerate(hull.solutions)])
        self.upper: SetIteration | None = None
        self.upper_points = self.ideal[-1:]
        plan = LowerSets(problem, hull.solutions, Precision(self.tolerance, 0 * self.tolerance, False)).plan()
        self.best = self._bounded(plan, self._gap_to_upper(plan))

    def run(self) -> BoundedPlan:
        try:
            self._tighten()
        except OverBudget as limit:
            return replace(self.best, stopped=str(limit))
        except KeyboardInterrupt:
            return replace(self.best, stopped=INTERRUPTED)
        return self.best

    def _tighten(self) -> None:
        objectives = len(self.tolerance)
        points = self.best.plan.points
        resolution = first_resolution(objectives) * (np.ptp(points, axis=0) / self._direction(points)).max()
        convex_gap, step = math.inf, 1.0
        while self._excess(self.best) > 1:
            began = clock()
            grid = resolution * self._direction(self.best.plan.points)
            if (grid <= self.tolerance).all():
                raise OverBudget("rounding")
            label = f"bound {100 * self._share(self.best):.3g}% of the range, {len(self.best.plan.points):,} points"
            progress.report(label)
            plan, _ = thinned_plan(self.problem, self.hull, grid, self.budget, label)
            previous_gap = convex_gap
            convex_gap = gap_to_polytope(plan.points, *self.hull.planes(), self._direction(plan.points))
            self._offer(plan, min(convex_gap, self._gap_to_upper(plan)))
            has_stalled = convex_gap > max(previous_gap / step**0.6, 2 * resolution) or objectives > MAX_OBJECTIVES
            if self._excess(self.best) > 1 and (has_stalled or math.isinf(convex_gap)):
                self._lower_the_upper_sets(UPPER_GRID_SHARE * grid, label)
                self._offer(plan, self._gap_to_upper(plan))

            # The bound falls with the grid, and the time grows with about the square of the points.
            excess = self._excess(self.best)
            time_left = (self.budget.deadline - clock()) / max(clock() - began, 1e-3)
            affordable = max(0.8 * time_left, 0.0) ** (0.5 / max(objectives - 1, 1))
            step = max(min(growth_factor(objectives), 1.15 * excess, affordable), SMALLEST_STEP)
            resolution /= step

    def _lower_the_upper_sets(self, grid: Floats, label: str) -> None:
        if self.upper is None:
            shortfalls = without_idle_cycles(shortfall_graph(self.problem.graph, self.ideal), self.tolerance)
            self.upper = upper_sets(shortfalls)
        precision = Precision(self.tolerance, np.maximum(grid, self.tolerance), True)
        self.upper.run(precision, np.maximum(SLACK_SHARE * grid, self.tolerance), self.budget, MAX_SWEEPS, label)
        self.upper_points = self.ideal[-1] + self.upper.points_of(self.upper.problem.root)

    def _direction(self, points: Floats) -> Floats:
        return self.goal.direction(points, self.tolerance)

    def _gap_to_upper(self, plan: Plan) -> float:
        return additive_epsilon(plan.points, self.upper_points - self.tolerance, self._direction(plan.points))

    def _bounded(self, plan: Plan, gap: float) -> BoundedPlan:
        epsilon = gap * self._direction(plan.points)
        return BoundedPlan(plan, np.where((epsilon <= self.tolerance).all(), 0.0, epsilon))

    def _offer(self, plan: Plan, gap: float) -> None:
        self.best = min(self._bounded(plan, gap), self.best, key=self._excess)

    def _excess(self, found: BoundedPlan) -> float:
        """How many times too large the bound is."""
        return float((found.epsilon / self.goal.bound(found.plan.points, self.tolerance)).max())

    def _share(self, found: BoundedPlan) -> float:
        return float((found.epsilon / spread_of(found.plan.points, self.tolerance)).max())
