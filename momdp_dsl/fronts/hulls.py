"""The convex hull of a set of points, seen from the weights that choose among them."""

import math

import numpy as np

from momdp_dsl.fronts.dominance import nondominated
from momdp_dsl.fronts.workspace import RELATIVE_TOLERANCE
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import clock, kernel, off_the_clock

MAX_BOXES, BOXES_PER_SLICE = 3_000_000, 2_000
FAR_BELOW = -1e150


def corner_weights(points: Floats, tolerance: Floats) -> Floats:
    """The corners of the regions of weights in which each point is best. Weights are not negative and sum to 1.

    Over one region the best score is linear and the true optimum is convex, so their gap is largest at a corner.
    """
    objectives = points.shape[1]
    if objectives == 1 or len(points) == 1:
        return np.eye(objectives)
    if objectives == 2:
        chain = points[_chain_in_plane(points, tolerance)]
        weights = np.vstack([[0.0, 1.0], np.abs(np.diff(chain, axis=0))[:, ::-1], [1.0, 0.0]])
    else:
        spread = np.ptp(points, axis=0)
        spread = np.where(spread > 1e3 * tolerance, spread, tolerance / RELATIVE_TOLERANCE)
        weights = _corners_by_qhull((points - points.min(axis=0)) / spread) / spread
    return weights / weights.sum(axis=1, keepdims=True)


def vertices(points: Floats, tolerance: Floats) -> tuple[Ints, list[Floats]]:
    """The points that are strictly best for some weights, and for each the corners of those weights' region."""
    if points.shape[1] == 2:
        kept = _chain_in_plane(points, tolerance)
        corners = corner_weights(points, tolerance) if len(kept) > 1 else np.eye(2)[::-1]
        return kept, [corners[place : place + 2] for place in range(len(kept))]
    kept = nondominated(points)
    points = points[kept]
    corners = corner_weights(points, tolerance)
    near_best = best_scores(points, corners) - corners @ tolerance
    regions = [corners[corners @ point >= near_best] for point in points]
    alive = np.array([len(region) > 0 for region in regions])
    for place in np.flatnonzero(alive):
        alive[place] = False
        # Corners are weighed in tolerances, or an objective with far smaller numbers would not count at the centre.
        centre = (regions[place] / (regions[place] @ tolerance)[:, None]).mean(axis=0)
        rivals = (points[alive] @ centre).max(initial=-math.inf)
        alive[place] = points[place] @ centre > rivals + 0.01 * tolerance @ centre
    return kept[alive], [region for region, keep in zip(regions, alive, strict=True) if keep]


def best_scores(points: Floats, weights: Floats) -> Floats:
    pieces = np.array_split(weights, 1 + len(points) * len(weights) // 2_000_000)
    return np.concatenate([(piece @ points.T).max(axis=1) for piece in pieces])


def _chain_in_plane(points: Floats, tolerance: Floats) -> Ints:
    """The hull's vertices from left to right (Andrew's monotone chain)."""
    kept = nondominated(points)
    kept = kept[np.argsort(points[kept, 0])]
    chain: list[tuple[int, float, float]] = []
    for index, (x, y) in zip(kept.tolist(), (points[kept] / tolerance).tolist(), strict=True):
        while len(chain) > 1:
            (_, x0, y0), (_, x1, y1) = chain[-2:]
            if (x1 - x0) * (y0 - y) + (y1 - y0) * (x - x0) > 0.1 * (y0 - y + x - x0):
                break
            chain.pop()
        chain.append((index, x, y))
    return np.array([index for index, _, _ in chain])


def _corners_by_qhull(points: Floats) -> Floats:
    """The vertices of {(w, y): y >= w @ point for all points}, in the unit cube. The last weight is implied."""
    with off_the_clock():
        from scipy.spatial import HalfspaceIntersection, QhullError

    count, objectives = points.shape
    free = objectives - 1
    halfspaces = np.vstack(
        [
            np.column_stack([points[:, :free] - points[:, free:], -np.ones(count), points[:, free]]),
            np.column_stack([-np.eye(free), np.zeros((free, 2))]),
            [*np.ones(free), 0.0, -1.0],
            [*np.zeros(free), 1.0, -3.0],
        ]
    )
    inside = np.append(np.full(free, 1 / objectives), 2.0)
    try:
        corners = HalfspaceIntersection(halfspaces, inside).intersections
    except QhullError:  # nearly coplanar points; joggling moves the corners by rounding only
        corners = HalfspaceIntersection(halfspaces, inside, qhull_options="QJ").intersections
    corners = corners[corners[:, free] < 2.5, :free]
    weights = np.column_stack([corners, 1 - corners.sum(axis=1)])
    weights[weights < 1e-13] = 0.0
    return weights[np.unique(weights.round(12), axis=0, return_index=True)[1]]


def gap_to_polytope(
    points: Floats, weights: Floats, heights: Floats, scale: Floats, known: float = math.inf, deadline: float = math.inf
) -> float:
    """A t such that every x with `weights @ x <= heights` is at most `t * scale` above some point.

    It is the least such t; or infinite if that is above `known`, or the search grows too large or passes the deadline.
    """
    units, origin = weights @ scale, points.min(axis=0)
    planes = weights * scale / units[:, None], (heights - weights @ origin) / units
    points = (points - origin) / scale
    boxes, order = np.empty((points.size + 2, points.shape[1])), np.arange(len(points))
    sizes = np.empty(len(boxes), np.int64)
    boxes[0], sizes[0], open_boxes, gap = FAR_BELOW, len(points), 1, 0.0
    for _ in range(MAX_BOXES // BOXES_PER_SLICE):
        open_boxes, gap = _search_boxes(points, *planes, boxes, sizes, order, open_boxes, gap)
        if gap > known:
            break
        if open_boxes == 0:
            return gap
        if clock() > deadline:
            break
    return math.inf


@kernel
def _search_boxes(
    points: Floats,
    weights: Floats,
    heights: Floats,
    boxes: Floats,
    sizes: Ints,
    order: Ints,
    open_boxes: int,
    gap: float,
) -> tuple[int, float]:
    """Split what no point dominates into boxes, each open above its lowest corner, and reach up from each corner.

    Only the first `sizes[box]` of `order` can lie in a box. Smaller boxes reorder only those, so that stays true.
    """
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
