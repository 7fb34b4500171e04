"""The vertices of the convex hull of a set of points, seen from the weights that choose among them."""

import math

import numpy as np

from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.grouping import grouped
from momdp_dsl.kernels.rows import number_rows
from momdp_dsl.pareto.dominance import nondominated
from momdp_dsl.pareto.envelope import Envelope
from momdp_dsl.pareto.workspace import RELATIVE_TOLERANCE

# A vertex beats the other points by this share of its size, at the centre of its weights.
LEAD = 0.1 * RELATIVE_TOLERANCE


def vertices(points: Floats, sizes: Floats | None = None) -> tuple[Ints, list[Floats]]:
    """The points that are strictly best for some weights, and for each the corners of those weights' region."""
    sizes = np.abs(points) if sizes is None else sizes
    kept = nondominated(points, sizes)
    if points.shape[1] == 2:
        kept = _chain_in_plane(points, sizes, kept)
        corners = np.vstack([[0.0, 1.0], np.abs(np.diff(points[kept], axis=0))[:, ::-1], [1.0, 0.0]])
        corners /= corners.sum(axis=1, keepdims=True)
        return kept, [corners[place : place + 2] for place in range(len(kept))]
    # In these units an objective with far smaller numbers still counts at a region's centre.
    least = np.where(sizes > 0, sizes, math.inf).min(axis=0)
    units = np.maximum(sizes, np.where(least < math.inf, least, 1.0))
    while True:
        regions, is_vertex = _regions(points[kept], sizes[kept], units[kept]), np.ones(len(kept), np.bool_)
        candidates = points[kept]
        for place, (region, point) in enumerate(zip(regions, kept, strict=True)):
            is_vertex[place] = False
            centre = (1 / (region @ units[point])) @ region
            lead = ((points[point] - candidates[is_vertex]) @ centre).min(initial=math.inf)
            is_vertex[place] = lead > LEAD * sizes[point] @ centre
        if is_vertex.all():
            return kept, regions
        kept = kept[is_vertex]


def _regions(points: Floats, sizes: Floats, units: Floats) -> list[Floats]:
    """Where more points tie than there are objectives, the envelope repeats a corner. Each is given once."""
    envelope = Envelope(points[0], sizes[0], 0.0, points[0])
    for point, size in zip(points[1:], sizes[1:], strict=True):
        envelope.add(point, size)
    weights, labels = envelope.corners.weights[envelope.alive], envelope.corners.labels[envelope.alive].ravel()
    start, places = grouped(np.flatnonzero(labels >= 0), labels, len(points))
    corners, point = weights[places // points.shape[1]], labels[places]
    shares = corners * units[point]
    keys = np.column_stack([point, np.rint(2**33 * shares / shares.sum(axis=1, keepdims=True))]).astype(np.int64)
    first = np.unique(number_rows(keys)[1], return_index=True)[1]
    return np.split(corners[first], first.searchsorted(start[1:-1]))


def _chain_in_plane(points: Floats, sizes: Floats, kept: Ints) -> Ints:
    """The hull's vertices from left to right (Andrew's monotone chain), among the kept points."""
    kept = kept[np.argsort(points[kept, 0])]
    chain: list[tuple[int, float, float, float, float]] = []
    scaled = np.hstack([points[kept], sizes[kept]]) / np.tile(np.sqrt(np.maximum(sizes.max(axis=0), 1e-300)), 2)
    for index, (x, y, *size) in zip(kept.tolist(), scaled.tolist(), strict=True):
        while len(chain) > 1:
            (_, x0, y0, *_), (_, x1, y1, across, up) = chain[-2:]
            # The middle point's lead at the weights for which the other two tie, measured from the nearer of them.
            dx, dy = (x1 - x0, y1 - y0) if (x1 - x0) * (y0 - y) < (x - x0) * (y1 - y) else (x1 - x, y1 - y)
            if dx * (y0 - y) + dy * (x - x0) > LEAD * (across * (y0 - y) + up * (x - x0)):
                break
            chain.pop()
        chain.append((index, x, y, size[0], size[1]))
    return np.array([link[0] for link in chain])
