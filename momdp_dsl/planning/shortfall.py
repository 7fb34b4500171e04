"""A problem restated so that every value is a shortfall from the state's ideal point."""

import numpy as np

from momdp_dsl.fronts.graph import Graph, state_count, with_choices
from momdp_dsl.kernels.arrays import Floats, gather_runs, offsets, owners
from momdp_dsl.planning.components import strong_components
from momdp_dsl.planning.ending import Problem, ending_problem, state_edges


def shortfall_graph(graph: Graph, ideal: Floats) -> Graph:
    """Each reward becomes what its choice loses against the ideal, so none is positive.

    The terms telescope: a policy's new value is its old one less the ideal point of the state that it starts in.
    """
    edge_owner = owners(graph.edge_start)
    ahead = [np.bincount(edge_owner, graph.weight * column[graph.target], len(graph.action)) for column in ideal.T]
    return graph._replace(reward=graph.reward + np.column_stack(ahead) - ideal[owners(graph.choice_start)])


def without_idle_cycles(graph: Graph, tolerance: Floats) -> Problem:
    """Merge states that reach one another for certain and for free; they have the same front.

    Upper sets need this, because such a cycle would confirm any set, however high. Cycles that involve chance must
    stay: remembered chance is a coin, which adds points to the front.
    """
    states, owner = state_count(graph), owners(graph.choice_start)
    is_idle = (np.diff(graph.edge_start) == 1) & ~graph.may_stop & (np.abs(graph.reward) <= tolerance).all(axis=1)
    idle = with_choices(graph, is_idle)
    components = strong_components(*state_edges(idle), idle.target)
    leader = components.members[components.start[components.of_node]]
    is_inside = is_idle.copy()
    is_inside[is_idle] = leader[idle.target] == leader[owner[is_idle]]

    # The leader takes over the other choices of its group. Every other member keeps one free step, to the leader.
    moved, followers = np.flatnonzero(~is_inside), np.flatnonzero(leader != np.arange(states))
    new_owner = np.append(leader[owner[moved]], followers)
    order = np.argsort(new_owner, kind="stable")
    choices = np.append(moved, len(owner) + np.arange(len(followers)))[order]
    all_starts = np.append(graph.edge_start, len(graph.target) + 1 + np.arange(len(followers)))
    edge_start, edges = gather_runs(all_starts, choices)

    def padded(array: np.ndarray) -> np.ndarray:
        return np.concatenate([array, np.zeros((len(followers), *array.shape[1:]), array.dtype)])[choices]

    merged = Graph(
        offsets(np.bincount(new_owner, minlength=states)),
        padded(graph.action),
        padded(graph.reward),
        padded(graph.may_stop),
        edge_start,
        np.append(graph.target, leader[followers].astype(np.int32))[edges],
        np.append(graph.weight, np.ones(len(followers)))[edges],
    )
    return ending_problem(merged)
