"""Iterative solves of one large component of a chain: sliding sweeps if it drifts, and otherwise BiCGSTAB."""

import math
from collections.abc import Callable

import numpy as np

from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.planning.bellman import EDGES_PER_SLICE
from momdp_dsl.planning.budget import Budget
from momdp_dsl.planning.krylov import Bicgstab, Vectors
from momdp_dsl.planning.rows import Rows, relax

SAMPLED_EDGES = 256
# Sliding sweeps take each row this often, need a chain of this many windows, and go on while they gain this factor.
PASSES, FEWEST_WINDOWS, USEFUL_GAIN = 20, 3, 10
FIRST_PATIENCE, MOST_STEPS = 100, 6400
FINEST_REDUCTION = 1e-13
# A step this many times the residual shows a chain too slow for doubles to follow.
SLOWEST = 1e11


class Block:
    """The rows first..last - 1, which reach one another. Those before them are solved."""

    def __init__(self, rows: Rows, first: int, last: int, drifts: bool) -> None:
        self.rows, self.first, self.last, self.own = rows, first, last, slice(first, last)
        self.edges = int(sum(side.start[last] - side.start[first] for side in (rows.lower, rows.upper))) + 1
        start = rows.upper.start.view(np.int64)
        sample = np.arange(start[first], start[last], (start[last] - start[first]) // SAMPLED_EDGES + 1)
        reach = np.sort(np.append(rows.upper.column[sample] - (start.searchsorted(sample, "right") - 1), 1))
        self.width = int(reach[len(reach) * 9 // 10])  # how far ahead most edges reach
        self.slides = drifts and last - first > FEWEST_WINDOWS * PASSES * self.width

    def backed_up(self, b: Floats, x: Floats, scratch: Floats) -> Floats:
        relax(self.rows, self.first, self.last, b, x, scratch, self.last - self.first, 1)
        return scratch[self.own].copy()

    def inflow(self, b: Floats, x: Floats, scratch: Floats) -> Floats:
        """Each row's reward, with what it gets from earlier components. It clears the block's own x."""
        x[self.own] = 0.0
        return self.backed_up(b, x, scratch)

    def improve(
        self,
        b: Floats,
        x: Floats,
        tolerance: Floats,
        reduction: float,
        vectors: Vectors,
        gives_up: Callable[[int], bool],
        budget: Budget,
    ) -> int:
        """Move x until each residual is within its tolerance, or all have fallen by `reduction`. Returns the passes
        over the edges that it took. `gives_up(passes)` is asked now and then if that goes badly.
        """
        residual, largest = self._residual(b, x, tolerance, vectors.image)
        enough, passes, slides = reduction * largest, 0, self.slides
        while slides and largest > enough:
            relax(self.rows, self.first, self.last, b, x, x, self.width, PASSES)
            budget.spend()
            before = (largest, np.abs(residual).sum())
            residual, largest = self._residual(b, x, tolerance, vectors.image)
            slides = largest * USEFUL_GAIN < before[0] or np.abs(residual).sum() * USEFUL_GAIN < before[1]
            passes += PASSES
        if not largest > enough:
            return passes

        size = np.abs(residual)
        residual[size > largest] = 0.0  # settled rows: the rounding of large values would hide what small ones lack
        goal = max(enough, 0.3 * tolerance.min(where=size > tolerance, initial=math.inf), FINEST_REDUCTION * largest)
        search, patience = Bicgstab(self.rows, self.first, self.last, residual, vectors), FIRST_PATIENCE
        while not search.advance(goal / largest, min(EDGES_PER_SLICE // self.edges + 1, FIRST_PATIENCE)):
            budget.spend()
            if search.steps >= patience:
                patience *= 4
                if gives_up(2 * search.steps) or search.steps >= MOST_STEPS:
                    break
        step = search.step()
        longest = np.abs(step).max()
        if not longest < SLOWEST * largest:
            gives_up(2 * MOST_STEPS)
        if longest < math.inf:
            x[self.own] += step
        return passes + 2 * search.steps

    def _residual(self, b: Floats, x: Floats, tolerance: Floats, scratch: Floats) -> tuple[Floats, float]:
        """With its largest entry that is not within the tolerance."""
        residual = self.backed_up(b, x, scratch)
        residual -= x[self.own]
        size = np.abs(residual)
        return residual, float((size * (size > tolerance)).max())
