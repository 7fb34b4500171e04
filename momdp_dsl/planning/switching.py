"""Seeds between two vertices: follow one vertex's policy for n steps, and then the other's.

Where episodes are long, one backup moves a value by less than the grid, so thinned sets could not fill the space
between vertices on their own. A single vector per state, never thinned, crosses it cheaply.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Floats, Ints, gather_runs, offsets
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.planning.components import UNREACHED, depths
from momdp_dsl.planning.graph import Graph
from momdp_dsl.planning.nodes import Nodes
from momdp_dsl.planning.scalar import Stationary


class _Step(NamedTuple):
    """One step of a policy, in each state that it meets."""

    states: Ints
    choices: Ints
    spare: Floats  # scratch for the states' new values


def neighbouring_pairs(points: Floats) -> list[tuple[int, int]]:
    """Each point with its nearest ones, both ways round. In the plane those are the next ones along the front."""
    if points.shape[1] == 2:
        order = np.argsort(points[:, 0]).tolist()
        pairs = set(pairwise(order))
    else:
        nearest = (np.argsort(np.abs(points - point).sum(axis=1))[1 : points.shape[1] + 1] for point in points)
        pairs = {(one, int(other)) for one, others in enumerate(nearest) for other in others}
    return sorted(pairs | {(other, one) for one, other in pairs})


def switching_seeds(
    graph: Graph, first: Stationary, then: Stationary, grid: Floats, nodes: Nodes, most_nodes: int
) -> Iterator[tuple[Floats, Ints]]:
    """Values and nodes for every state, each time the root's value has moved on by a grid cell."""
    root = len(first.policy) - 1
    spans = graph.edge_start[first.policy], graph.edge_start[first.policy + 1]
    is_met = depths(*spans, graph.target, np.array([root])) != UNREACHED
    met = np.flatnonzero(is_met)
    choices = first.policy[met]
    children = offsets(is_met)[graph.target[gather_runs(graph.edge_start, choices)[1]]]
    step = _Step(met, choices, np.empty((len(met), len(grid))))
    values, steps_left = then.values.copy(), most_nodes // len(met)
    node, steps = nodes.add_stationary(then), 0
    while (np.abs(first.values[root] - values[root]) > grid).any() and steps < steps_left:
        taken = _step_a_cell(graph, step, grid, values, values[root].copy(), steps_left - steps)
        steps += taken
        # Each step is a layer of nodes whose children are the layer before.
        layer = nodes.add(choices, node[met][children].astype(np.int32))
        if taken > 1:
            below = layer[0] + len(met) * np.arange(taken - 1)[:, None]
            layer = nodes.add(np.tile(choices, taken - 1), (below + children).astype(np.int32).ravel())[-len(met) :]
        node = node.copy()
        node[met] = layer
        yield values.copy(), node


@kernel
def _step_a_cell(graph: Graph, step: _Step, grid: Floats, values: Floats, origin: Floats, most: int) -> int:
    """Put steps in front of the values until the last state's has left `origin` by a cell. Returns how many."""
    states, choices, spare = step
    for steps in range(1, most + 1):
        for place in range(len(states)):
            for objective in range(len(grid)):
                value = graph.reward[choices[place], objective]
                for edge in range(graph.edge_start[choices[place]], graph.edge_start[choices[place] + 1]):
                    value += graph.weight[edge] * values[graph.target[edge], objective]
                spare[place, objective] = value
        has_moved = False
        for objective in range(len(grid)):
            for place in range(len(states)):
                values[states[place], objective] = spare[place, objective]
            has_moved |= abs(values[-1, objective] - origin[objective]) >= grid[objective]
        if has_moved:
            return steps
    return most
