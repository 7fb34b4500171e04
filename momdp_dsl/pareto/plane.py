"""Sets in two objectives, which are kept as staircases: the first objective falls and the second rises.

Thinning cuts the first objective into columns of the grid's width and keeps one point in each: the highest, or, upward,
the corner above all of the column's points. The rightmost point stays too, or the front's end would wear away.
"""

import math

import numpy as np

from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.jit import inline, inner
from momdp_dsl.pareto.workspace import (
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


@inline
def append_step(
    points: Floats, tolerance: float, first: int, top: int, edge: float, x: float, y: float
) -> tuple[int, float]:
    """Extend the staircase first..top by a point no further right. Returns its row, or -1 if it is dominated; and
    the next call's `edge`, which is infinite at first.

    A higher point replaces the last step if it reaches `edge`. That stays put meanwhile, so near ties cannot drift.
    """
    if top > first and lowest_tie(y, tolerance) <= points[top - 1, 1]:
        return -1, edge
    if top > first and x >= edge:
        top -= 1
    else:
        edge = lowest_tie(x, tolerance)
    points[top, 0] = x
    points[top, 1] = y
    return top, edge


@inner
def prune_plane(space: Workspace, precision: Precision, share: float, first: int, last: int, top: int) -> int:
    """Append the rows of first..last that nothing dominates, thinned to `share` of the grid."""
    points = space.points
    if top + last - first > len(points):
        return NO_ROOM
    spend(space.meter, 8 * (last - first))
    for row in range(first, last):
        space.keys[row] = points[row, 0]
    sort_descending(space.keys, space.order, space.spare, first, last)
    end, edge = top, math.inf
    for place in range(last - first):
        source = space.order[place]
        row, edge = append_step(points, precision.tolerance, top, end, edge, points[source, 0], points[source, 1])
        if row >= 0:
            space.left[row] = space.left[source]
            space.right[row] = space.right[source]
            end = row + 1
    width = share * precision.grid[0]
    if width == 0:
        return end
    kept = top
    for row in range(top + 1, end):
        x = points[kept, 0]
        if kept == top or np.floor(points[row, 0] / width) != np.floor(x / width):
            kept += 1
            x = points[row, 0]
        copy_row(space, row, kept)
        if precision.upward:
            points[kept, 0] = x
    return kept + 1


@inner
def uncovered_plane(space: Workspace, slack: Precision, share: float, reward: Floats, sets: TwoSets, top: int) -> int:
    """Append the rows of the first staircase that no row of the second covers."""
    first, last, by_first, by_last = sets
    points = space.points
    other = by_first
    for row in range(first, last):
        height = lowest_cover(space, slack, share, reward, row, 1)
        while other > by_first and points[other - 1, 1] >= height:
            other -= 1
        while other < by_last and points[other, 1] < height:
            other += 1
        if other == by_last or points[other, 0] < lowest_cover(space, slack, share, reward, row, 0):
            copy_row(space, row, top)
            top += 1
    return top


@inner
def intersect_plane(space: Workspace, sets: TwoSets, top: int) -> int:
    """Append the corners of what lies under both staircases."""
    a, a_end, b, b_end = sets
    points = space.points
    while a < a_end and b < b_end:
        points[top, 0], points[top, 1] = min(points[a, 0], points[b, 0]), min(points[a, 1], points[b, 1])
        space.left[top] = space.left[a]
        top += 1
        if points[a, 1] < points[b, 1]:
            a += 1
        else:
            b += 1
    return top
