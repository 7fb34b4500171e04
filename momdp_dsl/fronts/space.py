"""Sets in any number of objectives, searched through an index and kept in its order.

Thinning skips a point when a kept one is within the grid of it. Upward, the kept one is then raised to cover it.
"""

import math

from momdp_dsl.fronts.index import (
    MAX_DEPTH,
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
from momdp_dsl.fronts.workspace import (
    HALTED,
    NO_ROOM,
    Precision,
    Workspace,
    copy_row,
    move_down,
    sort_descending,
    spend,
)
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import inline, inner

BLOCK = 4
# A sum's pairs arrive in no useful order, so it skips them only within this part of the grid, and thins afterwards.
STREAMING_SHARE = 0.4


@inner
def _is_covered(index: Index, points: Floats, precision: Precision, share: float, may_raise: bool) -> bool:
    """Whether the QUERY vector can be dropped. Upward thinning may do so only by raising the row that stands for it."""
    if share == 0 or precision.grid[0] == 0 or precision.upward:
        if find_cover(index, points, precision.tolerance, 1.0) != NONE:
            return True
        if share == 0 or precision.grid[0] == 0 or not may_raise:
            return False
    row = find_cover(index, points, precision.grid, share)
    if row != NONE and precision.upward:
        for objective in range(points.shape[1]):
            index.raised[row, objective] = max(index.raised[row, objective], index.vectors[QUERY, objective])
    return row != NONE


@inline
def _keep(index: Index, points: Floats, row: int) -> None:
    for objective in range(points.shape[1]):
        points[row, objective] = index.raised[row, objective] = index.vectors[QUERY, objective]
    insert(index, points, row)


@inline
def _must_halt(index: Index, meter: Ints) -> bool:
    visits = index.status[VISITS]
    index.status[VISITS] = 0
    return spend(meter, 2 * visits + 2)


@inline
def _put_extremes_first(points: Floats, keys: Floats, tolerance: Floats, first: int, last: int) -> None:
    """Otherwise thinning would wear the front's tips away."""
    for objective in range(points.shape[1]):
        best = first
        for row in range(first + 1, last):
            lead = points[row, objective] - points[best, objective]
            if lead > tolerance[objective] or (lead >= -tolerance[objective] and keys[row] > keys[best]):
                best = row
        keys[best] = math.inf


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
    for row in range(first, last):
        space.keys[row] = 0.0
        for objective in range(objectives):
            unit = precision.grid[objective] if precision.grid[0] > 0 else precision.tolerance[objective]
            space.keys[row] += points[row, objective] / unit
    if share > 0 and precision.grid[0] > 0 and not precision.upward:
        _put_extremes_first(points, space.keys, precision.tolerance, first, last)
    sort_descending(space.keys, space.order, space.spare, first, last)
    clear(index)
    widen(index, points, first, last)
    for place in range(last - first):
        row = space.order[place]
        for objective in range(objectives):
            index.vectors[QUERY, objective] = points[row, objective]
        if not _is_covered(index, points, precision, share, True):
            _keep(index, points, row)
        if _must_halt(index, space.meter):
            return HALTED
    count = list_rows(index, space.order)
    for place in range(count):
        copy_row(space, space.order[place], top + place)
        for objective in range(objectives):
            points[top + place, objective] = index.raised[space.order[place], objective]
    return top + count


@inner
def uncovered_space(
    space: Workspace,
    index: Index,
    slack: Floats,
    share: float,
    first: int,
    last: int,
    by_first: int,
    by_last: int,
    top: int,
) -> int:
    """Append the rows of first..last that no row of the other set comes within `share * slack` of."""
    points = space.points
    clear(index)
    widen(index, points, by_first, by_last)
    for row in range(by_first, by_last):
        insert(index, points, row)
    for row in range(first, last):
        for objective in range(points.shape[1]):
            index.vectors[QUERY, objective] = points[row, objective]
        if find_cover(index, points, slack, share) == NONE:
            copy_row(space, row, top)
            top += 1
    return top


@inner
def _build_blocks(blocks: Floats, base: int, points: Floats, first: int, last: int) -> int:
    """A binary heap of corners at `base`, whose leaves lie above BLOCK rows each. Returns the number of leaves."""
    leaves = 1
    while leaves * BLOCK < last - first:
        leaves *= 2
    for node in range(2 * leaves - 1, 0, -1):
        for objective in range(points.shape[1]):
            corner = -math.inf
            if node < leaves:
                corner = max(blocks[base + 2 * node, objective], blocks[base + 2 * node + 1, objective])
            else:
                start = first + (node - leaves) * BLOCK
                for row in range(start, min(start + BLOCK, last)):
                    corner = max(corner, points[row, objective])
            blocks[base + node, objective] = corner
    return leaves


@inner
def sum_space(
    space: Workspace, index: Index, precision: Precision, share: float, a: int, a_end: int, b: int, b_end: int, top: int
) -> int:
    """Append the Pareto sum of two sets, skipping every pair of blocks whose corners' sum is covered already."""
    points, blocks, stack = space.points, index.blocks, index.stack[MAX_DEPTH + 2 :]
    objectives = points.shape[1]
    if top + 4 > len(points):
        return NO_ROOM
    a_leaves = _build_blocks(blocks, 0, points, a, a_end)
    b_leaves = _build_blocks(blocks, 2 * a_leaves, points, b, b_end)
    clear(index)
    widen(index, points, a, a_end)
    widen(index, points, b, b_end)
    streaming = share if precision.upward else STREAMING_SHARE * share

    # Early passes try one pair from each run of leaves, so that the last pass meets a nearly complete front.
    end = top
    run = 1 << (2 * int(math.log2(a_leaves) / 2))
    while run >= 0:
        stack[0], stack[1], size = 1, 1, 2
        while size > 0:
            size -= 2
            a_node, b_node = stack[size], stack[size + 1]
            a_run, b_run = a_leaves >> int(math.log2(a_node)), b_leaves >> int(math.log2(b_node))
            a_row, b_row = a + (a_node * a_run - a_leaves) * BLOCK, b + (b_node * b_run - b_leaves) * BLOCK
            if a_row >= a_end or b_row >= b_end:
                continue
            for objective in range(objectives):
                index.vectors[QUERY, objective] = blocks[a_node, objective] + blocks[2 * a_leaves + b_node, objective]
            if _is_covered(index, points, precision, streaming, False):
                continue
            if max(a_run, b_run) > max(run, 1):
                for half in range(2):
                    stack[size] = 2 * a_node + half if a_run >= b_run else a_node
                    stack[size + 1] = b_node if a_run >= b_run else 2 * b_node + half
                    size += 2
                continue
            rows = BLOCK if run == 0 else 1
            for i in range(a_row, min(a_row + rows, a_end)):
                for j in range(b_row, min(b_row + rows, b_end)):
                    for objective in range(objectives):
                        index.vectors[QUERY, objective] = points[i, objective] + points[j, objective]
                    if not _is_covered(index, points, precision, streaming, True):
                        if end == len(points):
                            return NO_ROOM
                        space.left[end], space.right[end] = i, j
                        _keep(index, points, end)
                        end += 1
            if _must_halt(index, space.meter):
                return HALTED
        run = run >> 2 if run > 0 else -1

    for row in range(top, end):
        for objective in range(objectives):
            points[row, objective] = index.raised[row, objective]
    pruned = prune_space(space, index, precision, 0.0 if precision.upward else share, top, end, end)
    return move_down(space, end, pruned, top)
