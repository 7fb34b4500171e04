"""A k-d tree over workspace rows that answers: is any of them at least this vector?

Cells are halved, so the tree's shape does not depend on the order of insertion. Each node keeps the corner above its
rows, which rules out most of the tree for a query.
"""

import math
from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import inline, inner

NONE = -1
LEAF_SIZE = 12
MAX_DEPTH = 200
# A sum has at most this many columns, and takes the rows of its larger set a tile at a time.
MOST_COLUMNS, TILE = 1 << 21, 512

# Columns of `nodes`. A node's children are LOWER_CHILD and the node after it.
LOWER_CHILD, AXIS, FIRST_ROW, ROW_COUNT = range(4)
# Rows of `vectors`: the box around all rows, the cell being split, the vector being asked about and what a row needs
# to cover it, and for a sum each objective's cells per unit and its stride in a column's number.
LOW, HIGH, CELL_LOW, CELL_HIGH, QUERY, NEEDED, SCALE, STRIDE = range(8)
# Entries of `status`.
NODE_COUNT, LAST_ANSWER, VISITS = range(3)


class Index(NamedTuple):
    nodes: Ints
    corner: Floats
    next_row: Ints  # a leaf's rows form a linked list
    vectors: Floats
    status: Ints
    stack: Ints
    raised: Floats  # scratch for upward thinning: per row, the corner above what it stands for
    bar: Floats  # for sums: per column, the height of the highest pair in it or further on
    in_column: Ints  # for sums: per column, its highest pair, or the row of its pairs' corner
    tile: Floats  # for sums: some rows, transposed; the last line holds their pairs' columns


def new_index(capacity: int, objectives: int) -> Index | None:
    """None for two objectives, which need no index. Kernels are compiled apart for the two cases."""
    if objectives == 2:
        return None
    return Index(
        np.empty((capacity, 4), np.int64),
        np.empty((capacity, objectives)),
        np.empty(capacity, np.int64),
        np.empty((8, objectives)),
        np.zeros(3, np.int64),
        np.empty(MAX_DEPTH + 2, np.int64),
        np.empty((capacity, objectives)),
        np.empty(MOST_COLUMNS),
        np.empty(MOST_COLUMNS, np.int64),
        np.empty((objectives + 1, TILE)),
    )


@inner
def clear(index: Index) -> None:
    index.status[NODE_COUNT] = index.status[VISITS] = 0
    index.status[LAST_ANSWER] = NONE
    _add_leaf(index)
    for objective in range(index.vectors.shape[1]):
        index.vectors[LOW, objective] = index.vectors[HIGH, objective] = 0.0


@inner
def widen(index: Index, points: Floats, first: int, last: int) -> None:
    """Add the box around some rows to the index's box. Twice gives the box around the sums of two sets."""
    for objective in range(points.shape[1]):
        low = high = points[first, objective]
        for row in range(first + 1, last):
            low, high = min(low, points[row, objective]), max(high, points[row, objective])
        index.vectors[LOW, objective] += low
        index.vectors[HIGH, objective] += high


@inline
def _add_leaf(index: Index) -> None:
    node = index.status[NODE_COUNT]
    index.status[NODE_COUNT] += 1
    index.nodes[node, LOWER_CHILD] = index.nodes[node, FIRST_ROW] = NONE
    index.nodes[node, ROW_COUNT] = 0
    for objective in range(index.corner.shape[1]):
        index.corner[node, objective] = -math.inf


@inline
def _attach(index: Index, points: Floats, node: int, row: int, as_leaf: bool) -> None:
    for objective in range(points.shape[1]):
        index.corner[node, objective] = max(index.corner[node, objective], points[row, objective])
    if as_leaf:
        index.next_row[row] = index.nodes[node, FIRST_ROW]
        index.nodes[node, FIRST_ROW] = row
        index.nodes[node, ROW_COUNT] += 1


@inner
def insert(index: Index, points: Floats, row: int) -> None:
    nodes, vectors = index.nodes, index.vectors
    objectives = points.shape[1]
    for objective in range(objectives):
        vectors[CELL_LOW, objective], vectors[CELL_HIGH, objective] = vectors[LOW, objective], vectors[HIGH, objective]
    node = depth = 0
    while nodes[node, LOWER_CHILD] != NONE:
        _attach(index, points, node, row, False)
        axis = nodes[node, AXIS]
        middle = 0.5 * (vectors[CELL_LOW, axis] + vectors[CELL_HIGH, axis])
        above = points[row, axis] > middle
        vectors[CELL_LOW if above else CELL_HIGH, axis] = middle
        node = nodes[node, LOWER_CHILD] + above
        depth += 1
    _attach(index, points, node, row, True)
    lower = index.status[NODE_COUNT]
    if nodes[node, ROW_COUNT] <= LEAF_SIZE or depth == MAX_DEPTH or lower + 2 > len(nodes):
        return

    axis, widest = 0, -1.0
    for objective in range(objectives):
        whole = vectors[HIGH, objective] - vectors[LOW, objective]
        part = (vectors[CELL_HIGH, objective] - vectors[CELL_LOW, objective]) / whole if whole > 0 else 0.0
        if part > widest:
            axis, widest = objective, part
    middle = 0.5 * (vectors[CELL_LOW, axis] + vectors[CELL_HIGH, axis])
    nodes[node, LOWER_CHILD], nodes[node, AXIS] = lower, axis
    _add_leaf(index)
    _add_leaf(index)
    moving = nodes[node, FIRST_ROW]
    while moving != NONE:
        following = index.next_row[moving]
        _attach(index, points, lower + (points[moving, axis] > middle), moving, True)
        moving = following


@inline
def _reaches(points: Floats, row: int, leading: tuple[float, float, float], needed: Floats) -> bool:
    """Three of the objectives are written out: a loop over so few costs more than its comparisons."""
    at, last = np.uint64(row), points.shape[1] - 1
    reaches = (points[at, 0] >= leading[0]) & (points[at, np.uint64(last // 2)] >= leading[1])
    reaches &= points[at, np.uint64(last)] >= leading[2]
    if last > 2 and reaches:
        for objective in range(np.uint64(1), np.uint64(last)):
            if points[at, objective] < needed[objective]:
                return False
    return reaches


@inline
def _open(index: Index, node: int, size: int) -> tuple[int, int]:
    """A step of a walk through the tree: stack a node's children, or give a leaf's first row. Also the stack's size."""
    lower = index.nodes[np.uint64(node), LOWER_CHILD]
    if lower == NONE:
        return index.nodes[np.uint64(node), FIRST_ROW], size
    index.stack[np.uint64(size)], index.stack[np.uint64(size + 1)] = lower, lower + 1
    return NONE, size + 2


@inline
def find_cover(index: Index, points: Floats) -> int:
    """A row that is at least the NEEDED vector in every objective, or NONE."""
    needed, last = index.vectors[NEEDED], points.shape[1] - 1
    leading, row = (needed[0], needed[last // 2], needed[last]), index.status[LAST_ANSWER]
    if row != NONE and _reaches(points, row, leading, needed):
        return row
    index.stack[0], size, visits, row = 0, 1, 0, NONE
    while size > 0 and row == NONE:
        size -= 1
        node = index.stack[np.uint64(size)]
        visits += 1
        if _reaches(index.corner, node, leading, needed):
            row, size = _open(index, node, size)
            while row != NONE and not _reaches(points, row, leading, needed):
                row = index.next_row[np.uint64(row)]
                visits += 1
    index.status[VISITS] += visits
    if row != NONE:
        index.status[LAST_ANSWER] = row
    return row


@inner
def list_rows(index: Index, rows: Ints) -> int:
    """Write out the rows leaf by leaf, so that neighbours in the list are neighbours in space. Returns their count."""
    index.stack[0], size, count = 0, 1, 0
    while size > 0:
        row, size = _open(index, index.stack[size - 1], size - 1)
        while row != NONE:
            rows[count] = row
            count += 1
            row = index.next_row[row]
    return count
