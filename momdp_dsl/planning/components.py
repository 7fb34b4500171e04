"""Searches over a directed graph in which node n has the edges first[n]..last[n] - 1."""

from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Ints, SmallInts
from momdp_dsl.kernels.jit import kernel

UNREACHED = -1


class Components(NamedTuple):
    """Strongly connected components. Edges lead only to the same component or to an earlier one."""

    of_node: Ints
    members: Ints  # component after component; within one, by falling number
    start: Ints  # where each component begins in `members`, and where the last one ends
    height: Ints  # per component: the most components that a path from it can pass after it


def strong_components(first: Ints, last: Ints, target: SmallInts) -> Components:
    nodes = len(first)
    found = Components(np.full(nodes, UNREACHED), *(np.zeros(nodes + extra, np.int64) for extra in (0, 1, 0)))
    count = _tarjan(first, last, target, found, np.zeros((5, nodes), np.int64))
    return found._replace(start=found.start[: count + 1], height=found.height[:count])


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
def _tarjan(first: Ints, last: Ints, target: SmallInts, found: Components, scratch: Ints) -> int:
    """Tarjan's (1972) algorithm without recursion. Returns the number of components."""
    number, lowest, cursor, path, finished = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    visited = waiting = count = 0
    for source in range(len(first)):
        if number[source] != 0:
            continue
        path[0], length = source, 1
        while length > 0:
            node = path[length - 1]
            if number[node] == 0:
                visited += 1
                number[node] = lowest[node] = visited
                cursor[node] = first[node]
            if cursor[node] < last[node]:
                successor = target[cursor[node]]
                if number[successor] == 0:
                    path[length] = successor
                    length += 1
                else:
                    cursor[node] += 1
                    if found.of_node[successor] == UNREACHED:
                        lowest[node] = min(lowest[node], lowest[successor])
                continue
            length -= 1
            finished[waiting] = node
            waiting += 1
            if lowest[node] < number[node]:
                continue
            begin = waiting
            while begin > 0 and number[finished[begin - 1]] >= number[node]:
                begin -= 1
                found.of_node[finished[begin]] = count
            for place in range(begin, waiting):
                member = finished[place]
                for edge in range(first[member], last[member]):
                    other = found.of_node[target[edge]]
                    if other != count:
                        found.height[count] = max(found.height[count], found.height[other] + 1)
            found.start[count + 1] = found.start[count] + waiting - begin
            waiting = begin
            count += 1

    for component in range(count):
        cursor[component] = found.start[component + 1]
    for node in range(len(first)):
        cursor[found.of_node[node]] -= 1
        found.members[cursor[found.of_node[node]]] = node
    return count
