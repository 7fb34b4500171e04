"""A Pareto front to a proven bound, in rounds on ever finer grids.

The front is the root's lower set. Its bound is the smaller of two measured gaps: to the halfspaces that scalar solves
prove, and to the root's upper set. The first is far cheaper and is tight where chance makes the front nearly convex.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from momdp_dsl.base import progress
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.jit import clock
from momdp_dsl.pareto.indicators import additive_epsilon
from momdp_dsl.pareto.polytopes import gap_to_polytope
from momdp_dsl.pareto.workspace import RELATIVE_TOLERANCE, ROUNDING
from momdp_dsl.planning.budget import BY_ROUNDING, INTERRUPTED, Budget, OverBudget, OverMemory
from momdp_dsl.planning.ending import Problem
from momdp_dsl.planning.exactness import IDEAL_SHARE, is_ideal
from momdp_dsl.planning.goal import Goal, spread_of
from momdp_dsl.planning.hull import MAX_OBJECTIVES
from momdp_dsl.planning.nodes import Plan, at_root, stationary_plan
from momdp_dsl.planning.scalar import Extremes, Stationary
from momdp_dsl.planning.thinned import ThinnedSets, first_resolution, growth_factor
from momdp_dsl.planning.upper import UpperSets

SMALLEST_STEP = 1.15
# A bound that is too large by less than this factor may not need another whole round.
NEAR_MISS = 1.3
# Once upper sets have run out of memory, lower ones go on while each round brings the bound under this share.
USEFUL_GAIN = 0.98
# Past the deadline, measuring the gap of what has been found may take this long.
GRACE_SECONDS = 1.0
# Two objectives are swapped if the first needs this many times the columns of the second.
WORTH_SWAPPING = 1.5
# A round may take this share of the time left, and aims this factor beyond the goal.
TIME_SHARE, OVERSHOOT = 0.7, 1.3
# Lower sets are coarse while their grid is over this share of the gap, or this many times the upper sets' grid.
COARSE_IN_GAP, COARSE_BESIDE_UPPER = 0.25, 8
# A convex gap within this many cells of the grid is due to thinning, so a finer grid will lower it.
CELLS_OF_THINNING = 3


@dataclass(frozen=True, eq=False)
class BoundedPlan:
    plan: Plan
    epsilon: Floats
    stopped: str | None = None  # what kept the bound from reaching the goal


def front_of_extremes(problem: Problem, extremes: Extremes, stopped: str | None) -> BoundedPlan:
    """With no sets at all: the bound is the way from one of the points to the ideal."""
    plan, ideal = stationary_plan(problem, extremes.solutions), extremes.ideal[-1]
    if is_ideal(plan.points, plan.sizes, ideal).all(axis=1).any():
        return BoundedPlan(plan, np.zeros(len(ideal)))
    gaps = np.maximum(ideal - plan.points, 0.0) * (1 + 4 * ROUNDING)
    return BoundedPlan(plan, gaps[(gaps / spread_of(plan.points, plan.sizes)).max(axis=1).argmin()], stopped)


def bounded_front(problem: Problem, extremes: Extremes, goal: Goal, budget: Budget) -> BoundedPlan:
    """Ctrl-C and a spent budget both return the best round so far."""
    points, sizes = at_root(extremes.solutions)
    columns = np.ptp(points, axis=0) / goal.direction(points, sizes)
    if len(columns) != 2 or columns[0] <= WORTH_SWAPPING * columns[1]:
        return _Rounds(problem, extremes, goal, budget).run()

    # In the plane the grid cuts only the first objective, so that should be the one which needs fewer columns.
    def swapped(array: np.ndarray) -> np.ndarray:
        return array[..., ::-1].copy()

    seeds = [Stationary(seed.policy, swapped(seed.values), swapped(seed.sizes)) for seed in extremes.solutions[::-1]]
    found = _Rounds(
        problem.with_rewards(swapped(problem.graph.reward)),
        Extremes(seeds, swapped(extremes.ideal), extremes.stopped),
        Goal(swapped(goal.amounts), swapped(goal.relative)),
        budget,
    ).run()
    plan = replace(found.plan, points=swapped(found.plan.points), sizes=swapped(found.plan.sizes))
    return BoundedPlan(plan, swapped(found.epsilon), found.stopped)


@dataclass
class _Pace:
    """How fine one kind of set is, in multiples of the goal."""

    resolution: float
    objectives: int
    seconds: float = 0.0  # of its last round

    def advance(self, excess: float, budget: Budget) -> float:
        """The bound falls with the grid, and the time grows with about the square of the points. Returns the step."""
        if self.seconds == 0:
            return 1.0
        slowdown = max(TIME_SHARE * (budget.deadline - clock()) / self.seconds, 0.0)
        affordable = slowdown ** (0.5 / max(self.objectives - 1, 1))
        step = max(min(growth_factor(self.objectives), OVERSHOOT * excess, affordable), SMALLEST_STEP)
        self.resolution /= step
        return step


class _Rounds:
    def __init__(self, problem: Problem, extremes: Extremes, goal: Goal, budget: Budget) -> None:
        self.goal, self.budget = goal, budget
        self.thinned = ThinnedSets(problem, extremes)
        self.upper_points = extremes.ideal[-1:]
        self.best = front_of_extremes(problem, extremes, None)

    def run(self) -> BoundedPlan:
        try:
            try:
                self._tighten()
            except OverBudget as limit:
                if self.thinned.lower.seeds:
                    plan = self.thinned.lower.plan_so_far(self.budget.memory)
                    self._offer(plan, min(self._gap_to_upper(plan), self._convex_gap(plan)))
                return replace(self.best, stopped=str(limit) if self._excess(self.best) > 1 else None)
        except KeyboardInterrupt:
            return replace(self.best, stopped=INTERRUPTED)
        return self.best

    def _tighten(self) -> None:
        """Refine the lower sets while that lowers the convex gap or their grid is a real part of the gap."""
        objectives, plan = len(self.best.epsilon), self.best.plan
        extent = np.ptp(plan.points, axis=0) if len(plan.points) > 1 else self.best.epsilon
        coarsest = first_resolution(objectives) * (extent / self._direction(plan)).max()
        lower, upper = _Pace(coarsest, objectives), _Pace(coarsest, objectives)
        upper_sets, has_stalled = None, False
        upper_limit: OverMemory | None = None
        convex_gap = upper_gap = math.inf
        while (excess := self._excess(self.best)) > 1:
            label = f"bound {100 * self._share(self.best):.3g}% of the range, {len(self.best.plan.points):,} points"
            progress.report(label)
            gap, began = min(convex_gap, upper_gap), clock()
            is_coarse = lower.resolution > min(COARSE_IN_GAP * gap, COARSE_BESIDE_UPPER * upper.resolution)
            if upper_limit or not has_stalled or is_coarse:
                step = lower.advance(excess, self.budget)
                before = convex_gap
                plan, convex_gap = self._lower_round(self._grid(lower), label)
                has_stalled = convex_gap > max(before / step**0.5, CELLS_OF_THINNING * lower.resolution)
                has_stalled |= objectives > MAX_OBJECTIVES or math.isinf(convex_gap)
                lower.seconds = clock() - began
            else:
                upper.advance(excess * max(upper_gap / gap, 1) if gap < math.inf else excess, self.budget)
                try:
                    upper_sets = upper_sets or UpperSets(self.thinned)
                    self.upper_points = upper_sets.refined(self._grid(upper), self.budget, label)
                except OverMemory as limit:
                    upper_sets, upper_limit = None, limit.with_traceback(None)
                    continue
                upper.seconds = clock() - began
            upper_gap = self._gap_to_upper(plan)
            self._offer(plan, min(convex_gap, upper_gap))
            if upper_limit and self._excess(self.best) > max(USEFUL_GAIN * excess, 1):
                raise upper_limit

    def _lower_round(self, grid: Floats, label: str) -> tuple[Plan, float]:
        """The new front, and its convex gap."""
        plan = self.thinned.refined(grid, self.budget, label)
        gap = self._convex_gap(plan)
        if 1 < self._excess(self._bounded(plan, gap)) < NEAR_MISS:
            self._offer(plan, gap)
            plan = self.thinned.refined_at_start(grid, self.budget, label)
            gap = self._convex_gap(plan)
        return plan, gap

    def _grid(self, pace: "_Pace") -> Floats:
        plan = self.best.plan
        direction, spread = self._direction(plan), spread_of(plan.points, plan.sizes)
        grid = pace.resolution * direction
        # A flat objective may be asked for to rounding, yet must be thinned like the others where it does vary.
        is_flat = np.ptp(plan.points, axis=0) < spread
        if not is_flat.all():
            grid[is_flat] = np.maximum(grid, (grid / spread)[~is_flat].min() * spread)[is_flat]
        if (grid <= RELATIVE_TOLERANCE * np.maximum(plan.sizes.max(axis=0), spread)).all():
            raise OverBudget(BY_ROUNDING)
        return grid

    def _direction(self, plan: Plan) -> Floats:
        return self.goal.direction(plan.points, plan.sizes)

    def _offer(self, plan: Plan, gap: float) -> None:
        self.best = min(self._bounded(plan, gap), self.best, key=self._excess)

    def _convex_gap(self, plan: Plan) -> float:
        """Infinite if it is no use beside the upper sets, once there are some."""
        known = self._gap_to_upper(plan) if len(self.upper_points) > 1 else math.inf
        planes, deadline = self.thinned.hull.planes(), self.budget.deadline + GRACE_SECONDS
        return gap_to_polytope(plan.points, *planes, self._direction(plan), known, deadline)

    def _gap_to_upper(self, plan: Plan) -> float:
        raised = self.upper_points + 8 * ROUNDING * np.abs(self.upper_points)
        gap = additive_epsilon(plan.points, raised, self._direction(plan), self.budget.deadline + GRACE_SECONDS)
        return gap * (1 + 8 * ROUNDING)

    def _bounded(self, plan: Plan, gap: float) -> BoundedPlan:
        """A gap that is small beside every point's own size is a proof that the front is exact."""
        epsilon = gap * self._direction(plan)
        return BoundedPlan(plan, np.where((epsilon <= IDEAL_SHARE * plan.sizes).all(), 0.0, epsilon))

    def _excess(self, found: BoundedPlan) -> float:
        """How many times too large the bound is."""
        return float((found.epsilon / self.goal.bound(found.plan.points, found.plan.sizes)).max())

    def _share(self, found: BoundedPlan) -> float:
        return float((found.epsilon / spread_of(found.plan.points, found.plan.sizes)).max())
