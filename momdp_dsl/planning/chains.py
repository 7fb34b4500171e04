"""The linear system of one policy, solved component by component. What comes out is a candidate, not yet proved.

Small and narrow components are eliminated. A large one is solved by iteration. If that goes badly, it gives way to
elimination once it has cost as much as that would, or to regeneration.
"""

from copy import copy
from dataclasses import dataclass
from functools import partial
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
from momdp_dsl.planning.iterative import FIRST_PATIENCE, Block
from momdp_dsl.planning.krylov import Vectors, new_vectors
from momdp_dsl.planning.regeneration import Regeneration, regeneration
from momdp_dsl.planning.rows import compact_rows, relax

LARGEST_SMALL_COMPONENT = 100
MOST_ELIMINATION_WORK = 100_000_000_000
# A band is narrow if eliminating it costs less than this many passes over its edges.
NARROW_PASSES = 20
# An edge in a pass of BiCGSTAB costs about as much as this many steps of elimination.
WORK_PER_EDGE = 4
HOPELESS_PASSES = 3000
# A chain drifts if its likeliest edges carry this share of the weight.
DRIFT, SAMPLED_ROWS = 0.7, 256


class TooDense(Exception):
    """Elimination was asked for, and would take too much work or memory."""


@dataclass
class Experience:
    """What became of the large components of earlier chains, which were probably alike."""

    eliminated_in: int = 0  # passes over the edges; 0 if elimination has not been of use
    too_dense_for: int = 0
    lingers: bool = False
    is_connected: bool = False  # one component held nearly all states


def components_under(moves: Moves, policy: Ints) -> Components:
    first, last = moves.first[policy].view(np.int64), moves.last[policy].view(np.int64)
    return strong_components(first, last, moves.target.view(np.int32))


def closed_classes(moves: Moves, policy: Ints, components: Components) -> Ints:
    """The components in which the policy neither stops nor leaves."""
    is_closed = np.ones(len(components.start) - 1, np.bool_)
    is_closed[components.of_node[moves.stop[policy] > 0]] = False
    _open_where_left(moves.first, moves.last, moves.target, policy, components.of_node, is_closed)
    return np.flatnonzero(is_closed)


def surely_ends(moves: Moves, policy: Ints, values: Floats) -> bool:
    """A quick test that may say no. In a closed class, the state of highest value would lead to none higher."""
    return any(_leads_higher(moves, policy, sign * values) for sign in (1, -1))


class Chain:
    """That of a policy which ends. `components` may be coarser than its own."""

    def __init__(self, bellman: Bellman, policy: Ints, components: Components, experience: Experience) -> None:
        self._arithmetic, self.experience = bellman.arithmetic, experience
        sizes, self._bounds, self._order = components.sizes, components.start, components.members
        large = [] if self._arithmetic.eliminates else np.flatnonzero(sizes > LARGEST_SMALL_COMPONENT).tolist()
        drifts = bool(large) and _drifts(bellman.moves, policy)
        if drifts:
            self._order = _downstream_first(bellman.moves, policy, components)
        self._choices = policy[self._order]
        self._leave = bellman.moves.leave[self._choices]
        self._rows = compact_rows(bellman.moves, self._choices, self._order, self._arithmetic)
        # A run is one large component, or all the small ones between two.
        self._runs = list(pairwise(sorted({0, len(sizes), *large, *(component + 1 for component in large)})))
        self._blocks = {at: Block(self._rows, int(self._bounds[at]), int(self._bounds[at + 1]), drifts) for at in large}
        self._direct: dict[int, Factors | Regeneration] = {}

    def fork(self) -> "Chain":
        """For another thread, whose choice of methods must not depend on how far this one is."""
        other = copy(self)
        other._direct, other.experience = self._direct.copy(), copy(self.experience)
        return other

    def solve(self, reward: Numbers, values: Numbers, tolerance: Numbers, reduction: float, budget: Budget) -> int:
        """Move `values` until each state's residual is within its tolerance, or all have fallen by `reduction`.

        Returns about how many edges that visited in large components.
        """
        b, x, work = reward[self._choices] / self._leave, values[self._order], 0
        vectors = new_vectors(len(x) if self._blocks else 0)
        for begin, end in self._runs:
            first, last = self._bounds[begin], self._bounds[end]
            if block := self._blocks.get(begin):
                passes = self._iterate(begin, b, x, tolerance[self._order[block.own]], reduction, vectors, budget)
                work += passes * block.edges
            elif last - first == end - begin:
                self._arithmetic.run(relax)(self._rows, first, last, b, x, x, last - first, 1)
            elif begin not in self._direct and not self._factorise(begin, end, MOST_ELIMINATION_WORK, budget):
                raise TooDense
            direct = self._direct.get(begin)
            if isinstance(direct, Factors):
                self._arithmetic.run(substitute)(self._rows, direct, b, x, self._arithmetic.zeros(last - first))
            elif direct:
                x[first:last] = direct.solve(self._blocks[begin].inflow(b, x, vectors.image), vectors, budget)
        values[self._order] = x
        return work

    def _factorise(self, begin: int, end: int, most_work: int, budget: Budget) -> bool:
        if factors := factorised(self._rows, self._bounds[begin : end + 1], most_work, self._arithmetic, budget):
            self._direct[begin] = factors
        return factors is not None

    def _iterate(
        self,
        component: int,
        b: Floats,
        x: Floats,
        tolerance: Floats,
        reduction: float,
        vectors: Vectors,
        budget: Budget,
    ) -> int:
        """Solve for a large component, or find a direct way to. Returns about how many passes that is worth."""
        block, experience = self._blocks[component], self.experience
        go_direct = partial(self._go_direct, component, budget)
        is_narrow = (block.last - block.first) * block.width**2 < NARROW_PASSES * block.edges
        passes = max(experience.eliminated_in, 2 * NARROW_PASSES * is_narrow, experience.lingers)
        if component in self._direct or (passes and go_direct(passes, is_narrow)):
            return 2 * FIRST_PATIENCE * (not is_narrow)
        if not b[block.own].any() and not block.inflow(b, x.copy(), vectors.image).any():
            x[block.own] = 0.0  # no iteration would reach zero exactly
            return 0
        return block.improve(b, x, tolerance, reduction, vectors, go_direct, budget)

    def _go_direct(self, component: int, budget: Budget, passes: int, is_narrow: bool = False) -> bool:
        """By elimination, if that costs little more than so many passes; or by regeneration, if the chain lingers."""
        block, experience = self._blocks[component], self.experience
        if component in self._direct:
            return True
        if is_narrow or passes > experience.too_dense_for:
            if self._factorise(component, component + 1, WORK_PER_EDGE * passes * block.edges, budget):
                experience.eliminated_in = experience.eliminated_in if is_narrow else passes
                return True
            experience.eliminated_in, experience.too_dense_for = 0, max(experience.too_dense_for, 2 * passes)
        if passes < HOPELESS_PASSES and not experience.lingers:
            return False
        found = regeneration(block, new_vectors(len(self._order)), budget)
        if found:
            self._direct[component], experience.lingers = found, True
        return found is not None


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
def _leads_higher(moves: Moves, policy: Ints, values: Floats) -> bool:
    for state in range(len(policy) - 1):  # the last is the root
        can_move_on = moves.stop[policy[state]] > 0
        for edge in range(moves.first[policy[state]], moves.last[policy[state]]):
            can_move_on |= values[moves.target[edge]] > values[state]
        if not can_move_on:
            return False
    return True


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
