"""Pareto sums in any number of objectives.

The box around the pairs is cut into columns, which run along its tallest objective. One sweep finds each column's
highest pair. A pair that is no higher than some column beyond its own, in every other objective, is dominated. That
sieves out most pairs without a search. Where the columns are those of the grid, they do the thinning too.
"""

import math
from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.jit import inline, inner
from momdp_dsl.pareto.index import HIGH, LOW, MOST_COLUMNS, NONE, QUERY, SCALE, STRIDE, TILE, Index, clear, widen
from momdp_dsl.pareto.space import is_covered, keep, must_halt, prune_space
from momdp_dsl.pareto.workspace import (
    COLUMNS_PER_PAIR,
    HALTED,
    NO_ROOM,
    Precision,
    TwoSets,
    Workspace,
    move_down,
    spend,
)

# A sum that does not go by the grid's columns is sieved through fewer columns than it has pairs.
PAIRS_PER_COLUMN = 2
# Past this many candidates, a pair is searched for before it becomes one. That is slower, but bounds their room.
MOST_UNSEARCHED = 50_000
# Pairs arrive in no useful order, so that search skips them only within this part of the grid.
STREAMING_SHARE = 0.4


class Columns(NamedTuple):
    total: int  # 0 if the box is not cut
    tall: int  # the objective along which columns run
    beyond: int  # the step from a column to the next one in every other objective; 0 if the box is not cut
    are_grid: bool  # the columns are the grid's cells, so the pairs in each are thinned to one


@inner
def sum_space(
    space: Workspace, index: Index, precision: Precision, share: float, sets: TwoSets, top: int, is_pruned: bool
) -> int:
    """Append the Pareto sum of two sets, the smaller one first. Unless `is_pruned`, dominated pairs may stay."""
    a, a_end, b, b_end = sets
    clear(index)
    widen(index, space.points, a, a_end)
    widen(index, space.points, b, b_end)
    pairs, vectors = (a_end - a) * (b_end - b), index.vectors
    columns = Columns(0, 0, 0, False)
    if precision.grid[0] > 0:
        for objective in range(vectors.shape[1]):
            vectors[SCALE, objective] = 1.0 / (share * precision.grid[objective])
        columns = _cut_into_columns(vectors, min(COLUMNS_PER_PAIR * pairs, MOST_COLUMNS), True)
    by_grid = columns.are_grid
    if not by_grid:
        _scale_evenly(vectors, min(pairs // PAIRS_PER_COLUMN, MOST_COLUMNS))
        columns = _cut_into_columns(vectors, min(pairs, MOST_COLUMNS), False)
    if columns.total and not _raise_bars(space, index, sets, columns.total, columns.tall):
        return HALTED

    if by_grid and not precision.upward:
        end = _highest_pairs(space, index, columns, top)
    else:
        end = _sieved_pairs(space, index, precision, share, sets, columns, top)
    if end < 0 or (by_grid and not is_pruned):
        return end
    return move_down(space, end, prune_space(space, index, precision, 0.0 if by_grid else share, top, end, end), top)


@inner
def _scale_evenly(vectors: Floats, columns: int) -> None:
    """As many cells to each objective that varies as will give at most that many columns."""
    varying = 0
    for objective in range(vectors.shape[1]):
        varying += vectors[HIGH, objective] > vectors[LOW, objective]
    cells = np.floor(columns ** (1.0 / max(varying - 1, 1))) - 1.5
    for objective in range(vectors.shape[1]):
        scale = cells / (vectors[HIGH, objective] - vectors[LOW, objective])
        vectors[SCALE, objective] = scale if 0 < scale < math.inf else 0.0


@inner
def _cut_into_columns(vectors: Floats, limit: int, are_grid: bool) -> Columns:
    """Number the cells that SCALE gives in all objectives but the one with most, unless there are over `limit`."""
    tall, most = 0, -1.0
    for objective in range(vectors.shape[1]):
        cells = (vectors[HIGH, objective] - vectors[LOW, objective]) * vectors[SCALE, objective]
        if cells > most:
            tall, most = objective, cells
    columns, beyond = 1.0, 0.0
    for objective in range(vectors.shape[1]):
        span, vectors[STRIDE, objective] = vectors[HIGH, objective] - vectors[LOW, objective], 0.0
        if objective != tall and span > 0:
            vectors[STRIDE, objective] = columns
            beyond += columns
            columns *= np.floor(span * vectors[SCALE, objective]) + 2.0  # each objective's last cell stays empty
    if columns <= limit:
        return Columns(int(columns), tall, int(beyond), are_grid)
    for objective in range(vectors.shape[1]):
        vectors[STRIDE, objective] = 0.0
    return Columns(0, tall, 0, False)


@inline
def _load_tile(index: Index, points: Floats, first: int, last: int) -> int:
    count = min(last - first, TILE)
    for place in range(count):
        for objective in range(points.shape[1]):
            index.tile[objective, place] = points[first + place, objective]
    return count


@inner
def _find_columns(index: Index, points: Floats, row: int, count: int) -> None:
    """Those of a row's pairs with the tile, into the tile's last line. These loops run on vector instructions."""
    columns = index.tile[-1]
    for place in range(count):
        columns[place] = 0.0
    for objective in range(points.shape[1]):
        own, others, low = points[row, objective], index.tile[objective], index.vectors[LOW, objective]
        scale, stride = index.vectors[SCALE, objective], index.vectors[STRIDE, objective]
        for place in range(count if stride else 0):
            columns[place] += np.floor((own + others[place] - low) * scale) * stride


@inner
def _raise_bars(space: Workspace, index: Index, sets: TwoSets, columns: int, tall: int) -> bool:
    """Note each column's highest pair. Its bar is the height of any pair in it or further on. False if halted."""
    points, bar, highest, heights, found = space.points, index.bar, index.in_column, index.tile[tall], index.tile[-1]
    for column in range(columns):
        bar[column], highest[column] = -math.inf, NONE
    for first in range(sets.b, sets.b_end, TILE):
        count = _load_tile(index, points, first, sets.b_end)
        for row in range(sets.a, sets.a_end):
            _find_columns(index, points, row, count)
            own, pair = points[row, tall], (row << 32) + first
            for place in range(count):
                slot, height = np.uint32(found[place]), own + heights[place]
                if height > bar[slot]:
                    bar[slot], highest[slot] = height, pair + place
            if spend(space.meter, 8 + count // 2):
                return False
    whole = columns
    for objective in range(points.shape[1] - 1, -1, -1):
        stride = int(index.vectors[STRIDE, objective])
        if stride:
            for start in range(0, columns, whole):
                for column in range(start + whole - stride - 1, start - 1, -1):
                    bar[np.uint32(column)] = max(bar[np.uint32(column)], bar[np.uint32(column + stride)])
            whole = stride
    return not spend(space.meter, columns)


@inner
def _highest_pairs(space: Workspace, index: Index, columns: Columns, top: int) -> int:
    """Append each column's highest pair, if it clears the bar."""
    points, tall, beyond = space.points, columns.tall, columns.beyond
    for column in range(columns.total):
        if index.in_column[column] == NONE:
            continue
        i, j = index.in_column[column] >> 32, index.in_column[column] & 0xFFFFFFFF
        if beyond and points[i, tall] + points[j, tall] <= index.bar[column + beyond]:
            continue
        if top == len(points):
            return NO_ROOM
        for objective in range(points.shape[1]):
            points[top, objective] = points[i, objective] + points[j, objective]
        space.left[top], space.right[top] = i, j
        top += 1
    return top


@inner
def _sieved_pairs(
    space: Workspace, index: Index, precision: Precision, share: float, sets: TwoSets, columns: Columns, top: int
) -> int:
    """Append the pairs that clear the bar or, in the grid's columns, the corner above those of each column."""
    tall, beyond, merged_columns = columns.tall, columns.beyond, columns.total if columns.are_grid else 0
    points, bar, row_of, heights, found = space.points, index.bar, index.in_column, index.tile[tall], index.tile[-1]
    for column in range(merged_columns):
        row_of[column] = NONE
    end, searched = top, top + MOST_UNSEARCHED
    for first in range(sets.b, sets.b_end, TILE):
        count = _load_tile(index, points, first, sets.b_end)
        for row in range(sets.a, sets.a_end):
            if end + count > len(points):
                return NO_ROOM
            _find_columns(index, points, row, count)
            own, cleared = points[row, tall], 0
            for place in range(count):
                space.order[cleared] = place
                cleared += (own + heights[place] > bar[np.uint32(found[place] + beyond)]) | (beyond == 0)
            for place in space.order[:cleared]:
                slot = np.uint32(found[place])
                if merged_columns and row_of[slot] != NONE:
                    corner = points[row_of[slot]]
                    for objective in range(len(corner)):
                        corner[objective] = max(
                            corner[objective], points[row, objective] + index.tile[objective, place]
                        )
                    continue
                for objective in range(points.shape[1]):
                    total = points[row, objective] + index.tile[objective, place]
                    points[end, objective] = index.vectors[QUERY, objective] = total
                if merged_columns:
                    row_of[slot] = end
                elif end >= searched:
                    if is_covered(index, points, precision, STREAMING_SHARE * share):
                        continue
                    keep(index, points, end)
                space.left[end], space.right[end] = row, first + place
                end += 1
            spend(space.meter, 8 + count // 2 + 2 * cleared)
            if must_halt(index, space.meter):
                return HALTED

    for row in range(end if merged_columns else searched, end):
        for objective in range(points.shape[1]):
            points[row, objective] = index.raised[row, objective]
    return end
