"""The convex front, by scalar solves at the corner weights of the points found so far.

This is optimistic linear support (Roijers, Whiteson and Oliehoek 2015). Each corner has a proved height that no policy
passes, from a solve or, as the optimum is convex in the weights, from the corners that it lies between. The largest gap
between a height and the points bounds how far any policy, randomised or not, lies above a mixture of them.
"""

from collections.abc import Callable

import numpy as np

from momdp_dsl.base import progress
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.rows import float_keys
from momdp_dsl.pareto.envelope import Envelope
from momdp_dsl.planning.budget import BY_ROUNDING, Budget, OverBudget
from momdp_dsl.planning.ending import Problem
from momdp_dsl.planning.goal import spread_of
from momdp_dsl.planning.scalar import EDGES_FOR_THREADS, Extremes, Search, Stationary, run_all

MAX_OBJECTIVES = 6
MAX_CORNERS = 500_000
# Shares of a point's size. It enters the envelope RAISED, which moves a corner that it shares with far smaller points
# to where its own rounding no longer hides their differences. It is NEW if it lies that far above the envelope. A
# height within ALLOWANCE of it leaves no gap.
RAISED, NEW, ALLOWANCE = 1e-12, 1e-11, 5e-10
# A rough solve may be off by this share of the aim.
SLACK_SHARE = 0.2
SMALLEST_BATCH, LARGEST_BATCH = 2, 16


class Hull:
    def __init__(self, problem: Problem, extremes: Extremes) -> None:
        self._problem = problem
        self.solutions = extremes.solutions[:1]  # a solution's place is its label in the envelope
        self._envelope = Envelope(*_raised(self.solutions[0]), ALLOWANCE, extremes.ideal[-1])
        # By weights: those, and their ceilings, which are kept for every state only with two objectives.
        self._planes: dict[bytes, tuple[Floats, Floats]] = {}
        self._finished: set[bytes] = set()  # weights that were solved as far as can be
        for unit, ceiling in zip(np.eye(extremes.ideal.shape[1]), extremes.ideal.T, strict=True):
            self._note(unit, ceiling)
            self._finished.add(_key(unit))
        for solution in extremes.solutions[1:]:
            self._add(solution)

    @property
    def points(self) -> Floats:
        return np.array([solution.values[-1] for solution in self.solutions])

    @property
    def sizes(self) -> Floats:
        return self._envelope.points.sizes[: len(self.solutions)]

    def planes(self) -> tuple[Floats, Floats]:
        """Weights and heights such that `weights @ x <= heights` for the value x of every policy."""
        planes = self._planes.values()
        return np.array([weights for weights, _ in planes]), np.array([ceiling[-1] for _, ceiling in planes])

    def planes_by_state(self) -> list[tuple[Floats, Floats]]:
        """As `planes`, with a height for every state. Only for two objectives."""
        return list(self._planes.values())

    def gap(self, scale: Floats) -> float:
        """Every policy's value is at most `gap * scale` above some mixture of the points; 0 if the hull is exact."""
        corners, alive = self._envelope.corners, self._envelope.alive
        excess = corners.height[alive] - corners.floor[alive]
        if excess.max() <= 0:
            return 0.0
        units, largest = corners.weights[alive] @ scale, self.sizes[corners.labels[alive].clip(0)].max(axis=1)
        return float(((excess + 2 * ALLOWANCE * (corners.weights[alive] * largest).sum(axis=1)) / units).max())

    def refine(self, aim: Callable[["Hull"], Floats], budget: Budget) -> None:
        """Add vertices until no policy lies `aim(self)` above the points. Raises OverBudget."""
        while True:
            corners, alive, allowed = self._envelope.corners, self._envelope.alive, aim(self)
            if len(alive) > MAX_CORNERS:
                raise OverBudget(f"the limit of {MAX_CORNERS:,} corner weights")
            weights, excess = corners.weights[alive], corners.height[alive] - corners.floor[alive]
            is_open = np.flatnonzero(excess > weights @ allowed)
            if len(is_open) == 0:
                return
            spread = spread_of(self._envelope.points.values[: len(self.solutions)], self.sizes)
            shares = excess[is_open] / (weights[is_open] @ spread)
            with progress.stage(f"bound {100 * shares.max():.3g}% of the range, {len(self.solutions):,} vertices"):
                if not self._solve_some(alive[is_open[np.argsort(-shares, kind="stable")]], allowed, budget):
                    raise OverBudget(BY_ROUNDING)

    def _solve_some(self, worst_first: Ints, aim: Floats, budget: Budget) -> bool:
        """Says whether any of the corners could be improved."""
        at_once, wanted = _batch_sizes(len(worst_first), self._problem.bellman.edges)
        batch: dict[bytes, int] = {}
        has_improved = False
        labels = self._envelope.corners.labels[worst_first]
        for corner, own in zip(worst_first.tolist(), labels, strict=True):
            corners = self._envelope.corners
            if not corners.is_alive[corner] or own.max() != corners.labels[corner].max():
                continue  # a vertex found meanwhile has cut it off
            key = _key(corners.weights[corner])
            if key in self._planes and self._planes[key][1][-1] < corners.height[corner]:
                corners.height[corner], has_improved = self._planes[key][1][-1], True
            elif key not in self._finished:
                batch[key], wanted, has_improved = corner, wanted - 1, True
            if len(batch) == at_once:
                self._solve(batch, aim, budget)
                batch = {}
                if wanted <= 0:
                    break
        self._solve(batch, aim, budget)
        return has_improved

    def _solve(self, batch: dict[bytes, int], aim: Floats, budget: Budget) -> None:
        problem, corners = self._problem, self._envelope.corners
        found: dict[int, Search] = {}

        def solve(corner: int, budget: Budget) -> None:
            weights, start = corners.weights[corner].copy(), self.solutions[corners.smallest[corner]]
            new_above = corners.score[corner] + NEW * (start.sizes[-1] @ weights)
            search = Search(problem, weights, start)
            search.run(budget, min(new_above, corners.floor[corner]) + aim @ weights, SLACK_SHARE * aim @ weights)
            found[corner] = search

        budget.spend()
        run_all(problem, solve, list(batch.values()), budget)
        fresh = []
        for key, corner in batch.items():
            search, weights = found[corner], corners.weights[corner].copy()
            assert search.best
            corners.height[corner] = min(corners.height[corner], search.ceiling[-1])
            self._note(weights, search.ceiling)
            if corners.height[corner] - corners.floor[corner] > aim @ weights:
                self._finished.add(key)
            fresh.append((weights, search.best))
        for weights, best in fresh:
            rival = (self._envelope.points.values[: len(self.solutions)] @ weights).max()
            if (best.values[-1] - NEW * best.sizes[-1]) @ weights > rival:
                self._add(best)
        first = self.solutions[0]
        by_state = len(self._planes) * (len(aim) == 2)
        budget.hold(
            len(self.solutions) * (2 * first.values.nbytes + first.policy.nbytes) + by_state * first.policy.nbytes
        )
        budget.spend(len(batch) * (30_000 + 100 * problem.bellman.edges))

    def _add(self, solution: Stationary) -> None:
        self.solutions.append(solution)
        self._envelope.add(*_raised(solution))

    def _note(self, weights: Floats, ceiling: Floats) -> None:
        self._planes[_key(weights)] = weights, (ceiling if len(weights) == 2 else ceiling[-1:]).copy()


def _batch_sizes(open_corners: int, edges: int) -> tuple[int, int]:
    """How many corners to solve side by side, and how many before all are ranked again."""
    if edges < EDGES_FOR_THREADS:
        return 1, max(open_corners // 4, 4)
    at_once = min(max(open_corners // 8, SMALLEST_BATCH), LARGEST_BATCH)
    return at_once, max(open_corners // 4, at_once)


def _raised(solution: Stationary) -> tuple[Floats, Floats]:
    return solution.values[-1] + RAISED * solution.sizes[-1], solution.sizes[-1]


def _key(weights: Floats) -> bytes:
    return float_keys(weights).tobytes()
