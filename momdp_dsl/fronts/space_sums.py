"""Pareto sums in any number of objectives."""

import math

import numpy as np

from momdp_dsl.fronts.index import CELL_HIGH, CELL_LOW, HIGH, LOW, MAX_DEPTH, QUERY, Index, clear, widen
from momdp_dsl.fronts.space import is_covered, keep, must_halt, prune_space
from momdp_dsl.fronts.workspace import HALTED, NO_ROOM, Precision, Workspace, move_down, spend
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.jit import inner

BLOCK = 4
# A sum's pairs arrive in no useful order, so it skips them only within this part of the grid, and thins afterwards.
STREAMING_SHARE = 0.4
# A thinned sum goes by columns unless they so outnumber the pairs that few pairs would share one.
COLUMNS_PER_PAIR = 4


@inner
def sum_space(
    space: Workspace, index: Index, precision: Precision, share: float, a: int, a_end: int, b: int, b_end: int, top: int
) -> int:
    """Append the Pareto sum of two sets."""
    clear(index)
    widen(index, space.points, a, a_end)
    widen(index, space.points, b, b_end)
    columns, tall = _cut_into_columns(index.vectors, precision.grid, share)
    if columns <= COLUMNS_PER_PAIR * (a_end - a) * (b_end - b):
        end, share = (
            _sum_by_columns(space, index.vectors, precision.upward, int(columns), tall, a, a_end, b, b_end, top),
            0.0,
        )
    else:
        end = _sum_by_blocks(space, index, precision, share, a, a_end, b, b_end, top)
    if end < 0:
        return end
    return move_down(
        space, end, prune_space(space, index, precision, 0.0 if precision.upward else share, top, end, end), top
    )


@inner
def _cut_into_columns(vectors: Floats, grid: Floats, share: float) -> tuple[float, int]:
    """Grid the box in all objectives but the one with most cells. Returns the number of columns, and that objective.

    Row CELL_LOW gets each objective's cells per unit, and CELL_HIGH its stride in a column's number.
    """
    if grid[0] == 0:
        return math.inf, 0
    tall = 0
    for objective in range(len(grid)):
        vectors[CELL_LOW, objective] = 1.0 / (share * grid[objective])
        vectors[CELL_HIGH, objective] = (vectors[HIGH, objective] - vectors[LOW, objective]) * vectors[
            CELL_LOW, objective
        ]
        if vectors[CELL_HIGH, objective] > vectors[CELL_HIGH, tall]:
            tall = objective
    vectors[CELL_LOW, tall] = vectors[CELL_HIGH, tall] = 0.0
    columns = 1.0
    for objective in range(len(grid)):
        cells = np.floor(vectors[CELL_HIGH, objective]) + 1.0
        vectors[CELL_HIGH, objective] = columns
        columns *= cells
    return columns, tall


@inner
def _sum_by_columns(
    space: Workspace,
    vectors: Floats,
    upward: bool,
    columns: int,
    tall: int,
    a: int,
    a_end: int,
    b: int,
    b_end: int,
    top: int,
) -> int:
    """Keep each column's highest pair or, upward, the corner above its pairs. No pair needs a search."""
    points, height, row_of, column_in = space.points, space.keys, space.order, space.spare
    objectives = points.shape[1]
    slots = min(columns, len(points))  # if that is too few for every column, those in use are hashed
    for slot in range(slots):
        height[slot] = -math.inf
    end = top
    for i in range(a, a_end):
        if end + min(b_end - b, columns) > len(points) or (slots < columns and 2 * (end - top + b_end - b) > slots):
            return NO_ROOM
        for j in range(np.uint64(b), np.uint64(b_end)):
            place = 0.0
            for objective in range(objectives):
                along = points[i, objective] + points[j, objective] - vectors[LOW, objective]
                place += np.floor(along * vectors[CELL_LOW, objective]) * vectors[CELL_HIGH, objective]
            slot = column = int(place)
            if slots < columns:
                slot = (((column * 2654435761) & 0xFFFFFFFF) * slots) >> 32
                while height[slot] > -math.inf and column_in[slot] != column:
                    slot = slot + 1 if slot + 1 < slots else 0
            pair_height = points[i, tall] + points[j, tall]
            if pair_height <= height[slot] and not upward:
                continue
            is_new = height[slot] == -math.inf
            if is_new:
                row_of[slot], column_in[slot] = end, column
                end += 1
            row = row_of[slot]
            height[slot], space.left[row], space.right[row] = max(height[slot], pair_height), i, j
            for objective in range(objectives):
                value = points[i, objective] + points[j, objective]
                points[row, objective] = max(value, points[row, objective]) if upward and not is_new else value
        if spend(space.meter, 2 * (b_end - b)):
            return HALTED
    return end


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
def _sum_by_blocks(
    space: Workspace, index: Index, precision: Precision, share: float, a: int, a_end: int, b: int, b_end: int, top: int
) -> int:
    """Append candidates for the sum, skipping every pair of blocks whose corners' sum is covered already."""
    points, blocks, stack = space.points, index.blocks, index.stack[MAX_DEPTH + 2 :]
    objectives = points.shape[1]
    if top + 4 > len(points):
        return NO_ROOM
    a_leaves = _build_blocks(blocks, 0, points, a, a_end)
    b_leaves = _build_blocks(blocks, 2 * a_leaves, points, b, b_end)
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
            if is_covered(index, points, precision, streaming, False):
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
                    if not is_covered(index, points, precision, streaming, True):
                        if end == len(points):
                            return NO_ROOM
                        space.left[end], space.right[end] = i, j
                        keep(index, points, end)
                        end += 1
            if must_halt(index, space.meter):
                return HALTED
        run = run >> 2 if run > 0 else -1

    for row in range(top, end):
        for objective in range(objectives):
            points[row, objective] = index.raised[row, objective]
    return end
