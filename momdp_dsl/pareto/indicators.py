"""Numbers that say how good a set of points is."""

import math

import numpy as np

from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.jit import clock, kernel
from momdp_dsl.pareto.dominance import nondominated

WEIGHTS = 1000  # over which a utility loss is averaged
_PAIRS_AT_ONCE, _PAIRS_PER_SLICE = 1 << 18, 1 << 24
# By objectives, the points past which a hypervolume takes more than a second or so. It is quick in up to four.
_MOST_POINTS = {5: 10_000, 6: 1_000, 7: 300, 8: 150, 9: 80, 10: 50, 11: 35, 12: 30}
_MOST_POINTS_BEYOND = 12
_MOST_OBJECTIVES_IN_MOOCORE = 31


def hypervolume(points: Floats, reference: Floats) -> float:
    """The volume between the points and the reference. A point that does not beat the reference adds nothing."""
    import moocore

    inside = points[(points > reference).all(axis=1)]
    if len(reference) > _MOST_OBJECTIVES_IN_MOOCORE:
        return _volume_of_boxes(inside - reference)
    return float(moocore.hypervolume(-inside, ref=-reference)) if len(inside) else 0.0


def _volume_of_boxes(corners: Floats) -> float:
    """Of boxes from the origin. Each adds its own volume, less its overlap with those before it."""
    corners = corners[nondominated(corners)]
    return float(sum(box.prod() - _volume_of_boxes(np.minimum(corners[:n], box)) for n, box in enumerate(corners)))


def hypervolume_if_quick(points: Floats, reference: Floats, patience: int = 1) -> float | None:
    """None past `patience` times the points that take a second. The time soon grows to hours, and ignores Ctrl-C."""
    count, objectives = int((points > reference).all(axis=1).sum()), len(reference)
    if objectives > _MOST_OBJECTIVES_IN_MOOCORE:
        patience = 1  # each further point doubles the time
    too_many = objectives > 4 and count > patience * _MOST_POINTS.get(objectives, _MOST_POINTS_BEYOND)
    return None if too_many else hypervolume(points, reference)


def additive_epsilon(points: Floats, targets: Floats, scale: Floats, deadline: float = math.inf) -> float:
    """The least t >= 0 such that each target is at most `t * scale` above some point, in every objective. Infinite if
    the search passes the deadline.
    """
    return float(shortfalls(points, targets, scale, only_worst=True, deadline=deadline).max(initial=0.0))


def shortfalls(
    points: Floats, targets: Floats, scale: Floats, *, only_worst: bool = False, deadline: float = math.inf
) -> Floats:
    """The additive epsilon for each target alone. With `only_worst`, all but the largest may be too high."""
    points, targets = np.asarray(points, float) / scale, np.asarray(targets, float) / scale
    order = np.argsort(targets[:, 0])
    points, targets = points[np.argsort(points[:, 0])], targets[order]
    found, place = np.full(len(targets), math.inf), (0, 0, 0.0)
    while (place := _search_outwards(points, targets, only_worst, found, *place))[0] < len(targets):
        if clock() > deadline:
            break
    return found[np.argsort(order)]


@kernel
def _search_outwards(
    points: Floats, targets: Floats, only_worst: bool, found: Floats, first: int, centre: int, enough: float
) -> tuple[int, int, float]:
    """Both sets are sorted alike, so the point that served one target is near the one that serves the next.

    Returns the last three arguments for the next slice.
    """
    pairs = 0
    for target in range(first, len(targets)):
        if pairs > _PAIRS_PER_SLICE:
            return target, centre, enough
        least, nearest = math.inf, centre
        for step in range(2 * len(points)):
            point = centre + ((step + 1) // 2 if step & 1 else -(step // 2))
            if not 0 <= point < len(points):
                continue
            shortfall = 0.0
            pairs += 1
            for objective in range(points.shape[1]):
                shortfall = max(shortfall, targets[target, objective] - points[point, objective])
            if shortfall < least:
                least, nearest = shortfall, point
                if least <= enough:
                    break
        found[target], centre = least, nearest
        if only_worst:
            enough = max(enough, least)
    return len(targets), centre, enough


def inverted_generational_distance(points: Floats, targets: Floats) -> float:
    """The mean Euclidean distance from a target to its nearest point."""
    from scipy.spatial import KDTree

    return float(KDTree(points).query(targets)[0].mean())


def best_weighted_sums(points: Floats, weights: Floats) -> Floats:
    """For each row of weights, the greatest weighted sum of a point."""
    parts = np.array_split(weights, min(len(weights), 1 + len(points) * len(weights) // _PAIRS_AT_ONCE))
    return np.concatenate([(part @ points.T).max(axis=1) for part in parts])


def uniform_weights(count: int, objectives: int) -> Floats:
    """Fixed weights that sum to 1 and are spread uniformly: the gaps between the cuts of a Latin hypercube."""
    cuts = np.tile((np.arange(count)[:, None] + 0.5) / count, objectives - 1)
    return np.diff(np.sort(np.random.default_rng(0).permuted(cuts, axis=0), axis=1), axis=1, prepend=0.0, append=1.0)
