"""How far a set of points is from covering an intersection of halfspaces."""

import math
from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import clock, kernel
from momdp_dsl.pareto.workspace import ROUNDING

MAX_BOXES, BOXES_PER_SLICE = 3_000_000, 500
FAR_BELOW = -1e150


class _Stack(NamedTuple):
    """The open boxes. Only the first `sizes[box]` points of `order` can lie in a box."""

    boxes: Floats  # each one's lowest corner
    sizes: Ints
    order: Ints


def gap_to_polytope(
    points: Floats, weights: Floats, heights: Floats, scale: Floats, known: float = math.inf, deadline: float = math.inf
) -> float:
    """A t such that every x with `weights @ x <= heights` is at most `t * scale` above some point.

    It is the least such t but for rounding; or infinite if that is above `known`, or the search grows too large or
    passes the deadline.
    """
    units, origin = weights @ scale, points.min(axis=0)
    planes = weights * scale / units[:, None], (heights - weights @ origin) / units
    rounding = 8 * (len(scale) + 2) * ROUNDING * float((np.abs(points) / scale).max())
    points = (points - origin) / scale
    boxes, order = np.empty((points.size + 2, points.shape[1])), np.arange(len(points))
    sizes = np.empty(len(boxes), np.int64)
    boxes[0], sizes[0], open_boxes, gap = FAR_BELOW, len(points), 1, 0.0
    for _ in range(MAX_BOXES // BOXES_PER_SLICE):
        open_boxes, gap = _search_boxes(points, *planes, _Stack(boxes, sizes, order), open_boxes, gap)
        if gap > known:
            break
        if open_boxes == 0:
            return gap + rounding
        if clock() > deadline:
            break
    return math.inf


@kernel
def _search_boxes(
    points: Floats, weights: Floats, heights: Floats, stack: _Stack, open_boxes: int, gap: float
) -> tuple[int, float]:
    """Split what no point dominates into boxes, each open above its lowest corner, and reach up from each corner.

    A box reorders only its own points, so the sizes of the boxes around it stay true.
    """
    boxes, sizes, order = stack
    objectives, tightest = points.shape[1], 0
    for _ in range(BOXES_PER_SLICE):
        if open_boxes == 0:
            break
        open_boxes -= 1
        box = open_boxes
        reach, first_plane = math.inf, tightest
        for step in range(first_plane, first_plane + len(heights)):
            plane = np.uint64(step if step < len(heights) else step - len(heights))
            room = heights[plane]
            for objective in range(objectives):
                room -= weights[plane, objective] * boxes[box, objective]
            if room < reach:
                reach, tightest = room, int(np.int64(plane))
                if reach <= gap:
                    break
        if reach <= gap:
            continue

        inside, pivot, deepest = 0, 0, -math.inf
        for place in range(sizes[box]):
            point = order[place]
            is_inside, depth = True, math.inf
            for objective in range(objectives):
                is_inside &= points[point, objective] > boxes[box, objective]
                depth = min(depth, points[point, objective] - max(boxes[box, objective], 0.0))
            if is_inside:
                order[place], order[inside] = order[inside], point
                inside += 1
                if depth > deepest:
                    pivot, deepest = point, depth
        if inside == 0:
            gap = reach
            continue
        for child in range(objectives - 1, -1, -1):
            for objective in range(objectives):
                boxes[box + child, objective] = points[pivot, child] if objective == child else boxes[box, objective]
            sizes[box + child] = inside
        open_boxes += objectives
    return open_boxes, gap
