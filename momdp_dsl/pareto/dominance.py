"""Dominance in any number of objectives: the plane's sweeps for two, the index for the rest."""

import numpy as np

from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import inner, kernel
from momdp_dsl.pareto.index import Index, new_index
from momdp_dsl.pareto.plane import prune_plane, uncovered_plane
from momdp_dsl.pareto.plane_sums import sum_plane
from momdp_dsl.pareto.space import prune_space, uncovered_space
from momdp_dsl.pareto.space_sums import sum_space
from momdp_dsl.pareto.workspace import CANCELLATION, RELATIVE_TOLERANCE, Precision, TwoSets, Workspace, new_workspace


def nondominated(points: Floats, sizes: Floats | None = None) -> Ints:
    """The indices, ascending, of the points that no other dominates. Of points that tie, one stays.

    `sizes` has, for each coordinate, the sum of the magnitudes that went into it. Where those cancelled, the
    coordinate also ties with whatever lies within their rounding.
    """
    count, objectives = points.shape
    if count <= 1:
        return np.arange(count)
    points, labels = np.array(points, float, order="C"), np.arange(count)
    if sizes is not None:
        for column, noise in zip(points.T, CANCELLATION * sizes.T, strict=True):
            if (4 * noise > RELATIVE_TOLERANCE * np.abs(column)).any():
                order = np.argsort(column + noise)
                low, high = (column - noise)[order], (column + noise)[order]
                _share_values(low, high)
                column[order] = high
    (size,) = prune_each(
        points, labels, np.array([0, count]), Precision(RELATIVE_TOLERANCE, np.zeros(objectives), False)
    )
    return np.sort(labels[:size])


@kernel
def _share_values(low: Floats, high: Floats) -> None:
    """Lower each of the ascending `high` to a value in its interval, so that as few values as possible remain."""
    for place in range(1, len(high)):
        if low[place] <= high[place - 1]:
            high[place] = high[place - 1]


def prune_each(points: Floats, labels: Ints, starts: Ints, precision: Precision) -> Ints:
    """Prune runs of points in place, moving the survivors and their labels to the front. Returns their counts."""
    sizes = np.diff(starts)
    capacity, objectives = 2 * int(sizes.max()), points.shape[1]
    _prune_each(new_workspace(capacity, objectives), new_index(capacity, objectives), precision, points, labels, sizes)
    return sizes


@kernel
def _prune_each(
    space: Workspace, index: Index | None, precision: Precision, points: Floats, labels: Ints, sizes: Ints
) -> None:
    start = 0
    for run in range(len(sizes)):
        size = sizes[run]
        for row in range(size):
            space.left[row] = labels[start + row]
            for objective in range(points.shape[1]):
                space.points[row, objective] = points[start + row, objective]
        sizes[run] = prune(space, index, precision, 1.0, 0, size, size) - size
        for row in range(sizes[run]):
            labels[start + row] = space.left[size + row]
            for objective in range(points.shape[1]):
                points[start + row, objective] = space.points[size + row, objective]
        start += size


@inner
def prune(
    space: Workspace, index: Index | None, precision: Precision, share: float, first: int, last: int, top: int
) -> int:
    if index is None:
        return prune_plane(space, precision, share, first, last, top)
    else:
        return prune_space(space, index, precision, share, first, last, top)


@inner
def sum_of_sets(
    space: Workspace, index: Index | None, precision: Precision, share: float, sets: TwoSets, top: int, is_pruned: bool
) -> int:
    """Append the Pareto sum. Unless `is_pruned`, dominated pairs may stay, for a caller that will prune anyway."""
    a, a_end, b, b_end = sets
    if a_end - a > b_end - b:
        sets = TwoSets(b, b_end, a, a_end)
    if index is None:
        return sum_plane(space, precision, share, sets, top)
    else:
        return sum_space(space, index, precision, share, sets, top, is_pruned)


@inner
def uncovered(
    space: Workspace, index: Index | None, slack: Precision, share: float, reward: Floats, sets: TwoSets, top: int
) -> int:
    """Append the rows of the first set that no row of the second covers, given `share` of the slack."""
    if index is None:
        return uncovered_plane(space, slack, share, reward, sets, top)
    else:
        return uncovered_space(space, index, slack, share, reward, sets, top)
