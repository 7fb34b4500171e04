"""The controller nodes behind the points of lower sets. A node never changes, so its value stays true."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats, Ints, SmallInts, grown, offsets
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.pareto.dominance import nondominated
from momdp_dsl.planning.ending import Problem
from momdp_dsl.planning.fallbacks import Descent, fallbacks_of, nearest_trade_offs
from momdp_dsl.planning.graph import Graph
from momdp_dsl.planning.scalar import Stationary

NO_SEED = -1


@dataclass(frozen=True, eq=False)
class Plan:
    """A front with its policies, in terms of the graph that the problem was cut from. See `Controllers`."""

    points: Floats
    sizes: Floats  # per point and objective: the expected sum of absolute rewards
    roots: Ints  # per point, a node
    action: Ints  # per node
    trade_off: Ints  # per node
    link_start: Ints
    link_state: Ints
    link_node: Ints
    fallback_state: Ints  # the states that have a set
    fallback: Ints  # trade-offs x (those states, then any other): the nodes of stationary policies that end


class _Tree(NamedTuple):
    """The nodes that some roots lead to."""

    choice: Ints
    seed: SmallInts
    link_start: Ints
    children: SmallInts
    roots: Ints


class Nodes:
    """Each node takes one choice of the graph.

    Either it goes on as a seed, which is a stationary policy, or it has an older child for each of the choice's edges.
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

    def add_stationary(self, seed: Stationary, states: slice = slice(None)) -> Ints:
        """One node for each of the states."""
        number = next((place for place, known in enumerate(self._seeds) if known is seed), len(self._seeds))
        self._seeds[number : number + 1] = [seed]
        return self.add(seed.policy[states], self._children[:0], number)

    def keep_only(self, wanted: Ints) -> Ints:
        """Drop the nodes that the wanted ones do not lead to. Returns the wanted nodes' new numbers."""
        self._choice, self._seed, _, self._children, wanted = self._reachable(wanted)
        self.count, self._child_count = len(self._choice), len(self._children)
        return wanted

    def plan(
        self, problem: Problem, points: Floats, roots: Ints, fallbacks: Sequence[Stationary], *, is_pruned: bool = False
    ) -> Plan:
        """Of the points that no other dominates. `is_pruned` says that only cancellations can have left others.

        The trade-offs are the seeds or, if there are none, the `fallbacks`.
        """
        graph, tree, policies = self._graph, self._reachable(roots), self._seeds or fallbacks
        state = np.searchsorted(graph.choice_start, tree.choice, side="right") - 1
        is_taken = np.zeros(len(graph.action), np.bool_)
        for choices in (tree.choice, *(seed.policy for seed in self._seeds)):
            is_taken[choices] = True
        sizes = np.abs(points)
        if any(reward.min() < 0 < reward.max() for reward in graph.reward[is_taken].T):
            sizes = self._sums(tree, state, np.abs(graph.reward), [seed.sizes for seed in self._seeds])[tree.roots]
            is_pruned = False
        kept = np.arange(len(points)) if is_pruned else nondominated(points, sizes)

        linked, seeded = np.flatnonzero(tree.seed == NO_SEED), np.flatnonzero(tree.seed != NO_SEED)
        trade_off = np.zeros(len(linked), np.int64)
        if len(policies) > 1 and len(linked):
            values = self._sums(tree, state, graph.reward, [seed.values for seed in self._seeds])
            trade_off = nearest_trade_offs(Descent(state, values, tree.link_start, tree.children), linked, policies)
        # The root is the last state, so a seed's root is its node for the states without a set.
        stationary = fallbacks_of(graph.action[np.array([each.policy[:-1] for each in policies])])
        number = np.empty(len(state), np.int64)
        number[linked] = len(stationary.action) + np.arange(len(linked))
        number[seeded] = stationary.node[tree.seed[seeded], state[seeded]]
        link_state = np.empty(len(tree.children), np.int64)
        _name_links(graph, problem.origin, tree.choice[linked], link_state)
        return Plan(
            points=points[kept],
            sizes=sizes[kept],
            roots=number[tree.roots[kept]],
            action=np.append(stationary.action, graph.action[tree.choice[linked]]),
            trade_off=np.append(stationary.trade_off, trade_off),
            link_start=np.concatenate(
                [np.zeros_like(stationary.action), tree.link_start[linked], tree.link_start[-1:]]
            ),
            link_state=link_state,
            link_node=number[tree.children],
            fallback_state=problem.origin[:-1],
            fallback=stationary.node,
        )

    def _sums(self, tree: _Tree, state: Ints, reward: Floats, of_seeds: list[Floats]) -> Floats:
        """Each node's expected sum of `reward`, given that of each seed in each state."""
        sums, order = np.empty((len(state), reward.shape[1])), np.argsort(tree.seed, kind="stable")
        linked, *seeded = np.split(order, np.searchsorted(tree.seed[order], np.arange(len(of_seeds))))
        for nodes, of_seed in zip(seeded, of_seeds, strict=True):
            sums[nodes] = of_seed[state[nodes]]
        _sum_upwards(self._graph._replace(reward=reward), tree, linked, sums)
        return sums

    def _reachable(self, wanted: Ints) -> _Tree:
        choice, seed = self._choice[: self.count], self._seed[: self.count]
        links = np.where(seed == NO_SEED, self._edge_counts[choice], 0)
        starts, reached = offsets(links), np.zeros(self.count, np.bool_)
        reached[wanted] = True
        _mark_descendants(starts, self._children, reached)
        link_start = offsets(links[reached])
        number, children = np.empty(self.count, np.int32), np.empty(link_start[-1], np.int32)
        _renumber(starts, self._children, reached, number, children)
        return _Tree(choice[reached], seed[reached], link_start, children, number[wanted].astype(np.int64))


def stationary_plan(problem: Problem, seeds: list[Stationary]) -> Plan:
    """The front of some stationary policies."""
    points, sizes = at_root(seeds)
    nodes, kept = Nodes(problem.graph), nondominated(points, sizes)
    roots = np.concatenate([nodes.add_stationary(seeds[seed], slice(-1, None)) for seed in kept])
    return nodes.plan(problem, points[kept], roots, ())


def at_root(seeds: list[Stationary]) -> tuple[Floats, Floats]:
    """Their points, and those points' sizes."""
    return np.array([seed.values[-1] for seed in seeds]), np.array([seed.sizes[-1] for seed in seeds])


@kernel
def _mark_descendants(starts: Ints, children: SmallInts, reached: Bools) -> None:
    for node in range(len(reached) - 1, -1, -1):
        for link in range(starts[node], starts[node + 1] if reached[node] else 0):
            reached[children[link]] = True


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
def _sum_upwards(graph: Graph, tree: _Tree, nodes: Ints, sums: Floats) -> None:
    for node in nodes:
        link_to_edge = graph.edge_start[tree.choice[node]] - tree.link_start[node]
        for objective in range(sums.shape[1]):
            total = graph.reward[tree.choice[node], objective]
            for link in range(tree.link_start[node], tree.link_start[node + 1]):
                total += graph.weight[link + link_to_edge] * sums[tree.children[link], objective]
            sums[node, objective] = total
