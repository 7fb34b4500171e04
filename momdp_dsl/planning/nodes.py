"""The controller nodes behind the points of lower sets. A node never changes, so its value stays true."""

from dataclasses import dataclass

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats, Ints, SmallInts, gather_runs, grown, offsets
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.pareto.dominance import nondominated
from momdp_dsl.planning.ending import Problem
from momdp_dsl.planning.graph import Graph
from momdp_dsl.planning.scalar import Stationary

NO_SEED = -1


@dataclass(frozen=True, eq=False)
class Plan:
    """A front with its policies, in terms of the graph that the problem was cut from."""

    points: Floats
    sizes: Floats  # per point and objective: the expected sum of absolute rewards
    roots: Ints  # per point, a node
    action: Ints  # per node
    link_start: Ints
    link_state: Ints
    link_node: Ints
    fallback_state: Ints  # the states that have a set
    fallback_action: Ints  # for each of them, the action of a stationary policy that ends


class Nodes:
    """Each node takes one choice of the graph, and has a child for each of that choice's edges.

    A node is either part of a seed, which is a stationary policy, or newer than its children.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._edge_counts = np.diff(graph.edge_start)
        self._choice = np.zeros(0, np.int64)
        self._seed = np.zeros(0, np.int32)
        self._seeds: list[Stationary] = []
        self._children = np.zeros(0, np.int32)
        self.count = self._child_count = 0

    @property
    def bytes(self) -> int:
        """With the room that growing, or extracting a plan, takes for a while."""
        return 40 * self.count + 16 * self._child_count

    def add(self, choices: Ints, children: SmallInts, seed: int = NO_SEED) -> Ints:
        first, first_child = self.count, self._child_count
        self.count += len(choices)
        self._child_count += len(children)
        self._choice, self._seed = grown(self._choice, self.count), grown(self._seed, self.count)
        self._children = grown(self._children, self._child_count)
        self._choice[first : self.count], self._seed[first : self.count] = choices, seed
        self._children[first_child : self._child_count] = children
        return np.arange(first, self.count)

    def add_stationary(self, seed: Stationary) -> Ints:
        """One node per state."""
        _, edges = gather_runs(self._graph.edge_start, seed.policy)
        self._seeds.append(seed)
        return self.add(seed.policy, self.count + self._graph.target[edges], len(self._seeds) - 1)

    def keep_only(self, wanted: Ints) -> Ints:
        """Drop the nodes that the wanted ones do not lead to. Returns the wanted nodes' new numbers."""
        self._choice, self._seed, self._children, wanted = self._reachable(wanted)
        self.count, self._child_count = len(self._choice), len(self._children)
        return wanted

    def plan(self, problem: Problem, points: Floats, roots: Ints, fallback: Ints, *, is_pruned: bool = False) -> Plan:
        """Of the points that no other dominates. `is_pruned` says that only cancellations can have left others."""
        graph = self._graph
        choice, seed, children, roots = self._reachable(roots)
        link_start = offsets(self._edge_counts[choice])
        is_taken = np.zeros(len(graph.action), np.bool_)
        is_taken[choice] = True
        sizes = np.abs(points)
        if any(reward.min() < 0 < reward.max() for reward in graph.reward[is_taken].T):
            sizes, is_pruned = self._sizes(choice, seed, link_start, children)[roots], False
        kept = np.arange(len(points)) if is_pruned else nondominated(points, sizes)
        link_state = np.empty(len(children), np.int64)
        _name_links(graph, problem.origin, choice, link_state)
        return Plan(
            points=points[kept],
            sizes=sizes[kept],
            roots=roots[kept],
            action=graph.action[choice].astype(np.int64),
            link_start=link_start,
            link_state=link_state,
            link_node=children.astype(np.int64),
            fallback_state=problem.origin[:-1],
            fallback_action=graph.action[fallback[:-1]].astype(np.int64),
        )

    def _sizes(self, choice: Ints, seed: SmallInts, link_start: Ints, children: SmallInts) -> Floats:
        sizes = np.empty((len(choice), self._graph.reward.shape[1]))
        seeded = np.flatnonzero(seed != NO_SEED)
        state = np.searchsorted(self._graph.choice_start, choice[seeded], side="right") - 1
        starts = np.searchsorted(seed[seeded], np.arange(len(self._seeds) + 1))
        for stationary, first, last in zip(self._seeds, starts, starts[1:], strict=False):
            sizes[seeded[first:last]] = stationary.sizes[state[first:last]]
        _sum_sizes(self._graph, choice, np.flatnonzero(seed == NO_SEED), link_start, children, sizes)
        return sizes

    def _reachable(self, wanted: Ints) -> tuple[Ints, SmallInts, SmallInts, Ints]:
        choice = self._choice[: self.count]
        starts = offsets(self._edge_counts[choice])
        reached = np.zeros(self.count, np.bool_)
        reached[wanted] = True
        child_count = _mark_descendants(starts, self._children, reached, np.empty(self.count, np.int32))
        number, children = np.empty(self.count, np.int32), np.empty(child_count, np.int32)
        _renumber(starts, self._children, reached, number, children)
        return choice[reached], self._seed[: self.count][reached], children, number[wanted].astype(np.int64)


def stationary_plan(problem: Problem, seeds: list[Stationary]) -> Plan:
    """The front of some stationary policies."""
    points, sizes = at_root(seeds)
    nodes, kept = Nodes(problem.graph), nondominated(points, sizes)
    roots = np.array([nodes.add_stationary(seeds[seed])[-1] for seed in kept])
    return nodes.plan(problem, points[kept], roots, seeds[0].policy)


def at_root(seeds: list[Stationary]) -> tuple[Floats, Floats]:
    """Their points, and those points' sizes."""
    return np.array([seed.values[-1] for seed in seeds]), np.array([seed.sizes[-1] for seed in seeds])


@kernel
def _mark_descendants(starts: Ints, children: SmallInts, reached: Bools, passed: SmallInts) -> int:
    """One sweep from new nodes to old ones, which goes back only within seeds. Counts the marked nodes' links."""
    count = 0
    for sweep in range(len(reached) - 1, -1, -1):
        passed[0], size = sweep, int(reached[sweep])
        while size > 0:
            size -= 1
            node = passed[size]
            count += starts[node + 1] - starts[node]
            for link in range(starts[node], starts[node + 1]):
                child = children[link]
                if child > sweep and not reached[child]:
                    passed[size] = child
                    size += 1
                reached[child] = True
    return count


@kernel
def _renumber(starts: Ints, children: SmallInts, reached: Bools, number: SmallInts, kept: SmallInts) -> None:
    count = 0
    for node in range(len(reached)):
        number[node] = count
        count += reached[node]
    count = 0
    for node in range(len(reached)):
        for link in range(starts[node], starts[node + 1] if reached[node] else 0):
            kept[count] = number[children[link]]
            count += 1


@kernel
def _name_links(graph: Graph, origin: Ints, choices: Ints, link_state: Ints) -> None:
    link = 0
    for choice in choices:
        for edge in range(graph.edge_start[choice], graph.edge_start[choice + 1]):
            link_state[link] = origin[graph.target[edge]]
            link += 1


@kernel
def _sum_sizes(graph: Graph, choice: Ints, nodes: Ints, link_start: Ints, children: SmallInts, sizes: Floats) -> None:
    for node in nodes:
        link_to_edge = graph.edge_start[choice[node]] - link_start[node]
        for objective in range(sizes.shape[1]):
            size = abs(graph.reward[choice[node], objective])
            for link in range(link_start[node], link_start[node + 1]):
                size += graph.weight[link + link_to_edge] * sizes[children[link], objective]
            sizes[node, objective] = size
