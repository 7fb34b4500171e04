"""The upper envelope of some points' weighted sums, over weights that are not negative and sum to 1.

Each point is best in a cell of weights. A corner of the cells has as many labels as there are objectives: the points
that tie there, and the weights that are zero. Its neighbours each share all labels but at most one. A new point cuts
off the corners at which it is better, and each edge from a cut corner to another gets a new corner.

Rounding may misplace corners, but it cannot break their links. So the hulls of the cells' corners always cover all
weights (as in Sperner's lemma), and what a convex function gains over a cell's point is largest at one of its corners.
"""

from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats, Ints, grown
from momdp_dsl.kernels.jit import inner, kernel

# Corner 0 lies above all others. Its labels are the zero weights, and label -1 - k says that weight k is zero.
_APEX = 0
_FIRST_ROOM = 256
# Entries of `Corners.counts`.
_USED, _FREE = range(2)


class Corners(NamedTuple):
    weights: Floats  # corners x objectives, as are the next two
    labels: Ints
    neighbours: Ints  # per label: the adjacent corner that lacks it
    is_alive: Bools
    smallest: Ints  # the corner's point of least weighted size, which rounding blurs least
    score: Floats  # the weighted value of `smallest`
    floor: Floats  # the least score of its points, with their allowances
    height: Floats  # at or above a convex function of the caller's; new corners interpolate it
    free: Ints  # a stack of dead corners
    cut: Ints  # scratch
    counts: Ints


class Points(NamedTuple):
    values: Floats
    sizes: Floats
    allowance: float  # as a share of the sizes


class Envelope:
    def __init__(self, point: Floats, size: Floats, allowance: float, heights: Floats) -> None:
        """`heights` are those at the unit weights."""
        objectives = len(point)
        self.count, self.points = 1, Points(point[None].copy(), size[None].copy(), allowance)
        labels = np.tile(-1 - np.arange(objectives), (objectives + 1, 1))
        neighbours = np.tile(1 + np.arange(objectives), (objectives + 1, 1))
        np.fill_diagonal(labels[1:], 0)
        np.fill_diagonal(neighbours[1:], _APEX)
        numbers = (np.append(0.0, row) for row in (point, point + allowance * size, heights))
        zeros, is_alive = np.zeros(objectives + 1, np.int64), np.arange(objectives + 1) != _APEX
        weights, counts = np.eye(objectives + 1, objectives, -1), np.array([objectives + 1, 0])
        self.corners = Corners(weights, labels, neighbours, is_alive, zeros, *numbers, zeros, zeros, counts)  # type: ignore[call-arg]
        self._grow(_FIRST_ROOM)

    @property
    def alive(self) -> Ints:
        return self.corners.is_alive.nonzero()[0]

    def add(self, point: Floats, size: Floats) -> bool:
        """Says whether the point is best anywhere. It gets the next label in any case."""
        label, self.count = self.count, self.count + 1
        values, sizes = grown(self.points.values, self.count), grown(self.points.sizes, self.count)
        values[label], sizes[label] = point, size
        self.points = Points(values, sizes, self.points.allowance)
        while (made := _add(self.corners, self.points, label)) < 0:
            self._grow(2 * len(self.corners.score))
        return made > 0

    def _grow(self, room: int) -> None:
        self.corners = Corners(*(grown(array, room) for array in self.corners[:-1]), self.corners.counts)  # type: ignore[call-arg]


@kernel
def _add(corners: Corners, points: Points, label: int) -> int:
    """Returns the number of new corners, or -1 if there is no room for them."""
    objectives, cut, is_alive, counts = corners.weights.shape[1], 0, corners.is_alive, corners.counts
    for corner in range(counts[_USED]):
        if is_alive[corner] and _weighted(corners.weights, corner, points.values, label) > corners.score[corner]:
            corners.cut[cut] = corner
            cut += 1
    if counts[_USED] + cut * objectives - counts[_FREE] > len(is_alive):
        return -1
    is_alive[_APEX], made = True, 0
    for corner in corners.cut[:cut]:
        is_alive[corner] = False
    for corner in corners.cut[:cut]:
        for place in range(objectives):
            if is_alive[corners.neighbours[corner, place]]:
                _split_edge(corners, points, label, corner, place)
                made += 1
    for corner in corners.cut[:cut]:
        for place in range(objectives):
            for other in range(objectives if is_alive[corners.neighbours[corner, place]] else 0):
                if other != place:
                    found = _across_the_face(corners, corner, corners.labels[corner, place], other)
                    corners.neighbours[corners.neighbours[corner, place], other] = found
    for corner in corners.cut[:cut]:
        corners.free[counts[_FREE]] = corner
        counts[_FREE] += 1
    is_alive[_APEX] = False
    return made


@inner
def _weighted(weights: Floats, corner: int, rows: Floats, row: int) -> float:
    total = 0.0
    for objective in range(weights.shape[1]):
        total += weights[corner, objective] * rows[row, objective]
    return total


@inner
def _smallest(corners: Corners, points: Points, corner: int, but: int) -> int:
    """The corner's point of least weighted size, leaving out the label in the place `but`."""
    found, least = -1, np.inf
    for place in range(corners.labels.shape[1]):
        label = corners.labels[corner, place]
        if label >= 0 and place != but:
            size = _weighted(corners.weights, corner, points.sizes, label)
            if size <= least:
                found, least = label, size
    return found


@inner
def _place_of_the_new_label(labels: Ints, corner: int, dropped: int, neighbour: int) -> int:
    """Where the neighbour has the label that it does not share with the corner."""
    for place in range(labels.shape[1]):
        is_shared = False
        for own in range(labels.shape[1]):
            is_shared |= own != dropped and labels[corner, own] == labels[neighbour, place]
        if not is_shared:
            return place
    return -1


@inner
def _split_edge(corners: Corners, points: Points, label: int, corner: int, place: int) -> None:
    """Put a new corner between a cut one and its neighbour. Both then point to it."""
    weights, counts, kept = corners.weights, corners.counts, corners.neighbours[corner, place]
    if counts[_FREE]:
        counts[_FREE] -= 1
        new = corners.free[counts[_FREE]]
    else:
        new = counts[_USED]
        counts[_USED] += 1
    gain = loss = 0.0
    if kept != _APEX:
        shared = _smallest(corners, points, corner, place)
        for objective in range(weights.shape[1]):
            lead = points.values[label, objective] - points.values[shared, objective]
            gain, loss = gain + weights[corner, objective] * lead, loss - weights[kept, objective] * lead
    # Both shares are quotients, not 1 minus the other, so that a tiny weight keeps its digits.
    loss = max(loss, 0.0)
    near, far = (loss / (gain + loss), gain / (gain + loss)) if gain > 0 else (1.0, 0.0)
    for objective in range(weights.shape[1]):
        weights[new, objective] = near * weights[corner, objective] + far * weights[kept, objective]
        corners.labels[new, objective] = label if objective == place else corners.labels[corner, objective]
    one, other = near * corners.height[corner], far * corners.height[kept]
    corners.height[new] = one + other + 2.0**-50 * (abs(one) + abs(other))

    corners.smallest[new], corners.floor[new] = _smallest(corners, points, new, -1), np.inf
    corners.score[new] = _weighted(weights, new, points.values, corners.smallest[new])
    for own in corners.labels[new]:
        if own >= 0:
            allowed = points.allowance * _weighted(weights, new, points.sizes, own)
            corners.floor[new] = min(corners.floor[new], _weighted(weights, new, points.values, own) + allowed)
    corners.neighbours[kept, _place_of_the_new_label(corners.labels, corner, place, kept)] = new
    corners.neighbours[new, place], corners.neighbours[corner, place], corners.is_alive[new] = kept, new, True


@inner
def _across_the_face(corners: Corners, corner: int, dropped: int, place: int) -> int:
    """Walk round a face through cut corners, from the edge that lacks `dropped`, to the new corner at the far end."""
    while not corners.is_alive[corners.neighbours[corner, place]]:
        following = corners.neighbours[corner, place]
        entered = corners.labels[following, _place_of_the_new_label(corners.labels, corner, place, following)]
        corner, place = following, 0
        while corners.labels[corner, place] != dropped:
            place += 1
        dropped = entered
    return corners.neighbours[corner, place]
