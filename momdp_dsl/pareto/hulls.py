"""The vertices of the convex hull of a set of points, seen from the weights that choose among them."""

import math

import numpy as np

from momdp_dsl.kernels.arrays import Floats, Ints, offsets, owners
from momdp_dsl.kernels.grouping import grouped
from momdp_dsl.kernels.rows import number_rows
from momdp_dsl.pareto.dominance import nondominated
from momdp_dsl.pareto.envelope import Envelope
from momdp_dsl.pareto.workspace import RELATIVE_TOLERANCE

# A vertex beats the other points by this share of its size, at some weights.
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
    envelope, kept = _without_slivers(points, sizes, kept)
    regions = _regions(envelope)
    places = [place for place in np.argsort(kept).tolist() if len(regions[place])]
    return kept[places], _without_repeats([regions[place] for place in places], sizes[kept[places]])


def envelope_of(points: Floats, sizes: Floats, allowance: float) -> Envelope:
    envelope = Envelope(points[0], sizes[0], allowance, points[0])
    for point, size in zip(points[1:], sizes[1:], strict=True):
        envelope.add(point, size)
    return envelope


def _without_slivers(points: Floats, sizes: Floats, kept: Ints) -> tuple[Envelope, Ints]:
    """The envelope of the points that lead somewhere by more than rounding, and those points by their labels."""
    candidates, units = kept, _units(sizes)
    while True:
        envelope, is_vertex = envelope_of(points[kept], sizes[kept], LEAD), np.ones(len(kept), np.bool_)
        rivals = points[kept]
        for place, (region, point) in enumerate(zip(_regions(envelope), kept, strict=True)):
            is_vertex[place] = False
            centre = (1 / (region @ units[point])) @ region
            lead = ((points[point] - rivals[is_vertex]) @ centre).min(initial=math.inf)
            is_vertex[place] = lead > LEAD * sizes[point] @ centre
        if is_vertex.all():
            break
        kept = kept[is_vertex]

    # Where sizes are far apart, no centre shows every lead. But a point that leads anywhere does so at a corner.
    dropped = np.setdiff1d(candidates, kept)
    while len(dropped):
        weights, floors = (part[envelope.alive] for part in (envelope.corners.weights, envelope.corners.floor))
        leads = np.array([(weights @ point - floors).max() for point in points[dropped] - LEAD * sizes[dropped]])
        dropped = dropped[np.argsort(-leads)[: np.count_nonzero(leads > 0)]]
        if len(dropped):
            envelope.add(points[dropped[0]], sizes[dropped[0]])
            kept, dropped = np.append(kept, dropped[0]), dropped[1:]
    return envelope, kept


def _units(sizes: Floats) -> Floats:
    """Each point's sizes, with the least that any point has in place of a zero."""
    least = np.where(sizes > 0, sizes, math.inf).min(axis=0)
    return np.maximum(sizes, np.where(least < math.inf, least, 1.0))


def _regions(envelope: Envelope) -> list[Floats]:
    weights, labels = envelope.corners.weights[envelope.alive], envelope.corners.labels[envelope.alive].ravel()
    start, places = grouped(np.flatnonzero(labels >= 0), labels, envelope.count)
    return np.split(weights[places // weights.shape[1]], start[1:-1])


def _without_repeats(regions: list[Floats], sizes: Floats) -> list[Floats]:
    """Where more points tie than there are objectives, the envelope repeats a corner, up to rounding."""
    start, corners, units = offsets(np.array([len(each) for each in regions])), np.concatenate(regions), _units(sizes)
    keys = [owners(start)[:, None]]
    for shares in (corners * units[owners(start)], corners * units.max(axis=0), corners * units.min(axis=0)):
        keys.append(np.rint(2**33 * shares / shares.sum(axis=1, keepdims=True)).astype(np.int64))
    first = np.unique(number_rows(np.hstack(keys))[1], return_index=True)[1]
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
