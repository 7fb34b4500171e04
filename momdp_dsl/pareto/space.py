"""Sets in any number of objectives, searched through an index and kept in its order.

Thinning skips a point when a kept one is within the grid of it. Upward, the kept one is then raised to cover it.
"""

import math

import numpy as np

from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import inline, inner
from momdp_dsl.pareto.index import (
    NEEDED,
    NONE,
    QUERY,
    VISITS,
    Index,
    clear,
    find_cover,
    insert,
    list_rows,
    widen,
)
from momdp_dsl.pareto.workspace import (
    HALTED,
    NO_ROOM,
    Precision,
    TwoSets,
    Workspace,
    copy_row,
    lowest_cover,
    lowest_tie,
    sort_descending,
    spend,
)


@inner
def is_covered(index: Index, points: Floats, precision: Precision, share: float) -> bool:
    """Whether the QUERY vector can be dropped. Upward thinning may do so only by raising the row that stands for it."""
    if share == 0 or precision.grid[0] == 0 or precision.upward:
        if _find_near(index, points, precision, 0.0) != NONE:
            return True
        if share == 0 or precision.grid[0] == 0:
            return False
    row = _find_near(index, points, precision, share)
    if row != NONE and precision.upward:
        for objective in range(points.shape[1]):
            index.raised[row, objective] = max(index.raised[row, objective], index.vectors[QUERY, objective])
    return row != NONE


@inline
def _find_near(index: Index, points: Floats, precision: Precision, share: float) -> int:
    """A row that ties with the QUERY vector or beats it, given `share` of the grid; or NONE."""
    for objective in range(points.shape[1]):
        tie = lowest_tie(index.vectors[QUERY, objective], precision.tolerance)
        index.vectors[NEEDED, objective] = tie - share * precision.grid[objective]
    return find_cover(index, points)


@inline
def keep(index: Index, points: Floats, row: int) -> None:
    for objective in range(points.shape[1]):
        points[row, objective] = index.raised[row, objective] = index.vectors[QUERY, objective]
    insert(index, points, row)


@inline
def must_halt(index: Index, meter: Ints) -> bool:
    visits = index.status[VISITS]
    index.status[VISITS] = 0
    return spend(meter, 2 * visits + 2)


@inline
def _put_extremes_first(points: Floats, keys: Floats, tolerance: float, first: int, last: int) -> None:
    """Otherwise thinning would wear the front's tips away."""
    for objective in range(points.shape[1]):
        best = first
        for row in range(first + 1, last):
            lead = points[row, objective] - points[best, objective]
            tie = tolerance * abs(points[best, objective])
            if lead > tie or (lead >= -tie and keys[row] > keys[best]):
                best = row
        keys[best] = math.inf


@inline
def _key_by_logarithms(points: Floats, keys: Floats, first: int, last: int) -> None:
    """Keys that tell small points apart beside huge ones.

    A double's bits, read as an integer, are nearly its logarithm. Those are summed without rounding, to a positive
    integer, whose bits sort alike when they are read as a double again.
    """
    bits, objectives = keys.view(np.int64), points.shape[1]
    shift = 2
    while 1 << shift < 4 * objectives:
        shift += 1
    for row in range(first, last):
        total = 1 << 61
        for objective in range(objectives):
            logarithm = int(np.float64(abs(points[row, objective])).view(np.int64)) >> shift
            total += logarithm if points[row, objective] > 0 else -logarithm
        bits[row] = total


@inner
def prune_space(
    space: Workspace, index: Index, precision: Precision, share: float, first: int, last: int, top: int
) -> int:
    """Append the rows of first..last that nothing dominates, thinned to `share` of the grid."""
    points = space.points
    objectives = points.shape[1]
    if top + last - first > len(points):
        return NO_ROOM
    # A point's dominators have a larger sum, so they come before it.
    if precision.grid[0] > 0:
        for row in range(first, last):
            space.keys[row] = 0.0
            for objective in range(objectives):
                space.keys[row] += points[row, objective] / precision.grid[objective]
    else:
        _key_by_logarithms(points, space.keys, first, last)
    if share > 0 and precision.grid[0] > 0 and not precision.upward:
        _put_extremes_first(points, space.keys, precision.tolerance, first, last)
    sort_descending(space.keys, space.order, space.spare, first, last)
    clear(index)
    widen(index, points, first, last)
    for place in range(last - first):
        row = space.order[place]
        for objective in range(objectives):
            index.vectors[QUERY, objective] = points[row, objective]
        if not is_covered(index, points, precision, share):
            keep(index, points, row)
        if must_halt(index, space.meter):
            return HALTED
    count = list_rows(index, space.order)
    for place in range(count):
        copy_row(space, space.order[place], top + place)
        for objective in range(objectives):
            points[top + place, objective] = index.raised[space.order[place], objective]
    return top + count


@inner
def uncovered_space(
    space: Workspace, index: Index, slack: Precision, share: float, reward: Floats, sets: TwoSets, top: int
) -> int:
    """Append the rows of the first set that no row of the second covers."""
    first, last, by_first, by_last = sets
    points = space.points
    clear(index)
    widen(index, points, by_first, by_last)
    for row in range(by_first, by_last):
        insert(index, points, row)
    for row in range(first, last):
        for objective in range(points.shape[1]):
            index.vectors[NEEDED, objective] = lowest_cover(space, slack, share, reward, row, objective)
        if find_cover(index, points) == NONE:
            copy_row(space, row, top)
            top += 1
    return top
