"""The linear system of one policy, solved component by component. What comes out is a candidate, not yet proved.

Small and narrow components are eliminated. A large one gets sliding sweeps if it drifts, and otherwise BiCGSTAB,
which gives way to elimination once it has cost as much as that would.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.grouping import grouped
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.planning.arithmetic import Numbers
from momdp_dsl.planning.bellman import Bellman, Moves
from momdp_dsl.planning.budget import Budget
from momdp_dsl.planning.components import Components, strong_components
from momdp_dsl.planning.elimination import Factors, factorised, substitute
from momdp_dsl.planning.krylov import Bicgstab, Vectors, new_vectors
from momdp_dsl.planning.rows import Rows, compact_rows, relax

LARGEST_SMALL_COMPONENT = 100
MOST_ELIMINATION_WORK = 100_000_000_000
# A chain drifts if its likeliest edges carry this share of the weight.
DRIFT = 0.7
SAMPLED_ROWS = 256
# Sliding sweeps take each row this often, need a chain of this many windows, and go on while they gain this factor.
PASSES, FEWEST_WINDOWS, USEFUL_GAIN = 10, 4, 20
FIRST_KRYLOV_STEPS, MOST_KRYLOV_STEPS = 100, 6400
EDGES_PER_SLICE = 20_000_000
FINEST_REDUCTION = 1e-13


class TooDense(Exception):
    """Elimination was asked for, and would take too much work or memory."""


@dataclass
class Experience:
    """What worked on the large components of earlier chains, which were probably alike."""

    elimination_work: float = 0.0  # if positive: try elimination first, up to this much work


def components_under(moves: Moves, policy: Ints) -> Components:
    first, last = moves.first[policy].view(np.int64), moves.last[policy].view(np.int64)
    return strong_components(first, last, moves.target.view(np.int32))


def closed_classes(moves: Moves, policy: Ints, components: Components) -> Ints:
    """The components in which the policy neither stops nor leaves."""
    is_closed = np.ones(len(components.start) - 1, np.bool_)
    is_closed[components.of_node[moves.stop[policy] > 0]] = False
    _open_where_left(moves.first, moves.last, moves.target, policy, components.of_node, is_closed)
    return np.flatnonzero(is_closed)


class Chain:
    """That of a policy which ends. Threads may share it."""

    def __init__(self, bellman: Bellman, policy: Ints, components: Components, experience: Experience) -> None:
        self._arithmetic, self._experience = bellman.arithmetic, experience
        sizes, self._bounds, self._order = components.sizes, components.start, components.members
        large = np.flatnonzero(sizes > LARGEST_SMALL_COMPONENT) if not self._arithmetic.eliminates else sizes[:0]
        self._drifts = len(large) > 0 and _drifts(bellman.moves, policy)
        if self._drifts:
            self._order = _downstream_first(bellman.moves, policy, components)
        self._choices = policy[self._order]
        self._leave = bellman.moves.leave[self._choices]
        self._rows = compact_rows(bellman.moves, self._choices, self._order, self._arithmetic)
        # A run is one large component, or all the small ones between two.
        self._runs = list(pairwise(sorted({0, len(sizes), *large.tolist(), *(large + 1).tolist()})))
        self._large = set(large.tolist())
        self._factors: dict[int, Factors] = {}

    def solve(self, reward: Numbers, values: Numbers, tolerance: Numbers, reduction: float, budget: Budget) -> None:
        """Move `values` until each state's residual is within its tolerance, or all have fallen by `reduction`."""
        b, x = reward[self._choices] / self._leave, values[self._order]
        vectors = new_vectors(len(x) if self._large else 0)
        for begin, end in self._runs:
            first, last = self._bounds[begin], self._bounds[end]
            if last - first == end - begin:
                self._arithmetic.run(relax)(self._rows, first, last, b, x, x, last - first, 1)
                continue
            if begin not in self._large and not self._factorise(begin, end, MOST_ELIMINATION_WORK, budget):
                raise TooDense
            if begin not in self._factors:
                self._iterate(begin, b, x, tolerance[self._order[first:last]], reduction, vectors, budget)
            if begin in self._factors:
                scratch = self._arithmetic.zeros(last - first)
                self._arithmetic.run(substitute)(self._rows, self._factors[begin], b, x, scratch)
        values[self._order] = x

    def _factorise(self, begin: int, end: int, most_work: float, budget: Budget) -> bool:
        if begin not in self._factors:
            found = factorised(self._rows, self._bounds[begin : end + 1], most_work, self._arithmetic, budget)
            if found is None:
                return False
            self._factors[begin] = found
        return True

    def _iterate(
        self,
        component: int,
        b: Floats,
        x: Floats,
        tolerance: Floats,
        reduction: float,
        vectors: Vectors,
        budget: Budget,
    ) -> None:
        """Solve for a large component, or leave its factors."""
        rows, experience, (first, last) = self._rows, self._experience, self._bounds[component : component + 2]
        edges = int(sum(side.start[last] - side.start[first] for side in (rows.lower, rows.upper)))
        width = _width(rows, first, last)
        work = max(experience.elimination_work, 50.0 * edges * ((last - first) * width**2 < 20 * edges))
        if work and self._factorise(component, component + 1, work, budget):
            return
        experience.elimination_work = 0.0
        if _earns_nothing(rows, first, last, b, x):  # no iteration would reach zero exactly
            x[first:last] = 0.0
            return

        def unsettled() -> tuple[Floats, float]:
            """The residual, and its largest entry that is not within the tolerance."""
            relax(rows, first, last, b, x, vectors.image, last - first, 1)
            residual = vectors.image[first:last] - x[first:last]
            size = np.abs(residual)
            return residual, size.max(where=size > tolerance, initial=0.0)

        residual, largest = unsettled()
        enough = reduction * largest
        slides = self._drifts and last - first > FEWEST_WINDOWS * PASSES * width
        while slides and largest > enough:
            relax(rows, first, last, b, x, x, width, PASSES)
            budget.spend()
            before, (residual, largest) = largest, unsettled()
            slides = largest * USEFUL_GAIN < before
        if not largest > enough:
            return

        size = np.abs(residual)
        residual[size > largest] = 0.0  # or the rounding of large values would hide what small ones lack
        goal = max(
            max(enough, 0.3 * tolerance.min(where=size > tolerance, initial=math.inf)) / largest, FINEST_REDUCTION
        )
        search, steps, patience = Bicgstab(rows, first, last, residual, vectors), 0, FIRST_KRYLOV_STEPS
        slice_steps = min(max(EDGES_PER_SLICE // edges, 1), FIRST_KRYLOV_STEPS)
        while not search.advance(goal, slice_steps) and steps < MOST_KRYLOV_STEPS:
            budget.spend()
            steps += slice_steps
            if steps >= patience:
                patience *= 4
                if self._factorise(component, component + 1, work := 3.0 * steps * edges, budget):
                    experience.elimination_work = 2 * work
                    break
        step = search.step()
        if np.isfinite(step).all():
            x[first:last] += step


def _drifts(moves: Moves, policy: Ints) -> bool:
    sample = np.arange(0, len(policy), len(policy) // SAMPLED_ROWS + 1)
    return _likeliest_edges(moves, policy, sample, np.empty(len(policy), np.int64)) > DRIFT


def _downstream_first(moves: Moves, policy: Ints, components: Components) -> Ints:
    """The components' members, each after the target of its likeliest edge, and in layers of equal depth."""
    likeliest, depth = np.empty(len(policy), np.int64), np.full(len(policy), -1)
    _likeliest_edges(moves, policy, components.members, likeliest)
    _depths_along(likeliest, depth, np.empty(len(policy), np.int64))
    layers = grouped(components.members, depth, depth.max() + 1)[1]
    return grouped(layers, components.of_node, len(components.start) - 1)[1]


def _width(rows: Rows, first: int, last: int) -> int:
    """How far ahead most rows reach."""
    start, column = rows.upper.start.view(np.int64), rows.upper.column
    entries = np.arange(start[first], start[last], (start[last] - start[first]) // SAMPLED_ROWS + 1)
    reach = np.sort(column[entries] - (start.searchsorted(entries, "right") - 1))
    return int(reach[len(reach) * 9 // 10])


def _earns_nothing(rows: Rows, first: int, last: int, b: Floats, x: Floats) -> bool:
    if b[first:last].any():
        return False
    entered = rows.lower.column[rows.lower.start[first] : rows.lower.start[last]]
    return not x[entered[entered < first]].any()


@kernel
def _open_where_left(
    first: np.ndarray, last: np.ndarray, target: np.ndarray, policy: Ints, component_of: Ints, is_closed: np.ndarray
) -> None:
    for state in range(len(policy)):
        own = component_of[state]
        if is_closed[own]:
            for edge in range(first[policy[state]], last[policy[state]]):
                is_closed[own] &= component_of[target[edge]] == own


@kernel
def _likeliest_edges(moves: Moves, policy: Ints, states: Ints, likeliest: Ints) -> float:
    """Note each state's likeliest other target, or itself. Returns the mean share of the weight that goes there."""
    shares = 0.0
    for state in states:
        most, total, likeliest[state] = 0.0, 0.0, state
        for edge in range(moves.first[policy[state]], moves.last[policy[state]]):
            if moves.target[edge] != state:
                total += moves.weight[edge]
                if moves.weight[edge] > most:
                    most, likeliest[state] = moves.weight[edge], moves.target[edge]
        shares += most / total if total > 0 else 1.0
    return shares / len(states)


@kernel
def _depths_along(following: Ints, depth: Ints, path: Ints) -> None:
    """The steps from each node to where following ends, or closes a cycle."""
    for source in range(len(following)):
        node, length = source, 0
        while depth[node] < 0:
            depth[node], path[length] = 0, node
            node, length = following[node], length + 1
        for place in range(length - 1, -1, -1):
            depth[path[place]] = depth[following[path[place]]] + 1
