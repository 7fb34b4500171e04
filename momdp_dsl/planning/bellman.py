"""The Bellman equation of one scalar reward. For a choice c of state s, with edges of weight w to targets t:

    leave(c)        = stop + the sum of w over t other than s
    worth(c, v)     = (reward + the sum of w * v[t] over t other than s) / leave(c)
    advantage(c, v) = reward - stop * v[s] + the sum of w * (v[t] - v[s])

The chance of staying in s never enters, so a rare exit keeps all its digits. A policy's value is the v at which its
choices have no advantage. For any v, it is v plus the policy's expected sum of advantages. Sweeps use the worth.
Proofs use the advantage, whose rounding goes with the differences of v and not with its size.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from momdp_dsl.kernels.arrays import Ints, owners
from momdp_dsl.kernels.jit import inline, inner, kernel
from momdp_dsl.kernels.prefetch import prefetch
from momdp_dsl.planning.arithmetic import DOUBLES, Arithmetic, Number, Numbers
from momdp_dsl.planning.budget import Budget, in_parallel
from momdp_dsl.planning.components import Components
from momdp_dsl.planning.graph import Graph

# Work is shared out by size alone, so that no result depends on the number of cores.
EDGES_PER_SHARE, MOST_SHARES = 4_000_000, 16
USUAL_STEPS = 2_000
# The budget is looked at after so many edges. Visiting a state costs about as much as so many edges.
EDGES_PER_SLICE, EDGES_PER_STATE = 20_000_000, 20
# Rows with more edges than this are prefetched, so many rows ahead.
LONG_ROW, AHEAD = 12, 3


class Moves(NamedTuple):
    """A graph without its rewards. Unsigned indices spare the kernels a test at each edge."""

    choice_start: Ints
    first: NDArray[np.uint64]  # per choice: its edges are first..last - 1
    last: NDArray[np.uint64]
    target: NDArray[np.uint32]
    weight: Numbers
    stop: Numbers
    leave: Numbers


class Tolerance(NamedTuple):
    """A state has settled if a sweep moves its value v by no more than `amount + share * abs(v)`, or by rounding."""

    amount: Numbers  # per state
    share: Number


class Advantages(NamedTuple):
    value: Numbers  # per choice
    error: Numbers  # the most that rounding has moved it


@dataclass(frozen=True, eq=False)
class Bellman:
    moves: Moves
    owner: Ints  # per choice
    components: Components
    stages: list[list[Ints]]  # the states in the order of a sweep; the shares of a stage run side by side
    sources: Ints  # states that nothing enters, with one choice each
    edges: int
    is_acyclic: bool  # no state is met again after it was left
    may_stall: bool  # some policy may never end
    usual_stop: float  # one over a guess at an episode's length; a wrong guess costs time only
    arithmetic: Arithmetic = DOUBLES

    @property
    def states(self) -> int:
        return len(self.moves.choice_start) - 1

    def under(self, policy: Ints) -> "Bellman":
        """With only the choices of a policy that ends."""
        moves, each = self.moves, np.arange(len(policy) + 1)
        first, last = moves.first[policy], moves.last[policy]
        moves = Moves(each, first, last, moves.target, moves.weight, moves.stop[policy], moves.leave[policy])
        is_shared = len(self.stages[0]) + len(self.stages) > 2
        stages = [[np.concatenate([share for stage in self.stages for share in stage])]] if is_shared else self.stages
        edges = int((last - first).sum())
        kind = self.is_acyclic, False, self.usual_stop, self.arithmetic
        return Bellman(moves, each[:-1], self.components, stages, self.sources, edges, *kind)

    def in_arithmetic(self, arithmetic: Arithmetic) -> "Bellman":
        """From doubles. The arithmetic must be in force."""
        if arithmetic.digits is None:
            return self if arithmetic is self.arithmetic else replace(self, arithmetic=arithmetic)
        moves, weight = self.moves, np.empty(len(self.moves.weight), object)
        for first, last in zip(moves.first.tolist(), moves.last.tolist(), strict=True):
            weight[first:last] = arithmetic.of(moves.weight[first:last])
        moves = moves._replace(weight=weight, stop=arithmetic.of(moves.stop), leave=arithmetic.of(moves.stop))
        arithmetic.run(_add_up_leaving)(moves, 0, self.states)
        return replace(self, moves=moves, arithmetic=arithmetic)

    def sweep(
        self, reward: Numbers, values: Numbers, policy: Ints, tolerance: Tolerance, most: int, budget: Budget
    ) -> Number:
        """Gauss-Seidel sweeps that switch to better choices. Returns the last one's largest move that is unsettled."""
        run, unit = self.arithmetic.run(_sweep), self.arithmetic.unit
        at_once = 1 + EDGES_PER_SLICE // (self.edges + EDGES_PER_STATE * self.states)

        def in_slices(share: Ints, values: Numbers, budget: Budget) -> Number:
            for done in range(0, most, at_once):
                budget.spend()
                largest = run(self.moves, share, reward, tolerance, unit, min(at_once, most - done), values, policy)
                if largest == 0:
                    break
            return largest

        def on_a_copy(share: Ints, budget: Budget) -> tuple[Number, Numbers]:
            own = values.copy()
            return in_slices(share, own, budget), own[share]

        if len(self.stages) == len(self.stages[0]) == 1:
            return in_slices(self.stages[0][0], values, budget)
        moved = []
        for stage in self.stages:
            for share, (largest, own) in zip(stage, in_parallel(on_a_copy, stage, budget), strict=True):
                values[share] = own
                moved.append(largest)
        return max(moved)

    def fill_sources(self, reward: Numbers, values: Numbers) -> None:
        """Set the sources' values from those of the other states."""
        unit = self.arithmetic.unit
        self.arithmetic.run(_sweep)(
            self.moves, self.sources, reward, Tolerance(values, unit), unit, 1, values, self.moves.choice_start
        )

    def advantages(self, reward: Numbers, values: Numbers, budget: Budget) -> Advantages:
        found, run = Advantages(np.empty_like(reward), np.empty_like(reward)), self.arithmetic.run(_advantages)
        spans = _spans(self.states, self.edges)
        in_parallel(lambda span, _: run(self.moves, *span, reward, values, self.arithmetic.unit, found), spans, budget)
        return found


def bellman_of(graph: Graph, components: Components, sources: Ints) -> Bellman:
    starts, edges = graph.edge_start.view(np.uint64), len(graph.target)
    target = graph.target.view(np.uint32)
    moves = Moves(graph.choice_start, starts[:-1], starts[1:], target, graph.weight, graph.stop, graph.stop.copy())
    states = len(components.members)
    in_parallel(lambda span, _: _add_up_leaving(moves, *span), _spans(states, edges), Budget(0))
    is_acyclic = len(components.start) > states
    stop = graph.stop.copy()
    stop[graph.choice_start[sources]] = 1.0
    least_stop = float(stop.min())
    kind = is_acyclic, least_stop == 0 and not is_acyclic, least_stop or 1 / USUAL_STEPS
    return Bellman(moves, owners(graph.choice_start), components, _stages(components, edges), sources, edges, *kind)


def _share_count(edges: float) -> int:
    """A power of two, which keeps the usual numbers of cores equally busy."""
    return min(1 << max(int(edges // EDGES_PER_SHARE).bit_length() - 1, 0), MOST_SHARES)


def _spans(states: int, edges: int) -> list[tuple[int, int]]:
    count = _share_count(edges)
    return [(states * share // count, states * (share + 1) // count) for share in range(count)]


def _stages(components: Components, edges: int) -> list[list[Ints]]:
    """Only the largest component is shared out. Elsewhere the order matters too much: one sweep may settle all."""
    order = components.members
    largest = int(components.sizes.argmax())
    first, last = components.start[largest : largest + 2]
    count = min(_share_count(edges * (last - first) / len(order)), last - first)
    if count == 1:
        return [[order]]
    return [[order[:first]], np.array_split(order[first:last], count), [order[last:]]]


@kernel
def _add_up_leaving(moves: Moves, begin: int, end: int) -> None:
    for state in range(begin, end):
        for choice in range(moves.choice_start[state], moves.choice_start[state + 1]):
            leave = moves.leave[choice]
            for edge in range(moves.first[choice], moves.last[choice]):
                if moves.target[edge] != state:
                    leave += moves.weight[edge]
            moves.leave[choice] = leave


@inline
def prefetch_choices(moves: Moves, first: int, last: int) -> None:
    """Those from the first to the last, if their edges are so many that the wait for them would show."""
    if moves.last[last] > moves.first[first] + LONG_ROW:
        prefetch(moves.target, moves.first[first], moves.last[last])
        prefetch(moves.weight, moves.first[first], moves.last[last])


@inline
def prefetch_state(moves: Moves, state: int) -> None:
    prefetch_choices(moves, moves.choice_start[state], moves.choice_start[state + 1] - 1)


@inline
def _worth(moves: Moves, reward: Numbers, values: Numbers, choice: int) -> Number:
    """The value of the choice's own state must be zero for the moment."""
    total = reward[choice]
    for edge in range(moves.first[choice], moves.last[choice]):
        total += moves.weight[edge] * values[moves.target[edge]]
    return total / moves.leave[choice]


@inner
def _roundings(moves: Moves, reward: Numbers, values: Numbers, choice: int) -> Number:
    """How far rounding may have moved `_worth`, in units."""
    total = abs(reward[choice])
    for edge in range(moves.first[choice], moves.last[choice]):
        total += moves.weight[edge] * abs(values[moves.target[edge]])
    return (8 + int(moves.last[choice] - moves.first[choice]) // 2) * total / moves.leave[choice]


@kernel
def _sweep(
    moves: Moves,
    order: Ints,
    reward: Numbers,
    tolerance: Tolerance,
    unit: Number,
    most: int,
    values: Numbers,
    policy: Ints,
) -> Number:
    zero = largest = 0 * unit
    for _ in range(most):
        largest = zero
        for place in range(len(order)):
            state = order[place]
            prefetch_state(moves, order[min(place + AHEAD, len(order) - 1)])
            old, kept = values[state], policy[state]
            values[state] = zero
            value = best = _worth(moves, reward, values, kept)
            rival = kept
            for choice in range(moves.choice_start[state], moves.choice_start[state + 1]):
                if choice != kept and moves.leave[choice] > 0:
                    worth = _worth(moves, reward, values, choice)
                    if worth > best:
                        best, rival = worth, choice
            allowed = tolerance.amount[state] + tolerance.share * abs(best)
            if 2 * (best - value) > allowed:
                noise = unit * (_roundings(moves, reward, values, kept) + _roundings(moves, reward, values, rival))
                if best - value > noise:
                    value, policy[state] = best, rival
            # A move that is no larger than another cannot be the largest, so its rounding need not be known.
            moved = abs(value - old)
            if moved > max(largest, allowed) and moved > unit * _roundings(moves, reward, values, policy[state]):
                largest = moved
            values[state] = value
        if largest == 0:
            break
    return largest


@kernel
def _advantages(
    moves: Moves, begin: int, end: int, reward: Numbers, values: Numbers, unit: Number, found: Advantages
) -> None:
    for state in range(begin, end):
        own = values[state]
        prefetch_state(moves, min(state + AHEAD, end - 1))
        for choice in range(moves.choice_start[state], moves.choice_start[state + 1]):
            total = -moves.stop[choice] * own
            size = abs(total) + abs(reward[choice])
            total += reward[choice]
            for edge in range(moves.first[choice], moves.last[choice]):
                term = moves.weight[edge] * (values[moves.target[edge]] - own)
                total, size = total + term, size + abs(term)
            found.value[choice] = total
            found.error[choice] = (5 + int(moves.last[choice] - moves.first[choice])) * unit * size
