"""Sets in two objectives, which are kept as staircases: the first objective falls and the second rises.

Thinning cuts the first objective into columns of the grid's width and keeps one point in each: the highest, or, upward,
the corner above all of the column's points. The rightmost point stays too, or the front's end would wear away.
"""

import math

import numpy as np

from momdp_dsl.fronts.workspace import HALTED, NO_ROOM, Precision, Workspace, copy_row, sort_descending, spend
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.jit import inline, inner


@inline
def _append_step(points: Floats, tolerance: Floats, first: int, top: int, x: float, y: float) -> int:
    """Extend the staircase first..top by a point no further right. Returns its row, or -1 if it is dominated."""
    if top > first:
        if y <= points[top - 1, 1] + tolerance[1]:
            return -1
        if x >= points[top - 1, 0] - tolerance[0]:
            top -= 1
    points[top, 0] = x
    points[top, 1] = y
    return top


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
    end = top
    for place in range(last - first):
        source = space.order[place]
        row = _append_step(points, precision.tolerance, top, end, points[source, 0], points[source, 1])
        if row >= 0:
            space.left[row] = space.left[source]
            space.right[row] = space.right[source]
            end = row + 1
    width = share * precision.grid[0]
    if width <= precision.tolerance[0]:
        return end
    kept = top
    for row in range(top + 1, end):
        x = points[kept, 0]
        if kept == top or math.floor(points[row, 0] / width) != math.floor(x / width):
            kept += 1
            x = points[row, 0]
        copy_row(space, row, kept)
        if precision.upward:
            points[kept, 0] = x
    return kept + 1


@inner
def uncovered_plane(
    space: Workspace, slack: Floats, share: float, first: int, last: int, by_first: int, by_last: int, top: int
) -> int:
    """Append the rows of first..last that no row of the other staircase comes within `share * slack` of."""
    points = space.points
    other = by_first
    for row in range(first, last):
        while other < by_last and points[other, 1] + share * slack[1] < points[row, 1]:
            other += 1
        if other == by_last or points[other, 0] + share * slack[0] < points[row, 0]:
            copy_row(space, row, top)
            top += 1
    return top


@inner
def intersect_plane(space: Workspace, a: int, a_end: int, b: int, b_end: int, top: int) -> int:
    """Append the corners of what lies under both staircases."""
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


@inner
def sum_plane(
    space: Workspace, precision: Precision, share: float, a: int, a_end: int, b: int, b_end: int, top: int
) -> int:
    """Append the Pareto sum of two staircases, of which the first should be the shorter."""
    points = space.points
    width = share * precision.grid[0]
    span = points[a, 0] + points[b, 0] - points[a_end - 1, 0] - points[b_end - 1, 0]
    if width > precision.tolerance[0] and span < 4.0 * width * (a_end - a) * (b_end - b):
        return _sum_by_columns(space, precision, width, a, a_end, b, b_end, top)
    return _sum_by_merging(space, precision.tolerance, a, a_end, b, b_end, top)


@inner
def _sum_by_merging(space: Workspace, tolerance: Floats, a: int, a_end: int, b: int, b_end: int, top: int) -> int:
    """Merge one shifted copy of `b` per point of `a` through a heap, leaping over the dominated stretches."""
    points, keys, heap, cursor = space.points, space.keys, space.order, space.spare
    size = a_end - a
    for place in range(size):
        keys[place] = points[a + place, 0] + points[b, 0]
        heap[place] = a + place
        cursor[a + place] = b
    end = top
    while size > 0:
        if end == len(points):
            return NO_ROOM
        if spend(space.meter, 16):
            return HALTED
        i = heap[0]
        j = cursor[i]
        row = _append_step(points, tolerance, top, end, keys[0], points[i, 1] + points[j, 1])
        if row >= 0:
            space.left[row] = i
            space.right[row] = j
            end = row + 1
        j = _first_above(points, j + 1, b_end, points[end - 1, 1] + tolerance[1] - points[i, 1])
        if j < b_end:
            cursor[i] = j
            key = points[i, 0] + points[j, 0]
        else:
            size -= 1
            i, key = heap[size], keys[size]
        place, child = 0, 1
        while child < size:
            child += (child + 1 < size) & (keys[child + 1] > keys[child])
            if keys[child] <= key:
                break
            heap[place], keys[place] = heap[child], keys[child]
            place, child = child, 2 * child + 1
        heap[place], keys[place] = i, key
    return end


@inline
def _first_above(points: Floats, low: int, last: int, height: float) -> int:
    """The first row from `low` on that is higher than `height`, by galloping; `last` if there is none."""
    high, stride = low, 1
    while high < last and points[high, 1] <= height:
        low = high + 1
        high += stride
        stride *= 2
    high = min(high, last)
    while low < high:
        middle = (low + high) >> 1
        if points[middle, 1] <= height:
            low = middle + 1
        else:
            high = middle
    return low


@inner
def _sum_by_columns(
    space: Workspace, precision: Precision, width: float, a: int, a_end: int, b: int, b_end: int, top: int
) -> int:
    """The thinned sum. `bar[c]` is the height that a pair must pass to matter in column c, counted from the right."""
    points, bar, leap = space.points, space.keys, space.order
    per_width = 1.0 / width
    right_edge = math.floor((points[a, 0] + points[b, 0]) * per_width) + 1.0
    columns = int(right_edge - (points[a_end - 1, 0] + points[b_end - 1, 0]) * per_width) + 2
    if top + 1 + columns > len(points):
        return NO_ROOM
    points[top, 0], points[top, 1] = points[a, 0] + points[b, 0], points[a, 1] + points[b, 1]
    space.left[top], space.right[top] = a, b
    first_column = top + 1
    for column in range(columns):
        bar[column] = points[first_column + column, 0] = points[first_column + column, 1] = -math.inf

    # leap[k] is the first row of `b` in the k-th of as many bands of height as `b` has rows.
    bands = b_end - b
    per_band = (bands - 1) / max(points[b_end - 1, 1] - points[b, 1], precision.tolerance[1])
    j = b
    for band in range(bands):
        while j < b_end - 1 and (points[j, 1] - points[b, 1]) * per_band < band:
            j += 1
        leap[band] = j

    # Coarse strides first, so that the bar is near its final height before most pairs meet it.
    stride = coarsest = 1 << int(math.log2(a_end - a))
    while stride > 0:
        for i in range(a if stride == coarsest else a + stride, a_end, stride if stride == coarsest else 2 * stride):
            j, visited, run = b, 0, 1
            while j < b_end:
                ax, ay, floor = points[i, 0], points[i, 1], -math.inf
                run_end = min(j + run, b_end)
                for k in range(np.uint64(j), np.uint64(run_end)):
                    x, y = ax + points[k, 0], ay + points[k, 1]
                    column = int(right_edge - x * per_width)
                    floor = bar[np.uint64(column)]
                    if y <= floor:
                        continue
                    row = first_column + column
                    points[row, 0] = max(x, points[row, 0]) if precision.upward else x
                    if y > points[row, 1]:
                        points[row, 1], space.left[row], space.right[row] = y, i, k
                        column += precision.upward
                        while column < columns and bar[column] < y:
                            bar[column] = y
                            column += 1
                # A leap costs as much as ten plain steps, so where leaps are short, step for a while.
                visited += 4 + (run_end - j) // 2
                j = max(run_end, leap[int(min(max((floor - ay - points[b, 1]) * per_band, 0.0), bands - 1))])
                run = 1 if j - run_end > 12 else 24
            if spend(space.meter, visited):
                return HALTED
        stride >>= 1

    end = first_column
    for source in range(first_column, first_column + columns):
        if points[source, 1] > -math.inf:
            row = _append_step(points, precision.tolerance, top, end, points[source, 0], points[source, 1])
            if row >= 0:
                space.left[row], space.right[row] = space.left[source], space.right[source]
                end = row + 1
    return end
