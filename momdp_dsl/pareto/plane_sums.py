"""Pareto sums of two staircases. Each point of the shorter one shifts a copy of the other; most of a copy lies under
the sum found so far, and is leapt over.
"""

import math

import numpy as np

from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.jit import inline, inner
from momdp_dsl.pareto.plane import append_step
from momdp_dsl.pareto.workspace import (
    COLUMNS_PER_PAIR,
    CROWDED,
    HALTED,
    NO_ROOM,
    RELATIVE_TOLERANCE,
    Precision,
    TwoSets,
    Workspace,
    copy_row,
    lowest_tie,
    move_down,
    sort_descending,
    spend,
)

# An exact sum of more than FEW_ROWS copies is sieved through columns, unless clusters leave those CROWDED.
FEW_ROWS, COLUMNS_PER_POINT, CANDIDATES_PER_COLUMN = 4, 6, 10
# A candidate is compared with this many of its column's latest, which is enough to catch the many pairs that tie.
RECENT = 12
NO_ROW = -1
# A leap costs about ten plain steps, so after a short one the next rows are taken step by step.
SHORT_LEAP, PLAIN_STEPS = 12, 24
# Dividing by a smaller length could overflow.
SHORTEST = 1e-290


@inner
def sum_plane(space: Workspace, precision: Precision, share: float, sets: TwoSets, top: int) -> int:
    """Append the Pareto sum of two staircases, of which the first should be the shorter."""
    a, a_end, b, b_end = sets
    points = space.points
    width, pairs = share * precision.grid[0], (a_end - a) * (b_end - b)
    right, left = points[a, 0] + points[b, 0], points[a_end - 1, 0] + points[b_end - 1, 0]
    span, narrowest = right - left, RELATIVE_TOLERANCE * max(abs(right), abs(left)) + SHORTEST
    is_thinned = width > narrowest and span < COLUMNS_PER_PAIR * width * pairs
    if not is_thinned:
        width = span / (COLUMNS_PER_POINT * (a_end - a + b_end - b))
    if is_thinned or (a_end - a > FEW_ROWS and width > narrowest):
        end = _sum_by_columns(space, precision, is_thinned, width, sets, top)
        if end != CROWDED:
            return end
    return _sum_by_merging(space, precision.tolerance, sets, top)


@inner
def _sum_by_merging(space: Workspace, tolerance: float, sets: TwoSets, top: int) -> int:
    """Merge one shifted copy of `b` per point of `a` through a heap, leaping over the dominated stretches."""
    a, a_end, b, b_end = sets
    points, keys, heap, cursor = space.points, space.keys, space.order, space.spare
    size = a_end - a
    for place in range(size):
        keys[place] = points[a + place, 0] + points[b, 0]
        heap[place] = a + place
        cursor[a + place] = b
    end, edge = top, math.inf
    while size > 0:
        if end == len(points):
            return NO_ROOM
        if spend(space.meter, 16):
            return HALTED
        i = heap[0]
        j = cursor[i]
        row, edge = append_step(points, tolerance, top, end, edge, keys[0], points[i, 1] + points[j, 1])
        if row >= 0:
            space.left[row] = i
            space.right[row] = j
            end = row + 1
        height = points[end - 1, 1]
        j = _first_above(points, j + 1, b_end, height + tolerance * abs(height) - points[i, 1])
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
    space: Workspace, precision: Precision, is_thinned: bool, width: float, sets: TwoSets, top: int
) -> int:
    """`bar[c]` is the height that a pair must pass to matter in column c, counted from the right.

    Candidates are rows in a linked list per column. A thinned sum has one at most in each, and the rightmost pair.
    """
    a, a_end, b, b_end = sets
    points, bar, leap, link = space.points, space.keys, space.order, space.spare
    per_width = 1.0 / width
    right_edge = math.floor((points[a, 0] + points[b, 0]) * per_width) + 1.0
    columns = int(right_edge - (points[a_end - 1, 0] + points[b_end - 1, 0]) * per_width) + 2
    bands = b_end - b
    if top + columns + bands >= len(points):
        return NO_ROOM
    newest = leap[bands:]
    for column in range(columns):
        bar[column], newest[column] = -math.inf, NO_ROW

    # leap[k] is the first row of `b` in the k-th of as many bands of height as `b` has rows.
    per_band = (bands - 1) / max(points[b_end - 1, 1] - points[b, 1], SHORTEST)
    j = b
    for band in range(bands):
        while j < b_end - 1 and (points[j, 1] - points[b, 1]) * per_band < band:
            j += 1
        leap[band] = j

    # The rows of `a` are taken in ever finer strides, so that the bar is nearly final before most pairs meet it.
    end, spares_own_column = top, precision.upward or not is_thinned
    stride = coarsest = 1 << int(math.log2(a_end - a))
    while stride > 0:
        for i in range(a if stride == coarsest else a + stride, a_end, stride if stride == coarsest else 2 * stride):
            j, visited, run = b, 0, 1
            while j < b_end:
                ax, ay, floor = points[i, 0], points[i, 1], -math.inf
                run_end = min(j + run, b_end)
                for k in range(j, run_end):
                    x, y = ax + points[np.uint64(k), 0], ay + points[np.uint64(k), 1]
                    column = int(right_edge - x * per_width)
                    floor = bar[np.uint64(column)]
                    if y <= floor:
                        continue
                    visited += 3
                    row = newest[column]
                    if is_thinned and row != NO_ROW:
                        x = points[row, 0] = max(x, points[row, 0]) if precision.upward else x
                        if y <= points[row, 1]:
                            continue
                    elif _is_beaten(space, precision.tolerance, row, x, y):
                        continue
                    elif end == len(points):
                        return NO_ROOM
                    else:
                        link[end], newest[column], row = row, end, end
                        end += 1
                    points[row, 0], points[row, 1], space.left[row], space.right[row] = x, y, i, k
                    column += spares_own_column
                    # The bar is raised only up to the column of the copy's next point, which is higher.
                    last = int(right_edge - (ax + points[k + 1, 0]) * per_width) if k + 1 < b_end else columns - 1
                    while column <= last and bar[column] < y:
                        bar[column] = y
                        column += 1
                visited += 4 + (run_end - j) // 2
                j = max(run_end, leap[int(min(max(floor - ay - points[b, 1], 0.0) * per_band, bands - 1))])
                run = 1 if j - run_end > SHORT_LEAP else PLAIN_STEPS
            if spend(space.meter, visited):
                return HALTED
            if end - top > CANDIDATES_PER_COLUMN * columns:
                return CROWDED
        stride >>= 1

    if max(end + 2 * (end - top), bands + columns + end - top) >= len(points):
        return NO_ROOM
    points[end, 0], points[end, 1] = points[a, 0] + points[b, 0], points[a, 1] + points[b, 1]
    space.left[end], space.right[end] = a, b
    return move_down(space, end, _climb_columns(space, precision.tolerance, bands, columns, end), top)


@inline
def _is_beaten(space: Workspace, tolerance: float, row: int, x: float, y: float) -> bool:
    x, y = lowest_tie(x, tolerance), lowest_tie(y, tolerance)
    for _ in range(RECENT):
        if row == NO_ROW:
            break
        if (space.points[row, 0] >= x) & (space.points[row, 1] >= y):
            return True
        row = space.spare[row]
    return False


@inner
def _climb_columns(space: Workspace, tolerance: float, bands: int, columns: int, first: int) -> int:
    """Extend the one row at `first` to the staircase of the columns' candidates."""
    points, keys, link, newest = space.points, space.keys, space.spare, space.order[bands:]
    order, spare = space.order[bands + columns :], link[first:]
    end, edge = first + 1, lowest_tie(points[first, 0], tolerance)
    for column in range(columns):
        # The column's rows are copied past where the staircase can reach, and sorted there.
        row, begin, last = newest[column], len(points), len(points)
        while row != NO_ROW:
            if points[row, 1] > points[end - 1, 1]:
                begin -= 1
                copy_row(space, row, begin)
                keys[begin] = points[row, 0]
            row = link[row]
        if begin == last:
            continue
        sort_descending(keys, order, spare, begin, last)
        for source in order[: last - begin]:
            row, edge = append_step(points, tolerance, first, end, edge, points[source, 0], points[source, 1])
            if row >= 0:
                space.left[row], space.right[row] = space.left[source], space.right[source]
                end = row + 1
    return end
