"""Searches over a directed graph in which node n has the edges first[n]..last[n] - 1."""

from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Ints, SmallInts
from momdp_dsl.kernels.grouping import grouped
from momdp_dsl.kernels.jit import kernel

UNREACHED = -1
_UNSEEN, _FINISHED = 0, 2**31 - 1


class Components(NamedTuple):
    """Strongly connected components. Edges lead only to the same component or to an earlier one."""

    of_node: Ints
    members: Ints  # component after component; within one, by falling number
    start: Ints  # where each component begins in `members`, and where the last one ends

    @property
    def sizes(self) -> Ints:
        return self.start[1:] - self.start[:-1]


class Heights(NamedTuple):
    height: Ints  # per component: the most components that a path from it can pass after it
    has_cycle: Bools


def strong_components(first: Ints, last: Ints, target: SmallInts) -> Components:
    nodes = len(first)
    of_node = np.empty(nodes, np.int64)
    count = _tarjan(first, last, target, np.zeros(nodes, np.int32), of_node, np.empty((4, nodes), np.int64))
    start, members = grouped(np.arange(nodes - 1, -1, -1), of_node, count)
    return Components(of_node, members, start)


def heights(first: Ints, last: Ints, target: SmallInts, components: Components) -> Heights:
    height, has_cycle = np.zeros(len(components.sizes), np.int64), np.zeros(len(components.sizes), np.bool_)
    _climb(first, last, target, components, height, has_cycle)
    return Heights(height, has_cycle)


def depths(first: Ints, last: Ints, target: SmallInts, sources: Ints) -> Ints:
    """The fewest edges from a source to each node, or UNREACHED."""
    depth = np.full(len(first), UNREACHED)
    depth[sources] = 0
    queue = np.empty(len(first), np.int64)
    sources = np.flatnonzero(depth == 0)
    queue[: len(sources)] = sources
    _breadth_first(first, last, target, depth, queue, len(sources))
    return depth


@kernel
def _breadth_first(first: Ints, last: Ints, target: SmallInts, depth: Ints, queue: Ints, size: int) -> None:
    head = 0
    while head < size:
        node = queue[head]
        head += 1
        for edge in range(first[node], last[node]):
            if depth[target[edge]] == UNREACHED:
                depth[target[edge]] = depth[node] + 1
                queue[size] = target[edge]
                size += 1


@kernel
def _climb(first: Ints, last: Ints, target: SmallInts, components: Components, height: Ints, has_cycle: Bools) -> None:
    for node in components.members:
        own = components.of_node[node]
        for edge in range(np.uint64(first[node]), np.uint64(last[node])):
            other = components.of_node[np.uint32(target[edge])]
            if other == own:
                has_cycle[own] = True
            else:
                height[own] = max(height[own], height[other] + 1)


@kernel
def _tarjan(first: Ints, last: Ints, target: SmallInts, lowest: SmallInts, of_node: Ints, scratch: Ints) -> int:
    """Tarjan's (1972) algorithm without recursion, reading one number per edge. Returns the number of components."""
    path, number, cursor, waiting = scratch[0], scratch[1], scratch[2], scratch[3]
    visited = waiting_count = count = 0
    for source in range(len(first)):
        path[0], depth = source, 0 if lowest[source] == _UNSEEN else -1
        while depth >= 0:
            node = path[depth]
            if lowest[node] == _UNSEEN:
                visited += 1
                lowest[node], number[depth], cursor[depth] = visited, visited, first[node]
                waiting[waiting_count] = node
                waiting_count += 1
            low, edge, end = lowest[node], cursor[depth], last[node]
            while edge < end:
                reached = lowest[np.uint32(target[np.uint64(edge)])]
                if reached == _UNSEEN:
                    break
                low, edge = min(low, reached), edge + 1
            lowest[node], cursor[depth] = low, edge
            if edge < end:
                depth += 1
                path[depth] = target[edge]
                continue
            if low == number[depth]:
                while lowest[node] != _FINISHED:
                    waiting_count -= 1
                    lowest[waiting[waiting_count]], of_node[waiting[waiting_count]] = _FINISHED, count
                count += 1
            depth -= 1
    return count
