"""Cut a graph down to the choices after which the episode can be made to end, and to the states that they reach."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.kernels.arrays import Bools, Floats, Ints, SmallInts, owners
from momdp_dsl.kernels.jit import inline, kernel
from momdp_dsl.planning.bellman import Bellman, bellman_of
from momdp_dsl.planning.components import UNREACHED, Components, Heights, depths, heights, strong_components
from momdp_dsl.planning.graph import Graph, state_count, with_choices, with_states
from momdp_dsl.planning.graph import state_edges as state_edges

_NONE = -1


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

    def with_rewards(self, reward: Floats, *, origin: Ints | None = None) -> "Problem":
        """A copy that keeps the cached properties, none of which depends on the rewards."""
        changed = copy(self)
        vars(changed).update(graph=self.graph._replace(reward=reward), origin=self.origin if origin is None else origin)
        return changed

    @cached_property
    def components(self) -> Components:
        return strong_components(*state_edges(self.graph), self.graph.target)

    @cached_property
    def bellman(self) -> Bellman:
        return bellman_of(self.graph, self.components, np.array([self.root]))

    @cached_property
    def heights(self) -> Heights:
        return heights(*state_edges(self.graph), self.graph.target, self.components)

    @cached_property
    def on_cycle(self) -> Bools:
        return self.heights.has_cycle[self.components.of_node]

    @cached_property
    def stages(self) -> list[list[Ints]]:
        """The order of backups. A stage needs only itself and earlier stages; each of its layers is one batch.

        Within a cycle, states far from the start come first, because that is where values mostly flow from.
        """
        depth = depths(*state_edges(self.graph), self.graph.target, np.array([self.root]))
        height = self.heights.height[self.components.of_node]
        layer = np.where(self.on_cycle, -depth, 0)
        order = np.lexsort((layer, height))
        cuts = np.flatnonzero((np.diff(height[order]) != 0) | (np.diff(layer[order]) != 0)) + 1
        stages: list[list[Ints]] = [[] for _ in range(height.max() + 1)]
        for states in np.split(order, cuts):
            stages[height[states[0]]].append(states)
        return stages


def ending_problem(graph: Graph, *, is_connected: bool = False) -> Problem:
    """Raises NoEnding if the root is lost. `is_connected` says that the root reaches every state."""
    root, keep = state_count(graph) - 1, np.ones(len(graph.action), np.bool_)
    policy = graph.choice_start[:-1]
    if not _always_ends(graph):
        routes = Routes(graph)
        policy = routes.trimmed(graph.may_stop, keep)
        if policy[root] == _NONE:
            raise NoEnding(np.flatnonzero(routes.cut_off()[:root]))
    if is_connected and keep.all():
        return Problem(graph, np.arange(root + 1), policy)
    kept = with_choices(graph, keep)
    reached = depths(*state_edges(kept), kept.target, np.array([root])) != UNREACHED
    keep &= reached[owners(graph.choice_start)]
    return Problem(with_states(kept, reached), np.flatnonzero(reached), np.cumsum(keep)[policy[reached]] - 1)


def _always_ends(graph: Graph) -> bool:
    """Every state has a choice, and each choice may stop or leads only to later states, as it does with a horizon."""
    if not np.diff(graph.choice_start).all():
        return False
    going_on = np.flatnonzero(graph.stop[:-1] == 0)
    lowest_target = graph.target[graph.edge_start[going_on]]
    return bool((graph.choice_start[lowest_target] > going_on).all())


class _Links(NamedTuple):
    owner: Ints  # per choice
    entering_start: Ints  # states + 1
    entering: SmallInts  # per edge: its choice, by target


class _Forest(NamedTuple):
    """Each state's route to a goal: a choice, and the successor by which it goes on."""

    choice: Ints
    via: Ints
    distance: Ints  # UNREACHED for a state without a route
    orphans: Ints  # scratch, as is the next
    queue: Ints


class Routes:
    """Searches for the states from which a policy is sure to take a goal choice in the end."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        start, entering = np.zeros(state_count(graph) + 2, np.int64), np.empty(len(graph.target), np.int32)
        _list_entering(graph, start, entering)
        self._links = _Links(owners(graph.choice_start), start, entering)

    def trimmed(self, is_goal: Bools, keep: Bools) -> Ints:
        """Clears `keep` where a choice risks the goal. Returns a policy that is sure to reach it, or -1 per state."""
        graph, forest = self._graph, _Forest(*np.empty((5, state_count(self._graph)), np.int64))
        while _drop_doomed(graph, self._links, is_goal, keep, forest):
            pass  # the second search drops nothing, and so finds shortest routes
        _head_for_the_goal(graph, is_goal, keep, forest)
        return np.where(forest.distance == UNREACHED, _NONE, forest.choice)

    def cut_off(self) -> Bools:
        """The states from which no path at all leads to an ending."""
        owner, start, entering = self._links
        backwards = owner[entering].astype(np.int32)
        return depths(start[:-2], start[1:-1], backwards, owner[self._graph.may_stop]) == UNREACHED


@kernel
def _list_entering(graph: Graph, start: Ints, entering: SmallInts) -> None:
    for target in graph.target:
        start[target + 2] += 1
    for state in range(2, len(start)):
        start[state] += start[state - 1]
    for choice in range(len(graph.action)):
        for edge in range(graph.edge_start[choice], graph.edge_start[choice + 1]):
            entering[start[graph.target[edge] + 1]] = choice
            start[graph.target[edge] + 1] += 1


@inline
def _attach(forest: _Forest, state: int, choice: int, via: int, size: int) -> int:
    forest.choice[state], forest.via[state], forest.queue[size] = choice, via, state
    forest.distance[state] = 0 if via == _NONE else forest.distance[via] + 1
    return size + 1


@kernel
def _drop_doomed(graph: Graph, links: _Links, is_goal: Bools, keep: Bools, forest: _Forest) -> bool:
    """Drop the choices that may enter a state without a route, until there are none. Says whether any was dropped.

    Each round searches only the orphans, whose routes the last one cut. So a long chain of doom takes linear time.
    """
    distance, orphans, queue, start = forest.distance, forest.orphans, forest.queue, links.entering_start
    count, has_dropped, is_first = len(distance), False, True
    for state in range(count):
        orphans[state], distance[state] = state, UNREACHED
    while count > 0:
        head = size = 0
        for state in orphans[:count]:
            for choice in range(graph.choice_start[state], graph.choice_start[state + 1]):
                if keep[choice] and is_goal[choice] and distance[state] == UNREACHED:
                    size = _attach(forest, state, choice, _NONE, size)
                for edge in range(graph.edge_start[choice], graph.edge_start[choice + 1] if not is_first else 0):
                    if keep[choice] and distance[state] == UNREACHED and distance[graph.target[edge]] != UNREACHED:
                        size = _attach(forest, state, choice, int(np.int64(graph.target[edge])), size)
        while head < size:
            state = queue[head]
            head += 1
            for place in range(start[state], start[state + 1]):
                choice = int(np.int64(links.entering[place]))
                if keep[choice] and distance[links.owner[choice]] == UNREACHED:
                    size = _attach(forest, links.owner[choice], choice, state, size)

        # The queue takes the doomed states, and after them each state whose route leads through one in the queue.
        head = size = 0
        for state in orphans[:count]:
            queue[size] = state
            size += distance[state] == UNREACHED
        doomed, count, is_first = size, 0, False
        while head < size:
            state = queue[head]
            for place in range(start[state], start[state + 1]):
                choice = int(np.int64(links.entering[place]))
                source = links.owner[choice]
                if head < doomed and keep[choice]:
                    keep[choice], has_dropped = False, True
                is_cut = forest.choice[source] == choice and (head < doomed or forest.via[source] == state)
                if is_cut and distance[source] != UNREACHED:
                    distance[source], queue[size], orphans[count] = UNREACHED, source, source
                    size, count = size + 1, count + 1
            head += 1
    return has_dropped


@kernel
def _head_for_the_goal(graph: Graph, is_goal: Bools, keep: Bools, forest: _Forest) -> None:
    """Of the choices that may get nearer to the goal, take the one that does so on average.

    Any of them would arrive, but some only after so many steps that their values could not be computed.
    """
    for state in range(len(forest.distance)):
        least = np.inf
        for choice in range(graph.choice_start[state], graph.choice_start[state + 1]):
            may_get_nearer, mean = is_goal[choice], 0.0
            for edge in range(graph.edge_start[choice], graph.edge_start[choice + 1]):
                distance = forest.distance[graph.target[edge]]
                may_get_nearer |= distance < forest.distance[state]
                mean += graph.weight[edge] * (1 + distance)
            if keep[choice] and may_get_nearer and mean < least:
                least, forest.choice[state] = mean, choice
