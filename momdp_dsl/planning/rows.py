"""A compact copy of a policy's rows: x = b + lower @ x + upper @ x, with the states in the order of solving."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from momdp_dsl.kernels.arrays import Ints
from momdp_dsl.kernels.jit import inline, kernel
from momdp_dsl.planning.arithmetic import Arithmetic, Number, Numbers
from momdp_dsl.planning.bellman import AHEAD, Moves, prefetch_choices


class Triangle(NamedTuple):
    start: NDArray[np.uint64]  # rows + 1
    column: NDArray[np.uint32]
    weight: Numbers


class Rows(NamedTuple):
    """Each is divided by its chance of leaving, so its stop and its weights sum to 1."""

    lower: Triangle  # edges to earlier rows
    upper: Triangle
    stop: Numbers


def compact_rows(moves: Moves, choices: Ints, order: Ints, arithmetic: Arithmetic) -> Rows:
    """Row i is that of `choices[i]`, which belongs to the state `order[i]`."""
    edges = int((moves.last[choices] - moves.first[choices]).sum())
    lower, upper = (
        Triangle(np.zeros(len(order) + 1, np.uint64), np.empty(edges, np.uint32), np.empty(edges, moves.weight.dtype))
        for _ in range(2)
    )
    row_of = np.empty(len(order), np.uint32)
    row_of[order] = np.arange(len(order), dtype=np.uint32)
    rows = Rows(lower, upper, moves.stop[choices])
    arithmetic.run(_copy_rows)(moves, choices, row_of, rows)
    return rows


@kernel
def _copy_rows(moves: Moves, choices: Ints, row_of: NDArray[np.uint32], rows: Rows) -> None:
    lower, upper, below, above = rows.lower, rows.upper, 0, 0
    for row in range(len(choices)):
        coming = choices[min(row + AHEAD, len(choices) - 1)]
        prefetch_choices(moves, coming, coming)
        scale = 1 / moves.leave[choices[row]]
        for edge in range(moves.first[choices[row]], moves.last[choices[row]]):
            column = row_of[moves.target[edge]]
            if column < row:
                lower.column[np.uint64(below)], lower.weight[np.uint64(below)] = column, scale * moves.weight[edge]
                below += 1
            elif column > row:
                upper.column[np.uint64(above)], upper.weight[np.uint64(above)] = column, scale * moves.weight[edge]
                above += 1
        lower.start[row + 1], upper.start[row + 1] = below, above
        rows.stop[row] *= scale


@inline
def plus_row(total: Number, triangle: Triangle, row: int, x: Numbers) -> Number:
    for entry in range(triangle.start[row], triangle.start[row + 1]):
        total += triangle.weight[entry] * x[triangle.column[entry]]
    return total


@kernel
def relax(rows: Rows, first: int, last: int, b: Numbers, x: Numbers, into: Numbers, step: int, passes: int) -> None:
    """Gauss-Seidel, if `into` is `x`, through a window that slides on by `step` rows and takes each `passes` times.

    Where a chain drifts towards its end, what lies beyond the window hardly matters, so one slide settles what would
    take hundreds of whole sweeps.
    """
    for end in range(first + step, last + step * passes, step):
        for row in range(max(first, end - step * passes), min(end, last)):
            into[row] = plus_row(plus_row(b[row], rows.upper, row, x), rows.lower, row, x)
