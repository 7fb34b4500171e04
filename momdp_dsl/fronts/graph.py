"""The decision graph: all that a backup of expected returns needs to know."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from momdp_dsl.kernels.arrays import Bools, Floats, Ints, SmallInts, gather_runs, offsets, owners


class Graph(NamedTuple):
    """A choice is worth `reward + sum(weight * value[target])` over its edges, in every objective.

    The last state is the root: its one choice leads to the start states, without discount. A choice has one edge per
    state in which it may go on, sorted by target, so that outcomes which meet again share one continuation.
    """

    choice_start: Ints  # states + 1
    action: SmallInts  # per choice
    reward: Floats  # choices x objectives: the mean reward
    stop: Floats
    edge_start: Ints  # choices + 1
    target: SmallInts  # per edge
    weight: Floats  # per edge: discount * probability

    @property
    def may_stop(self) -> Bools:
        return self.stop > 0


def graph_of_outcomes(
    *,
    choice_start: Ints,
    action: SmallInts,
    outcome_start: Ints,
    target: SmallInts,
    probability: Floats,
    reward: Floats,
    start_target: SmallInts,
    start_probability: Floats,
    discount: float,
) -> Graph:
    """Merge each choice's outcomes, which are sorted by target, and add the root. A negative target ends the episode.

    A state may have no choice; no policy of the graph then enters it.
    """
    first_outcomes = outcome_start[:-1]
    mean = np.zeros((len(action) + 1, reward.shape[1]))
    ends = np.add.reduceat(probability * (target < 0), first_outcomes)
    stop = np.append(1 - discount + discount * ends, start_probability[start_target < 0].sum())
    for objective in range(reward.shape[1]):
        terms = probability * reward[:, objective]
        total = np.add.reduceat(terms, first_outcomes)
        # What rounding leaves of a cancellation is zero. Ties are relative, so it could pass for a real difference.
        mean[:-1, objective] = np.where(abs(total) > 1e-14 * np.add.reduceat(abs(terms), first_outcomes), total, 0.0)

    outcome_start = np.append(outcome_start, len(target) + len(start_target))
    target = np.concatenate([target, start_target])
    begins_edge = np.append(True, target[1:] != target[:-1])
    begins_edge[outcome_start[:-1]] = True
    weight = np.add.reduceat(np.append(discount * probability, start_probability), np.flatnonzero(begins_edge))
    goes_on = target >= 0
    return Graph(
        np.append(choice_start, len(action) + 1).astype(np.int64),
        np.append(action, 0).astype(np.int32),
        mean,
        stop,
        offsets(begins_edge & goes_on)[outcome_start],
        target[begins_edge & goes_on].astype(np.int32),
        weight[goes_on[begins_edge]],
    )


def state_count(graph: Graph) -> int:
    """The root included."""
    return len(graph.choice_start) - 1


def with_choices(graph: Graph, keep: NDArray[np.bool_]) -> Graph:
    """The graph with only some of its choices. States keep their numbers."""
    if keep.all():
        return graph
    kept = np.flatnonzero(keep)
    edge_start, edges = gather_runs(graph.edge_start, kept)
    return Graph(
        offsets(keep)[graph.choice_start],
        graph.action[kept],
        graph.reward[kept],
        graph.stop[kept],
        edge_start,
        graph.target[edges],
        graph.weight[edges],
    )


def edge_sources(graph: Graph) -> Ints:
    return owners(graph.edge_start[graph.choice_start])
