"""A problem restated so that every value is a shortfall from the state's ideal point."""

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats, Ints, gather_runs, offsets, owners
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.pareto.workspace import ROUNDING
from momdp_dsl.planning.components import strong_components
from momdp_dsl.planning.ending import Problem, ending_problem, state_edges
from momdp_dsl.planning.graph import Graph, state_count, with_choices


def expected_next(graph: Graph, values: Floats) -> Floats:
    """Per choice, the weighted sum of its targets' values."""
    ahead = np.zeros((len(graph.action), values.shape[1]))
    _add_targets(graph, np.ascontiguousarray(values), ahead)
    return ahead


@kernel
def _add_targets(graph: Graph, values: Floats, ahead: Floats) -> None:
    for choice in range(len(ahead)):
        for edge in range(graph.edge_start[choice], graph.edge_start[choice + 1]):
            for objective in range(values.shape[1]):
                ahead[choice, objective] += graph.weight[edge] * values[graph.target[edge], objective]


def shortfall_rewards(graph: Graph, ideal: Floats) -> Floats:
    """What each choice loses against the ideal. None is positive, but for the ideal's own error.

    The terms telescope: a policy's new value is its old one less the ideal point of the state that it starts in.
    """
    return graph.reward + expected_next(graph, ideal) - ideal[owners(graph.choice_start)]


def is_certain(graph: Graph) -> Bools:
    """The choices that go on to one state, for sure and without discount."""
    return (np.diff(graph.edge_start) == 1) & ~graph.may_stop


def certain_cycles(graph: Graph, allowed: Bools) -> tuple[Ints, Bools]:
    """Group the states that reach one another by certain, allowed choices. Returns for each state its group's leader,
    and which of those choices stay inside a group.
    """
    is_inside = is_certain(graph) & allowed
    steps = with_choices(graph, is_inside)
    components = strong_components(*state_edges(steps), steps.target)
    leader = components.members[components.start[components.of_node]]
    is_inside[is_inside.copy()] = leader[steps.target] == leader[owners(steps.choice_start)]
    return leader, is_inside


def upper_problem(problem: Problem, ideal: Floats, slack: Floats) -> Problem:
    """The problem in shortfalls, rounded upward and without idle cycles. The ideal may be too high by `slack`.
    The result's `origin` numbers the states of `problem`.

    States that reach one another for certain and for free have the same front, and are merged. Upper sets need this,
    because such a cycle would confirm any set, however high. Cycles that involve chance must stay: remembered chance
    is a coin, which adds points to the front.
    """
    graph, owner = problem.graph, owners(problem.graph.choice_start)
    magnitude = np.abs(graph.reward) + expected_next(graph, np.abs(ideal)) + np.abs(ideal)[owner]
    rounding = (np.diff(graph.edge_start)[:, None] + 6) * ROUNDING * magnitude
    reward = shortfall_rewards(graph, ideal) + rounding
    leader, is_inside = certain_cycles(graph, (reward >= -expected_next(graph, slack) - slack[owner]).all(axis=1))
    if not is_inside.any():
        return problem.with_rewards(reward, origin=np.arange(len(problem.origin)))

    # Making a step free only raises values, unless it gained. No cycle gains, so a policy that passes through a group
    # gains at most all of its steps' gains, and the ways out get those.
    for column in reward.T:
        column += np.bincount(leader[owner], np.maximum(column, 0.0) * is_inside)[leader[owner]]
    return _merged(graph._replace(reward=reward), leader, is_inside)


def _merged(graph: Graph, leader: Ints, is_inside: Bools) -> Problem:
    states, owner = state_count(graph), owners(graph.choice_start)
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
        padded(graph.stop),
        edge_start,
        np.append(graph.target, leader[followers].astype(np.int32))[edges],
        np.append(graph.weight, np.ones(len(followers)))[edges],
    )
    return ending_problem(merged)
