"""An order of elimination that keeps the factors sparse: approximate minimum degree (Amestoy, Davis and Duff 1996).

An eliminated node stays in its neighbours' lists, and stands for the clique of the neighbours that it had then.
"""

from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Ints, SmallInts, grown, offsets
from momdp_dsl.kernels.grouping import grouped
from momdp_dsl.kernels.jit import inline, inner, kernel
from momdp_dsl.planning.budget import Budget

_NONE, _ABSORBED = -1, -2
_WORK_PER_SLICE = 20_000_000
# Entries of `_Graph.counts`.
_DONE, _LEAST, _WORK = range(3)


class Pattern(NamedTuple):
    order: Ints  # the nodes, in the order of elimination
    start: Ints  # per place in that order, and one more
    later: SmallInts  # each one's neighbours when its turn comes


class _Graph(NamedTuple):
    block: Ints
    start: Ints  # per node: its list, of live nodes and of cliques
    length: Ints
    neighbours: Ints
    place: Ints  # _NONE while the node is live, and _ABSORBED once a later clique holds all of its own
    degree: Ints
    head: Ints  # per degree: the first of a doubly linked list of nodes
    before: Ints
    after: Ints
    mark: Ints  # the place of the latest pivot that met the node
    outside: Ints  # per clique that the pivot met: how many of its nodes are not in the pivot's
    counts: Ints


def elimination_pattern(block: Ints, one: Ints, other: Ints, most_work: float, budget: Budget) -> Pattern | None:
    """For the graph with edges between `one` and `other`, each within a block. None past the work or the memory."""
    nodes, one, other = len(block), np.append(one, other), np.append(other, one)
    start, edges = grouped(np.arange(len(one)), one, nodes)
    length, lists = start[1:] - start[:-1], np.full((7, nodes + 1), _NONE)
    graph = _Graph(block, start, length, other[edges], *lists, np.zeros(3, np.int64))  # type: ignore[call-arg]
    pattern = Pattern(np.empty(nodes, np.int64), offsets(np.zeros(nodes, np.int64)), np.empty(0, np.int32))
    # A hub's list would be read at every step. It waits to the end, without a list: cliques bring it along.
    most_neighbours = 16 + 10 * int(nodes**0.5)
    while graph.counts[_DONE] < nodes:
        room = pattern.start[graph.counts[_DONE]] + len(one) + 2 * nodes
        if graph.counts[_WORK] > most_work or 64 * room > budget.memory:
            return None
        pattern = pattern._replace(later=grown(pattern.later, room))
        _eliminate(graph, most_neighbours, pattern)
        budget.spend()
    return pattern._replace(later=pattern.later[: pattern.start[-1]]) if graph.counts[_WORK] <= most_work else None


@inline
def _file(graph: _Graph, node: int, degree: int) -> None:
    graph.degree[node], graph.before[node], graph.after[node] = degree, _NONE, graph.head[degree]
    graph.before[graph.head[degree]] = graph.head[degree] = node  # _NONE indexes a spare last place
    graph.counts[_LEAST] = min(graph.counts[_LEAST], degree)


@inline
def _unfile(graph: _Graph, node: int) -> None:
    graph.before[graph.after[node]] = graph.before[node]
    if graph.before[node] == _NONE:
        graph.head[graph.degree[node]] = graph.after[node]
    else:
        graph.after[graph.before[node]] = graph.after[node]


@kernel
def _eliminate(graph: _Graph, most_neighbours: int, pattern: Pattern) -> None:
    """Go on until a slice of work is done, or the pattern needs more room."""
    nodes, counts = len(pattern.order), graph.counts
    pause_at = counts[_WORK] + _WORK_PER_SLICE
    for node in range(nodes if counts[_DONE] == 0 else 0):
        _file(graph, node, nodes if graph.length[node] > most_neighbours else min(graph.length[node], nodes - 1))
    while counts[_DONE] < nodes and counts[_WORK] < pause_at:
        place = counts[_DONE]
        if pattern.start[place] + nodes > len(pattern.later):
            return
        while graph.head[counts[_LEAST]] == _NONE:
            counts[_LEAST] += 1
        pivot = graph.head[counts[_LEAST]]
        _unfile(graph, pivot)
        _gather_clique(graph, pivot, place, pattern)
        _update_degrees(graph, pivot, place, pattern)
        counts[_DONE] += 1
        counts[_WORK] += (pattern.start[place + 1] - pattern.start[place]) ** 2 + 1


@inline
def _take(graph: _Graph, node: int, place: int, later: SmallInts, end: int) -> int:
    if graph.place[node] != _NONE or graph.mark[node] == place:
        return end
    graph.mark[node], later[end] = place, node
    return end + 1


@inner
def _gather_clique(graph: _Graph, pivot: int, place: int, pattern: Pattern) -> None:
    """The pivot's live neighbours, direct or through cliques."""
    nodes, end = len(pattern.order), pattern.start[place]
    graph.place[pivot], pattern.order[place] = place, pivot
    if graph.degree[pivot] == nodes:  # only hubs are left, and those of a block count as one clique
        hub = graph.head[nodes]
        while hub != _NONE:
            if graph.block[hub] == graph.block[pivot]:
                end = _take(graph, hub, place, pattern.later, end)
            hub = graph.after[hub]
    for entry in range(graph.start[pivot], graph.start[pivot] + graph.length[pivot]):
        neighbour = graph.neighbours[entry]
        clique = graph.place[neighbour]
        end = _take(graph, neighbour, place, pattern.later, end)
        if clique >= 0 and neighbour != pivot:
            for member in range(pattern.start[clique], pattern.start[clique + 1]):
                end = _take(graph, int(np.int64(pattern.later[member])), place, pattern.later, end)
            graph.place[neighbour] = _ABSORBED
    pattern.start[place + 1] = end


@inner
def _update_degrees(graph: _Graph, pivot: int, place: int, pattern: Pattern) -> None:
    """Each neighbour's list loses the pivot or a clique that the pivot absorbed, so it has room for the new clique."""
    nodes, clique = len(pattern.order), pattern.later[pattern.start[place] : pattern.start[place + 1]]
    for node in clique:
        for entry in range(graph.start[node], graph.start[node] + graph.length[node] * (graph.degree[node] < nodes)):
            other = graph.neighbours[entry]
            if graph.place[other] >= 0:
                if graph.mark[other] != place:
                    graph.mark[other] = place
                    graph.outside[other] = pattern.start[graph.place[other] + 1] - pattern.start[graph.place[other]]
                graph.outside[other] -= 1
    for node in clique:
        if graph.degree[node] == nodes:
            continue
        degree, end = len(clique) - 1, graph.start[node]
        for entry in range(graph.start[node], graph.start[node] + graph.length[node]):
            other = graph.neighbours[entry]
            is_live = graph.place[other] == _NONE
            if (is_live and graph.mark[other] != place) or (graph.place[other] >= 0 and other != pivot):
                degree += 1 if is_live else graph.outside[other]
                graph.neighbours[end] = other
                end += 1
        graph.neighbours[end], graph.length[node] = pivot, end + 1 - graph.start[node]
        _unfile(graph, int(np.int64(node)))
        _file(graph, int(np.int64(node)), min(degree, nodes - place - 1))
