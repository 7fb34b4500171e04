"""The controller nodes behind the points of lower sets. A node never changes, so its value stays true."""

from dataclasses import dataclass

import numpy as np

from momdp_dsl.fronts.graph import Graph
from momdp_dsl.kernels.arrays import Floats, Ints, SmallInts, gather_runs, grown, offsets
from momdp_dsl.planning.components import UNREACHED, depths
from momdp_dsl.planning.ending import Problem


@dataclass(frozen=True, eq=False)
class Plan:
    """A front with its policies, in terms of the graph that the problem was cut from."""

    points: Floats
    roots: Ints  # per point, a node
    action: Ints  # per node
    link_start: Ints
    link_state: Ints
    link_node: Ints
    fallback_state: Ints  # the states that have a set
    fallback_action: Ints  # for each of them, the action of a stationary policy that ends


class Nodes:
    """Each node takes one choice of the graph, and has a child for each of that choice's edges."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._edge_counts = np.diff(graph.edge_start)
        self._choice = np.zeros(0, np.int64)
        self._children = np.zeros(0, np.int32)
        self.count = self._child_count = 0

    @property
    def bytes(self) -> int:
        """With the room that growing, or extracting a plan, takes for a while."""
        return 32 * self.count + 16 * self._child_count

    def add(self, choices: Ints, children: SmallInts) -> Ints:
        first, first_child = self.count, self._child_count
        self.count += len(choices)
        self._child_count += len(children)
        self._choice = grown(self._choice, self.count)
        self._children = grown(self._children, self._child_count)
        self._choice[first : self.count] = choices
        self._children[first_child : self._child_count] = children
        return np.arange(first, self.count)

    def add_stationary(self, policy: Ints) -> Ints:
        """One node per state."""
        _, edges = gather_runs(self._graph.edge_start, policy)
        return self.add(policy, self.count + self._graph.target[edges])

    def keep_only(self, wanted: Ints) -> Ints:
        """Drop the nodes that the wanted ones do not lead to. Returns the wanted nodes' new numbers."""
        self._choice, self._children, wanted = self._reachable(wanted)
        self.count, self._child_count = len(self._choice), len(self._children)
        return wanted

    def plan(self, problem: Problem, points: Floats, roots: Ints, fallback: Ints) -> Plan:
        graph = self._graph
        choice, children, roots = self._reachable(roots)
        link_start, edges = gather_runs(graph.edge_start, choice)
        return Plan(
            points=points,
            roots=roots,
            action=graph.action[choice].astype(np.int64),
            link_start=link_start,
            link_state=problem.origin[graph.target[edges]],
            link_node=children.astype(np.int64),
            fallback_state=problem.origin[:-1],
            fallback_action=graph.action[fallback[:-1]].astype(np.int64),
        )

    def _reachable(self, wanted: Ints) -> tuple[Ints, SmallInts, Ints]:
        choice = self._choice[: self.count]
        starts = offsets(self._edge_counts[choice])
        reached = depths(starts[:-1], starts[1:], self._children, wanted) != UNREACHED
        number = offsets(reached).astype(np.int32)
        children = self._children[: self._child_count][np.repeat(reached, np.diff(starts))]
        return choice[reached], number[children], number[wanted].astype(np.int64)
