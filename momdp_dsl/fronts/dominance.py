"""Dominance in any number of objectives: the plane's sweeps for two, the index for the rest."""

import numpy as np

from momdp_dsl.fronts.index import Index, new_index
from momdp_dsl.fronts.plane import prune_plane, sum_plane, uncovered_plane
from momdp_dsl.fronts.space import prune_space, sum_space, uncovered_space
from momdp_dsl.fronts.workspace import Precision, Workspace, new_workspace, tolerance_for
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import inner, kernel


def nondominated(points: Floats, tolerance: Floats | None = None) -> Ints:
    """The indices, ascending, of the points that no other dominates. Of points that tie, one stays."""
    count, objectives = points.shape
    if count <= 1:
        return np.arange(count)
    precision = Precision(tolerance_for(points) if tolerance is None else tolerance, np.zeros(objectives), False)
    labels = np.arange(count)[None]
    (size,) = prune_each(np.array(points[None], float, order="C"), labels, precision)
    return np.sort(labels[0, :size])


def prune_each(sets: Floats, labels: Ints, precision: Precision) -> Ints:
    """Prune many sets of one size in place, moving the survivors and their labels to the front. Returns their counts."""
    count, size, objectives = sets.shape
    sizes = np.empty(count, np.int64)
    _prune_each(new_workspace(2 * size, objectives), new_index(2 * size, objectives), precision, sets, labels, sizes)
    return sizes


@kernel
def _prune_each(
    space: Workspace, index: Index | None, precision: Precision, sets: Floats, labels: Ints, sizes: Ints
) -> None:
    count, size, objectives = sets.shape
    for number in range(count):
        for row in range(size):
            space.left[row] = labels[number, row]
            for objective in range(objectives):
                space.points[row, objective] = sets[number, row, objective]
        sizes[number] = prune(space, index, precision, 1.0, 0, size, size) - size
        for row in range(sizes[number]):
            labels[number, row] = space.left[size + row]
            for objective in range(objectives):
                sets[number, row, objective] = space.points[size + row, objective]


@inner
def prune(
    space: Workspace, index: Index | None, precision: Precision, share: float, first: int, last: int, top: int
) -> int:
    if index is None:
        return prune_plane(space, precision, share, first, last, top)
    else:
        return prune_space(space, index, precision, share, first, last, top)


@inner
def pareto_sum(
    space: Workspace,
    index: Index | None,
    precision: Precision,
    share: float,
    a: int,
    a_end: int,
    b: int,
    b_end: int,
    top: int,
) -> int:
    if a_end - a > b_end - b:
        a, a_end, b, b_end = b, b_end, a, a_end
    if index is None:
        return sum_plane(space, precision, share, a, a_end, b, b_end, top)
    else:
        return sum_space(space, index, precision, share, a, a_end, b, b_end, top)


@inner
def uncovered(
    space: Workspace, index: Index | None, slack: Floats, first: int, last: int, by_first: int, by_last: int
) -> int:
    if index is None:
        return uncovered_plane(space, slack, first, last, by_first, by_last)
    else:
        return uncovered_space(space, index, slack, first, last, by_first, by_last)
