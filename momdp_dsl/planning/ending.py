"""Cut a graph down to the choices after which the episode can be made to end, and to the states that they reach."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from momdp_dsl.errors import MomdpError
from momdp_dsl.fronts.graph import Graph, edge_sources, state_count, with_choices
from momdp_dsl.kernels.arrays import Bools, Ints, offsets, owners
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.planning.components import UNREACHED, Components, depths, strong_components


class NoEnding(MomdpError):
    """No policy is sure to end. From `states`, none can end at all."""

    def __init__(self, states: Ints) -> None:
        super().__init__("no policy is sure to end")
        self.states = states


@dataclass(frozen=True, eq=False)
class Problem:
    """A graph in which every state is reachable, and every policy can be completed to one that ends."""

    graph: Graph
    origin: Ints  # each state's number in the graph that this one was cut from
    ending_policy: Ints  # per state, a choice

    @property
    def root(self) -> int:
        return len(self.origin) - 1

    @cached_property
    def components(self) -> Components:
        first, last = state_edges(self.graph)
        return strong_components(first, last, self.graph.target)

    @cached_property
    def on_cycle(self) -> Bools:
        sources = edge_sources(self.graph)
        inside = self.components.of_node[sources] == self.components.of_node[self.graph.target]
        return np.bincount(sources[inside], minlength=len(self.origin)) > 0

    @cached_property
    def stages(self) -> list[list[Ints]]:
        """The order of backups. A stage needs only itself and earlier stages; each of its layers is one batch.

        Within a cycle, states far from the start come first, because that is where values mostly flow from.
        """
        depth = depths(*state_edges(self.graph), self.graph.target, np.array([self.root]))
        height = self.components.height[self.components.of_node]
        layer = np.where(self.on_cycle, -depth, 0)
        order = np.lexsort((layer, height))
        cuts = np.flatnonzero((np.diff(height[order]) != 0) | (np.diff(layer[order]) != 0)) + 1
        stages: list[list[Ints]] = [[] for _ in range(height.max() + 1)]
        for states in np.split(order, cuts):
            stages[height[states[0]]].append(states)
        return stages

    @cached_property
    def order(self) -> Ints:
        return np.concatenate([layer for stage in self.stages for layer in stage])


def state_edges(graph: Graph) -> tuple[Ints, Ints]:
    """Where the edges of all of each state's choices begin and end."""
    starts = graph.edge_start[graph.choice_start]
    return starts[:-1], starts[1:]


def ending_problem(graph: Graph) -> Problem:
    """Raises NoEnding if the root is lost."""
    states, root = state_count(graph), state_count(graph) - 1
    owner = owners(graph.choice_start)
    entering_start = offsets(np.bincount(graph.target, minlength=states))
    entering = np.empty(len(graph.target), np.int64)
    keep, distance = np.ones(len(owner), np.bool_), np.empty(states, np.int64)
    _drop_doomed(graph, owner, entering_start, entering, keep, distance, np.empty((2, states), np.int64))
    if distance[root] == UNREACHED:
        sources = owner[graph.may_stop]
        backwards = owner[entering].astype(np.int32)
        hopeless = depths(entering_start[:-1], entering_start[1:], backwards, sources) == UNREACHED
        raise NoEnding(np.flatnonzero(hopeless[:root]))

    graph = with_choices(graph, keep)
    reached = depths(*state_edges(graph), graph.target, np.array([root])) != UNREACHED
    graph = with_choices(graph, reached[owners(graph.choice_start)])
    origin = np.flatnonzero(reached)
    graph = graph._replace(
        choice_start=np.append(graph.choice_start[origin], len(graph.action)),
        target=offsets(reached)[graph.target].astype(np.int32),
    )
    return Problem(graph, origin, _heading_for_the_end(graph, distance[origin]))


def _heading_for_the_end(graph: Graph, distance: Ints) -> Ints:
    """Of the choices that may get nearer to the end, the one that does so on average.

    Any of them would end, but some only after so many steps that their values could not be computed.
    """
    owner, edge_owner = owners(graph.choice_start), owners(graph.edge_start)
    nearer = np.bincount(edge_owner, distance[graph.target] < distance[owner[edge_owner]], len(owner)) > 0
    mean_distance = np.bincount(edge_owner, graph.weight * (1.0 + distance[graph.target]), len(owner))
    score = np.where(nearer | graph.may_stop, mean_distance, np.inf)
    is_best = score == np.minimum.reduceat(score, graph.choice_start[:-1])[owner]
    return np.minimum.reduceat(np.where(is_best, np.arange(len(owner)), len(owner)), graph.choice_start[:-1])


@kernel
def _drop_doomed(
    graph: Graph, owner: Ints, entering_start: Ints, entering: Ints, keep: Bools, distance: Ints, scratch: Ints
) -> None:
    """Until nothing changes: find the states that cannot reach a stop, and drop the choices that may enter them."""
    queue, kept_choices = scratch[0], scratch[1]
    states = len(distance)
    for state in range(states):
        queue[state] = entering_start[state]
        kept_choices[state] = graph.choice_start[state + 1] - graph.choice_start[state]
    for choice in range(len(owner)):
        for edge in range(graph.edge_start[choice], graph.edge_start[choice + 1]):
            entering[queue[graph.target[edge]]] = choice
            queue[graph.target[edge]] += 1

    dropped = True
    while dropped:
        head = size = 0
        for state in range(states):
            distance[state] = UNREACHED
        for choice in range(len(owner)):
            if keep[choice] and graph.stop[choice] > 0 and distance[owner[choice]] == UNREACHED:
                distance[owner[choice]], queue[size] = 0, owner[choice]
                size += 1
        while head < size:
            state = queue[head]
            head += 1
            for choice in entering[entering_start[state] : entering_start[state + 1]]:
                if keep[choice] and distance[owner[choice]] == UNREACHED:
                    distance[owner[choice]], queue[size] = distance[state] + 1, owner[choice]
                    size += 1

        dropped, size = False, 0
        for state in range(states):
            if distance[state] == UNREACHED:
                queue[size] = state
                size += 1
        while size > 0:
            size -= 1
            state = queue[size]
            for choice in entering[entering_start[state] : entering_start[state + 1]]:
                if keep[choice]:
                    keep[choice], dropped = False, True
                    kept_choices[owner[choice]] -= 1
                    if kept_choices[owner[choice]] == 0 and distance[owner[choice]] != UNREACHED:
                        queue[size] = owner[choice]
                        size += 1
