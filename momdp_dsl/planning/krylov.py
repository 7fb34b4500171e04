"""BiCGSTAB (van der Vorst 1992) for one component of a chain, preconditioned by symmetric Gauss-Seidel.

With Eisenstat's (1981) splitting, the preconditioned matrix (I - L)^-1 (I - L - U) (I - U)^-1 takes one pass over the
edges. The vectors are as long as the chain, and zero outside the component.
"""

from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.jit import inner, kernel
from momdp_dsl.planning.rows import Rows, plus_row


class Vectors(NamedTuple):
    residual: Floats
    shadow: Floats
    direction: Floats
    solution: Floats  # before the last triangular solve
    image: Floats  # of the direction
    second_image: Floats
    backward: Floats  # scratch, as is the next
    forward: Floats


def new_vectors(rows: int) -> Vectors:
    return Vectors(*np.zeros((len(Vectors._fields), rows)))


class Bicgstab:
    """Finds the step that cancels a residual. Between calls of `advance`, the vectors hold its state."""

    def __init__(self, rows: Rows, first: int, last: int, residual: Floats, vectors: Vectors) -> None:
        self._system, self._vectors, self._own = (rows, first, last, vectors), vectors, slice(first, last)
        self._scale = np.abs(residual).max()  # squares must neither overflow nor vanish
        vectors.residual[first:last] = residual / self._scale
        self._squares, self.steps = _begin(*self._system), 0

    def advance(self, reduction: float, steps: int) -> bool:
        """Says whether the residual has fallen to `reduction` of the first, or the method has broken down."""
        taken, is_done = _iterate(*self._system, self._squares * reduction**2, steps)
        self.steps += taken
        return is_done

    def step(self) -> Floats:
        """Ends the search, and clears the vectors."""
        _finish(*self._system)
        step = self._scale * self._vectors.backward[self._own]
        self._vectors.backward[self._own] = self._vectors.forward[self._own] = 0.0
        return step


@inner
def _apply(rows: Rows, first: int, last: int, vectors: Vectors, x: Floats, image: Floats) -> None:
    backward, forward = vectors.backward, vectors.forward
    _solve_upper(rows, first, last, x, backward)
    for row in range(first, last):
        forward[row] = plus_row(x[row] - backward[row], rows.lower, row, forward)
        image[row] = forward[row] + backward[row]


@inner
def _solve_upper(rows: Rows, first: int, last: int, x: Floats, into: Floats) -> None:
    """Entries are read downwards too, since the processor fetches a single stream ahead of its use."""
    upper = rows.upper
    for row in range(last - 1, first - 1, -1):
        total, entry = x[row], upper.start[row + 1]
        while entry > upper.start[row]:
            entry -= np.uint64(1)
            total += upper.weight[entry] * into[upper.column[entry]]
        into[row] = total


@inner
def _dots(first: int, last: int, x: Floats, y: Floats) -> tuple[float, float]:
    """Of x with y, and of x with itself."""
    product = square = 0.0
    for row in range(np.uint64(first), np.uint64(last)):
        product, square = product + x[row] * y[row], square + x[row] * x[row]
    return product, square


@kernel
def _begin(rows: Rows, first: int, last: int, vectors: Vectors) -> float:
    for row in range(first, last):
        start = vectors.forward[row] = plus_row(vectors.residual[row], rows.lower, row, vectors.forward)
        vectors.residual[row] = vectors.direction[row] = start
        vectors.shadow[row] = start
        vectors.solution[row] = 0.0
    return _dots(first, last, vectors.residual, vectors.residual)[1]


@kernel
def _iterate(rows: Rows, first: int, last: int, vectors: Vectors, enough: float, steps: int) -> tuple[int, bool]:
    residual, shadow, direction, solution, image, second_image = vectors[:6]
    own = range(np.uint64(first), np.uint64(last))
    rho = _dots(first, last, residual, shadow)[0]
    for taken in range(1, steps + 1):
        _apply(rows, first, last, vectors, direction, image)
        alpha = rho / _dots(first, last, image, shadow)[0]
        if not 0 < abs(alpha) < np.inf:
            return taken, True
        for row in own:
            residual[row] -= alpha * image[row]
        _apply(rows, first, last, vectors, residual, second_image)
        product, square = _dots(first, last, second_image, residual)
        omega = product / square if square > 0 else 0.0
        for row in own:
            solution[row] += alpha * direction[row] + omega * residual[row]
            residual[row] -= omega * second_image[row]
        next_rho, square = _dots(first, last, residual, shadow)
        if square <= enough or omega == 0:
            return taken, True
        beta, rho = next_rho / rho * alpha / omega, next_rho
        for row in own:
            direction[row] = residual[row] + beta * (direction[row] - omega * image[row])
    return steps, False


@kernel
def _finish(rows: Rows, first: int, last: int, vectors: Vectors) -> None:
    _solve_upper(rows, first, last, vectors.solution, vectors.backward)
