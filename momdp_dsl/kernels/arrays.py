"""Array types, and growing an array that kernels fill."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
SmallInts = NDArray[np.int32]
Bools = NDArray[np.bool_]
Indices = NDArray[np.integer[Any]] | np.integer[Any] | int


def grown(array: NDArray[Any], length: int) -> NDArray[Any]:
    """`array` with room for `length` rows. It at least doubles when it must grow, and new rows are zero."""
    if length <= len(array):
        return array
    larger = np.zeros((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def offsets(sizes: NDArray[Any]) -> Ints:
    """Where each of some consecutive runs starts, and where the last one ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def owners(starts: Ints) -> Ints:
    """For each item of some consecutive runs, the run that it lies in."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def rows_of(items: Indices, starts: Ints, row_starts: Ints) -> Indices:
    """Each item's row, where a run has either one row that its items share or one row for each of them."""
    if starts[-1] == row_starts[-1]:
        return items
    run = starts.searchsorted(items, "right") - 1
    return np.minimum(row_starts[run] + (items - starts[run]), row_starts[run + 1] - 1)


def gather_runs(starts: Ints, chosen: NDArray[Any]) -> tuple[Ints, Ints]:
    """The chosen runs laid end to end: their new offsets, and where each of their items comes from."""
    return gather_spans(starts[chosen], starts[chosen + 1] - starts[chosen])


def gather_spans(first: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """As `gather_runs`, for runs that may lie anywhere."""
    starts = offsets(sizes)
    return starts, np.repeat(first - starts[:-1], sizes) + np.arange(starts[-1])
