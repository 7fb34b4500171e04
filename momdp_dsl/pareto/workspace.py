"""The scratch space in which kernels build sets of vectors.

A set is a run of rows. Operations append their result at `top` and return the new top, or a negative code when they
cannot finish. Each row says in `left` and `right` where it came from, which is how policies are recovered.
"""

from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import inline, inner

NO_ROOM, HALTED, CROWDED, TOO_LARGE = range(-1, -5, -1)

# Two numbers tie within at most this share of their own magnitude.
RELATIVE_TOLERANCE = 1e-12
# One operation on doubles is off by at most this share of its result.
ROUNDING = 2.0**-53
# A sum that is at most this share of its terms is what rounding leaves of a cancellation.
CANCELLATION = 1e-14
# A thinned sum goes by the grid's columns unless they so outnumber the pairs that few pairs would share one.
COLUMNS_PER_PAIR = 4


class TwoSets(NamedTuple):
    """The rows at which two sets begin and end."""

    a: int
    a_end: int
    b: int
    b_end: int


class Workspace(NamedTuple):
    points: Floats
    left: Ints
    right: Ints
    keys: Floats  # scratch, as are the next two
    order: Ints
    spare: Ints
    meter: Ints  # the work done, and the most allowed; another thread may lower the second to halt a kernel


class Precision(NamedTuple):
    """How finely a set is kept. Thinning downward only drops points; thinning upward only raises them."""

    tolerance: float  # a coordinate ties with one that is lower by this share of its magnitude
    grid: Floats  # the spacing to thin to; all zero to keep everything
    upward: bool


def new_workspace(capacity: int, objectives: int) -> Workspace:
    left, right, order, spare = np.empty((4, capacity), np.int64)
    meter = np.array([0, np.iinfo(np.int64).max])
    return Workspace(np.empty((capacity, objectives)), left, right, np.empty(capacity), order, spare, meter)


@inline
def lowest_tie(coordinate: float, tolerance: float) -> float:
    return coordinate - tolerance * abs(coordinate)


@inline
def lowest_cover(space: Workspace, slack: Precision, share: float, reward: Floats, row: int, objective: int) -> float:
    """The least coordinate beside which a backup's row is no news.

    A new row names its choice in `left`. Its rounding goes with that choice's reward, which may have cancelled out.
    """
    coordinate, choice = space.points[row, objective], space.left[row]
    magnitude = max(abs(coordinate), abs(reward[choice, objective]) if choice >= 0 else 0.0)
    return coordinate - slack.tolerance * magnitude - share * slack.grid[objective]


@inline
def copy_row(space: Workspace, source: int, destination: int) -> None:
    for objective in range(space.points.shape[1]):
        space.points[destination, objective] = space.points[source, objective]
    space.left[destination] = space.left[source]
    space.right[destination] = space.right[source]


@inner
def move_down(space: Workspace, first: int, last: int, destination: int) -> int:
    """Move a set over scratch rows below it. Returns the new top, or `last` if that is a negative code."""
    for row in range(first, last):
        copy_row(space, row, destination + row - first)
    return last if last < 0 else destination + last - first


@inline
def spend(meter: Ints, work: int) -> bool:
    """Count some work, in units of a few nanoseconds, and say whether the kernel must halt."""
    meter[0] += work
    return meter[0] > meter[1]


@inner
def sort_descending(keys: Floats, order: Ints, spare: Ints, first: int, last: int) -> None:
    """Fill the front of `order` with first..last - 1 by falling key. Stable, and quick on a few sorted runs."""
    count = last - first
    for place in range(count):
        order[place] = first + place
    runs = 2
    while runs > 1:
        runs = start = 0
        while start < count:
            middle = start + 1
            while middle < count and keys[order[middle - 1]] >= keys[order[middle]]:
                middle += 1
            end = min(middle + 1, count)
            while end < count and keys[order[end - 1]] >= keys[order[end]]:
                end += 1
            a, b = start, middle
            for place in range(start, end):
                if b == end or (a < middle and keys[order[a]] >= keys[order[b]]):
                    spare[place] = order[a]
                    a += 1
                else:
                    spare[place] = order[b]
                    b += 1
            start = end
            runs += 1
        for place in range(count):
            order[place] = spare[place]
