"""The decision graph: all that a backup of expected returns needs to know."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from momdp_dsl.base import progress
from momdp_dsl.kernels.arrays import Bools, Floats, Ints, SmallInts, offsets, owners
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.pareto.workspace import CANCELLATION

_OUTCOMES_PER_SLICE = 20_000_000


class Graph(NamedTuple):
    """A choice is worth `reward + sum(weight * value[target])` over its edges, in every objective.

    The last state is the root: its one choice leads to the start states, without discount. A choice has one edge per
    state in which it may go on, sorted by target, so that outcomes which meet again share one continuation.
    """

    choice_start: Ints  # states + 1
    action: SmallInts  # per choice
    reward: Floats  # choices x objectives: the mean reward
    stop: Floats  # per choice: the chance of ending, the discount's share included; never taken as 1 minus a sum
    edge_start: Ints  # choices + 1
    target: SmallInts  # per edge
    weight: Floats  # per edge: discount * probability

    @property
    def may_stop(self) -> Bools:
        return self.stop > 0


class Outcomes(NamedTuple):
    """Those of some choices, as a `Model` keeps them. A negative target ends the episode."""

    start: Ints  # choices + 1
    target: SmallInts
    probability: Floats
    reward_start: Ints  # choices + 1: each has one row of rewards, or one per outcome
    reward_rows: Floats
    discount: float


def start_outcomes(start: Ints, target: SmallInts, probability: Floats, objectives: int) -> Outcomes:
    """Draws of a start state, which have no reward and no discount."""
    return Outcomes(start, target, probability, np.arange(len(start)), np.zeros((len(start) - 1, objectives)), 1.0)


def rooted_graph(
    choice_start: Ints, action: SmallInts, steps: Outcomes, start_target: SmallInts, start_probability: Floats
) -> Graph:
    """A state may have no choice; no policy of the graph then enters it."""
    objectives = steps.reward_rows.shape[1]
    root = start_outcomes(np.array([0, len(start_target)]), start_target, start_probability, objectives)
    return graph_of(np.append(choice_start, len(action) + 1), np.append(action, 0), [steps, root])


def graph_of(choice_start: Ints, action: np.ndarray, parts: Sequence[Outcomes]) -> Graph:
    """The parts hold all choices in turn. Neighbouring outcomes with one target merge into an edge."""
    choices, room = len(action), sum(int(part.start[-1] - part.start[0]) for part in parts)
    graph = Graph(
        choice_start.astype(np.int64),
        action.astype(np.int32),
        np.empty((choices, parts[0].reward_rows.shape[1])),
        np.empty(choices),
        np.zeros(choices + 1, np.int64),
        np.empty(room, np.int32),
        np.empty(room),
    )
    done = 0
    for part in parts:
        fading, first = _fading(part.discount), 0
        while first < len(part.start) - 1:
            progress.report("merging outcomes", (done + first) / choices)
            first = _merge_outcomes(part, fading, first, done, graph)
        done += first
    edges = graph.edge_start[-1]
    return graph._replace(target=graph.target[:edges], weight=graph.weight[:edges])


def _fading(discount: float) -> float:
    """1 - 0.999999 is wrong from its eleventh digit on, unless it is taken of the decimal that was written.

    A discount of over 15 digits was computed, not written, and counts as the float that it is.
    """
    written = f"{discount:.15g}"
    return float(1 - Decimal(written)) if float(written) == discount else 1 - discount


@kernel
def _merge_outcomes(outcomes: Outcomes, fading: float, first: int, before: int, graph: Graph) -> int:
    """Write the choices from `first` on for a while, after `before` choices of the graph. Returns the next one."""
    edge = graph.edge_start[before + first]
    for choice in range(first, len(outcomes.start) - 1):
        begin, end = outcomes.start[choice], outcomes.start[choice + 1]
        if begin - outcomes.start[first] > _OUTCOMES_PER_SLICE:
            return choice
        ending, latest = 0.0, -1
        for outcome in range(np.uint64(begin), np.uint64(end)):
            target, weight = outcomes.target[outcome], outcomes.discount * outcomes.probability[outcome]
            if target < 0:
                ending += weight
            elif target == latest:
                graph.weight[edge - 1] += weight
            else:
                graph.target[np.uint64(edge)], graph.weight[np.uint64(edge)], latest = target, weight, target
                edge += 1
        graph.stop[before + choice], graph.edge_start[before + choice + 1] = fading + ending, edge

        row, rows = outcomes.reward_start[choice], outcomes.reward_start[choice + 1] - outcomes.reward_start[choice]
        for objective in range(graph.reward.shape[1]):
            mean = size = 0.0
            for place in range(rows):
                term = outcomes.reward_rows[row + place, objective]
                term *= outcomes.probability[begin + place] if rows > 1 else 1.0
                mean, size = mean + term, size + abs(term)
            graph.reward[before + choice, objective] = mean if abs(mean) > CANCELLATION * size else 0.0
    return len(outcomes.start) - 1


def state_count(graph: Graph) -> int:
    """The root included."""
    return len(graph.choice_start) - 1


def state_edges(graph: Graph) -> tuple[Ints, Ints]:
    """Where the edges of all of each state's choices begin and end."""
    starts = graph.edge_start[graph.choice_start]
    return starts[:-1], starts[1:]


def with_choices(graph: Graph, keep: Bools) -> Graph:
    """The graph with only some of its choices. States keep their numbers."""
    if keep.all():
        return graph
    sizes = np.diff(graph.edge_start)
    edges = np.repeat(keep, sizes)
    choices = graph.action[keep], graph.reward[keep], graph.stop[keep], offsets(sizes[keep])
    return Graph(offsets(keep)[graph.choice_start], *choices, graph.target[edges], graph.weight[edges])


def with_states(graph: Graph, keep: Bools) -> Graph:
    """The graph with only some of its states, numbered anew. Their choices must lead to no others."""
    if keep.all():
        return graph
    graph = with_choices(graph, keep[owners(graph.choice_start)])
    return graph._replace(
        choice_start=np.append(graph.choice_start[:-1][keep], len(graph.action)),
        target=offsets(keep).astype(np.int32)[graph.target],
    )
