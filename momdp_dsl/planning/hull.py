"""The convex front, by scalar solves at the corner weights of the points found so far.

This is optimistic linear support (Roijers, Whiteson and Oliehoek 2015), in rounds. After a round, the largest gain at
any corner bounds how far any policy, randomised or not, lies above a mixture of the points.
"""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from momdp_dsl.fronts.hulls import best_scores, corner_weights
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.rows import float_keys
from momdp_dsl.planning.budget import THREADS, Budget, OverBudget
from momdp_dsl.planning.ending import Problem
from momdp_dsl.planning.scalar import Extremes, Stationary, best_for, tolerance_of

MAX_OBJECTIVES = 6
MAX_CORNERS = 150_000
# Smaller solves are mostly Python, which threads do not speed up.
EDGES_FOR_THREADS = 8_000


class Hull:
    def __init__(self, problem: Problem, found: Extremes) -> None:
        extremes = found.solutions
        self._problem = problem
        self.solutions = list(extremes)
        self.tolerance = tolerance_of(problem, extremes)
        self._planes: dict[bytes, tuple[Floats, Floats]] = {}  # by weights: those, and the best point for them
        self._heights: dict[bytes, Floats] = {}  # by weights, in the plane only: the optimum in every state
        self._spare: dict[bytes, Stationary] = {}  # by point: solutions that are not among the vertices yet
        for unit, extreme in zip(np.eye(len(extremes)), extremes, strict=True):
            self._note(unit, extreme)
        # For each corner weight of the last whole round, how far the optimum was above the points.
        self._corners = np.eye(len(extremes)).mean(axis=0, keepdims=True)
        self._excess = np.array([math.inf])

    @property
    def points(self) -> Floats:
        return np.array([solution.values[-1] for solution in self.solutions])

    def planes(self) -> tuple[Floats, Floats]:
        """Weights and heights such that `weights @ x <= heights` for the value x of every policy."""
        weights, points = (np.array(part) for part in zip(*self._planes.values(), strict=True))
        return weights, (weights * points).sum(axis=1)

    def planes_by_state(self) -> list[tuple[Floats, Floats]]:
        """As `planes`, with a height for every state. Only for two objectives."""
        return [(self._planes[key][0], heights) for key, heights in self._heights.items()]

    def gap(self, scale: Floats) -> float:
        """Every policy's value is at most `gap * scale` above some mixture of the points, rounding aside."""
        points = self.points
        to_ideal = (np.maximum(points.max(axis=0) - points - self.tolerance, 0) / scale).max(axis=1).min()
        return float(min(to_ideal, (self._excess / (self._corners @ scale)).max()))

    def refine(self, aim: Callable[[Floats], Floats], budget: Budget) -> None:
        for _ in self.rounds(aim, budget):
            pass

    def rounds(self, aim: Callable[[Floats], Floats], budget: Budget) -> Iterator[None]:
        """Add vertices until none lies `aim(points)` above the points. Yields after each round. Raises OverBudget."""
        while True:
            points = self.points
            corners = corner_weights(points, self.tolerance)
            if len(corners) > MAX_CORNERS:
                raise OverBudget(f"the limit of {MAX_CORNERS:,} corner weights")
            keys = [_key(corner) for corner in corners]
            self._solve([corner for corner, key in zip(corners, keys, strict=True) if key not in self._planes], budget)
            optima = np.array([self._planes[key][1] for key in keys])
            excess = (corners * optima).sum(axis=1) - best_scores(points, corners) - corners @ self.tolerance
            self._corners, self._excess = corners, np.maximum(excess, 0.0)
            yield
            urgency = excess / (corners @ np.maximum(aim(points), 1e-3 * self.tolerance))
            if urgency.max() <= 1:
                return
            # Beyond two objectives, corners multiply much faster than vertices; grow slowly so that rounds stay short.
            room = len(points) * (1 if points.shape[1] == 2 else 1 / (points.shape[1] - 2)) + 2
            worst_first = np.argsort(-urgency, kind="stable")[: int((urgency > 1).sum())]
            for key in list(dict.fromkeys(self._point_key(optimum) for optimum in optima[worst_first]))[: int(room)]:
                self.solutions.append(self._spare.pop(key))

    def _note(self, weights: Floats, best: Stationary) -> None:
        self._planes[_key(weights)] = weights, best.values[-1].copy()
        if len(weights) == 2:
            self._heights[_key(weights)] = best.values @ weights

    def _point_key(self, point: Floats) -> bytes:
        return (np.round(point / (0.25 * self.tolerance)) + 0.0).tobytes()

    def _solve(self, corners: list[Floats], budget: Budget) -> None:
        problem, points = self._problem, self.points
        edges = len(problem.graph.target)

        def solve(weights: Floats) -> tuple[Stationary, bool]:
            budget.spend()
            start = self.solutions[int((points @ weights).argmax())]
            best = best_for(problem, weights, start)
            return best, (best.values[-1] - start.values[-1] - 0.5 * self.tolerance) @ weights > 0

        pool = ThreadPoolExecutor(THREADS)
        try:
            solved = pool.map(solve, corners) if edges >= EDGES_FOR_THREADS else map(solve, corners)
            for weights, (best, is_new) in zip(corners, solved, strict=True):
                if is_new:
                    self._spare.setdefault(self._point_key(best.values[-1]), best)
                self._note(weights, best)
                budget.spend(30_000 + 100 * edges)
                kept = len(self.solutions) + len(self._spare)
                budget.hold(kept * best.values.nbytes + (kept + len(self._heights)) * best.policy.nbytes)
        finally:
            pool.shutdown(cancel_futures=True)


def _key(weights: Floats) -> bytes:
    return float_keys(weights).tobytes()
