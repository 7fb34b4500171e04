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

# Columns of `nodes`. A node's children are LOWER_CHILD and the node after it.
LOWER_CHILD, AXIS, FIRST_ROW, ROW_COUNT = range(4)
# Rows of `vectors`: the box around all rows, the cell being split, and the vector being asked about.
LOW, HIGH, CELL_LOW, CELL_HIGH, QUERY = range(5)
# Entries of `status`.
NODE_COUNT, LAST_ANSWER, VISITS = range(3)


class Index(NamedTuple):
    nodes: Ints
    corner: Floats
    next_row: Ints  # a leaf's rows form a linked list
    vectors: Floats
    status: Ints
    stack: Ints
    blocks: Floats  # scratch for sums: corners above runs of rows
    raised: Floats  # scratch for upward thinning: per row, the corner above what it stands for


def new_index(capacity: int, objectives: int) -> Index | None:
    """None for two objectives, which need no index. Kernels are compiled apart for the two cases."""
    if objectives == 2:
        return None
    return Index(
        np.empty((capacity, 4), np.int64),
        np.empty((capacity, objectives)),
        np.empty(capacity, np.int64),
        np.empty((5, objectives)),
        np.zeros(3, np.int64),
        np.empty(4 * MAX_DEPTH, np.int64),
        np.empty((capacity, objectives)),
        np.empty((capacity, objectives)),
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
def _reaches(points: Floats, row: int, vectors: Floats, slack: Floats, share: float) -> bool:
    reaches = True
    for objective in range(points.shape[1]):
        reaches &= points[row, objective] + share * slack[objective] >= vectors[QUERY, objective]
    return reaches


@inline
def find_cover(index: Index, points: Floats, slack: Floats, share: float) -> int:
    """A row that is at most `share * slack` below the QUERY vector in every objective, or NONE."""
    nodes, stack, status = index.nodes, index.stack, index.status
    row = status[LAST_ANSWER]
    if row != NONE and _reaches(points, row, index.vectors, slack, share):
        return row
    stack[0], size = 0, 1
    while size > 0:
        size -= 1
        node = stack[size]
        status[VISITS] += 1
        if not _reaches(index.corner, node, index.vectors, slack, share):
            continue
        if nodes[node, LOWER_CHILD] != NONE:
            stack[size], stack[size + 1] = nodes[node, LOWER_CHILD], nodes[node, LOWER_CHILD] + 1
            size += 2
            continue
        row = nodes[node, FIRST_ROW]
        while row != NONE:
            status[VISITS] += 1
            if _reaches(points, row, index.vectors, slack, share):
                status[LAST_ANSWER] = row
                return row
            row = index.next_row[row]
    return NONE


@inner
def list_rows(index: Index, rows: Ints) -> int:
    """Write out the rows leaf by leaf, so that neighbours in the list are neighbours in space. Returns their count."""
    nodes, stack = index.nodes, index.stack
    stack[0], size, count = 0, 1, 0
    while size > 0:
        size -= 1
        node = stack[size]
        if nodes[node, LOWER_CHILD] != NONE:
            stack[size], stack[size + 1] = nodes[node, LOWER_CHILD], nodes[node, LOWER_CHILD] + 1
            size += 2
            continue
        row = nodes[node, FIRST_ROW]
        while row != NONE:
            rows[count] = row
            count += 1
            row = index.next_row[row]
    return count
