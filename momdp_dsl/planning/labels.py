"""The exact front of a deterministic, undiscounted problem with two objectives, by label setting.

This is BOA* (Hernández et al. 2020) on shortfalls from the ideal, which are never negative, with one more test. A few
weighted searches bound what any path through a label can score. A missing point would beat an inner corner of the
staircase found so far, so a label may be dropped if for each such corner some weighting proves that it cannot. The
first searches drop more than that, to find a close staircase cheaply; the last one drops nothing that could matter.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from momdp_dsl.base import progress
from momdp_dsl.kernels.arrays import Floats, Ints, grown, offsets, owners
from momdp_dsl.kernels.jit import inline, kernel
from momdp_dsl.pareto.dominance import nondominated
from momdp_dsl.pareto.workspace import RELATIVE_TOLERANCE, ROUNDING
from momdp_dsl.planning.budget import THREADS, Budget
from momdp_dsl.planning.ending import Problem
from momdp_dsl.planning.exactness import BACKUP_SHARE, is_ideal, longest_path
from momdp_dsl.planning.goal import EXACT_SHARE
from momdp_dsl.planning.graph import Graph
from momdp_dsl.planning.nodes import Nodes, Plan, at_root
from momdp_dsl.planning.scalar import Extremes
from momdp_dsl.planning.shortfall import shortfall_rewards

# With fewer edges, White's iteration is as quick, and spares compiling the search.
FEWEST_EDGES = 4_000
# How far above a plane's optimum the first search looks, as a share of the front's range.
FIRST_SLACK = 0.003
LABELS_PER_SLICE = 200_000
NO_PARENT = -1
# Entries of `_Search.counts`.
OPEN, CLOSED = range(2)


class _Arcs(NamedTuple):
    """Each choice as an arc. The state after the last one is the ending."""

    start: Ints
    destination: Ints
    cost: Floats
    first: int  # the arc that every path begins with


class _Bounds(NamedTuple):
    weights: Floats  # planes x 2
    ahead: Floats  # (states + 1) x planes: the least weighted shortfall still to come; the last row is for endings
    limit: Floats  # per plane


class _Ties(NamedTuple):
    """A second shortfall ties with one that is larger by `amount` and a `share` of itself."""

    amount: float
    share: float


class _Search(NamedTuple):
    """A label is a path's two shortfalls, the closed label that it extends, and its last choice."""

    open_cost: Floats  # a binary heap, in lexicographic order
    open_link: Ints
    closed_cost: Floats
    closed_link: Ints
    least_second: Floats  # per state, then for endings: the least second shortfall of its closed labels
    counts: Ints


def label_setting(problem: Problem, extremes: Extremes, budget: Budget) -> Plan | None:
    """None where the problem does not suit it, or its arithmetic is too coarse for a proof. Raises OverBudget."""
    graph = problem.graph
    if graph.reward.shape[1] != 2 or len(graph.target) < FEWEST_EDGES:
        return None
    if not (np.diff(graph.edge_start) + graph.may_stop == 1).all():
        return None
    ideal = np.max([seed.values for seed in extremes.solutions], axis=0)
    shortfall, (points, sizes) = shortfall_rewards(graph, ideal), at_root(extremes.solutions)
    if not is_ideal(points, sizes, extremes.ideal[-1]).any(axis=0).all():
        return None
    if (ties := _ties(problem, extremes.ideal[-1], ideal, shortfall, points.min(axis=0))) is None:
        return None

    ending = len(ideal)
    destination = np.where(graph.may_stop, ending, np.append(graph.target, 0)[graph.edge_start[:-1]])
    arcs = _Arcs(graph.choice_start, destination, np.maximum(-shortfall, 0.0), len(destination) - 1)
    known = ideal[-1] - points
    margin = EXACT_SHARE * np.where(sizes.any(axis=0), sizes.max(axis=0), 1.0)  # more than the planes' rounding
    shares = np.linspace(0, 1, round(len(destination) ** 0.25 / 2) + 2)  # more planes pay off on larger graphs
    weights = np.column_stack([shares, 1 - shares]) / np.maximum(np.ptp(known, axis=0), 1e3 * margin)
    ahead = _distances_to_the_end(arcs, weights, budget)

    allowed, needed = FIRST_SLACK, _slack_needed(known, weights, ahead[problem.root])
    while True:
        slack, was_whole = np.minimum(needed, allowed), (needed <= allowed).all()
        limit = ahead[problem.root] + slack + weights @ margin
        cost, links = _search(arcs, _Bounds(weights, ahead, limit), ties, budget)
        ends = np.flatnonzero(destination[links[:, 1]] == ending)
        known = np.vstack([known, cost[ends]])
        needed = _slack_needed(known, weights, ahead[problem.root])
        if was_whole or (needed <= slack).all():
            break
        allowed *= 2
    nodes, points, roots = _nodes_of_paths(graph, links, ends)
    return nodes.plan(problem, points, roots, extremes.solutions[:1])


def _ties(problem: Problem, top: Floats, ideal: Floats, shortfall: Floats, lowest: Floats) -> _Ties | None:
    """As wide as the proof allows, or None if rounding alone could lose too much.

    A path that matters is worth between `lowest` and `top`. The rounding of its shortfalls goes with the ideal points
    that it passes. Where all rewards are costs, those are within its own size. Elsewhere they are held against the
    least size that such a path can have.
    """
    graph, steps = problem.graph, float(longest_path(problem))
    owner, least_size, loss = owners(graph.choice_start), np.ones(2), np.zeros(2)
    for objective, reward in enumerate(graph.reward.T):
        if not reward.any():
            continue
        least_size[objective] = max(np.abs(reward[reward != 0]).min(), lowest[objective], -top[objective])
        ahead, gaining = np.abs(ideal[:, objective]), np.flatnonzero(shortfall[:, objective] > 0)
        gains = shortfall[gaining, objective]  # the search takes them for zero
        if reward.max() <= 0:
            loss[objective] = 2 * (gains / ahead[owner[gaining]]).max(initial=0.0) + 6 * ROUNDING
            if (least_cost := -reward[:-1].max()) > 0:
                steps = min(steps, 2 - lowest[objective] / least_cost)
        else:
            magnitude = ahead.max() + top[objective] - lowest[objective]
            is_whole = magnitude < 2**50 and not (reward % 1).any() and not (ahead % 1).any()
            rounding = 0.0 if is_whole else 6 * ROUNDING * magnitude
            loss[objective] = (2 * gains.max(initial=0.0) + rounding) / least_size[objective]
    spare = BACKUP_SHARE / steps - loss
    if spare.min() <= 0:
        return None
    share = float(min(spare[1], RELATIVE_TOLERANCE)) / 2
    return _Ties(share * float(least_size[1]), share if graph.reward[:, 1].max() <= 0 else 0.0)


def _distances_to_the_end(arcs: _Arcs, weights: Floats, budget: Budget) -> Floats:
    """With one cost the search is Dijkstra's. It runs backwards, by a further arc into the ending."""
    ending = len(arcs.start) - 1
    entering = np.argsort(arcs.destination, kind="stable")
    start = offsets(np.bincount(arcs.destination, minlength=ending + 2))
    source, costs = np.append(owners(arcs.start)[entering], ending), np.vstack([arcs.cost[entering], np.zeros(2)])
    unbounded = _Bounds(np.zeros((1, 2)), np.zeros((ending + 2, 1)), np.zeros(1))
    ahead = np.zeros((ending + 1, len(weights)))

    def fill(plane: int) -> None:
        scalar = np.column_stack([(costs * weights[plane]).sum(axis=1).clip(0), np.zeros(len(costs))])
        cost, links = _search(_Arcs(start, source, scalar, len(entering)), unbounded, _Ties(0.0, 0.0), replace(budget))
        ahead[source[links[:, 1]], plane] = cost[:, 0]

    with ThreadPoolExecutor(THREADS) as pool:
        for _ in pool.map(fill, range(1, len(weights) - 1)):  # the outer planes are the ideal itself
            progress.report("label setting")
    return ahead


def _slack_needed(known: Floats, weights: Floats, least: Floats) -> Floats:
    """Per plane, how far above its optimum lie the known points and inner corners that it bounds most tightly."""
    stairs = known[nondominated(-known)]
    stairs = stairs[np.argsort(stairs[:, 0])]
    corners = np.vstack([stairs, np.column_stack([stairs[1:, 0], stairs[:-1, 1]])])
    above = corners @ weights.T - least
    plane = above.argmin(axis=1)
    slack = np.zeros(len(weights))
    np.maximum.at(slack, plane, above[np.arange(len(corners)), plane])
    return slack


def _search(arcs: _Arcs, bounds: _Bounds, ties: _Ties, budget: Budget) -> tuple[Floats, Ints]:
    """The closed labels' costs and links."""
    first = np.array([[NO_PARENT, arcs.first]])
    least_second = np.full(len(bounds.ahead), math.inf)
    search = _Search(np.zeros((1, 2)), first, np.zeros((0, 2)), first[:0], least_second, np.array([1, 0]))
    widest = int(np.diff(arcs.start).max())
    while search.counts[OPEN]:
        open_room, closed_room = search.counts[OPEN] + widest + 4096, search.counts[CLOSED] + len(least_second)
        budget.hold(64 * int(open_room + closed_room))
        search = search._replace(
            open_cost=grown(search.open_cost, open_room),
            open_link=grown(search.open_link, open_room),
            closed_cost=grown(search.closed_cost, closed_room),
            closed_link=grown(search.closed_link, closed_room),
        )
        budget.spend(50 * _close_labels(arcs, bounds, ties, widest, search))
        progress.report(f"label setting, {search.counts[CLOSED]:,} labels")
    return search.closed_cost[: search.counts[CLOSED]], search.closed_link[: search.counts[CLOSED]]


def _nodes_of_paths(graph: Graph, links: Ints, labels: Ints) -> tuple[Nodes, Floats, Ints]:
    """Walk all paths back from their ends together. Returns the nodes, and each path's value and first node."""
    nodes = Nodes(graph)
    node = nodes.add(links[labels, 1], np.zeros(0, np.int32))
    paths = np.arange(len(labels))
    steps = [(paths, links[labels, 1])]
    while len(paths):
        labels = links[labels, 0]
        paths, labels = paths[labels != NO_PARENT], labels[labels != NO_PARENT]
        choices = links[labels, 1]
        node[paths] = nodes.add(choices, node[paths].astype(np.int32))
        steps.append((paths, choices))
    paths, choices = map(np.concatenate, zip(*steps, strict=True))
    return nodes, np.column_stack([np.bincount(paths, reward[choices]) for reward in graph.reward.T]), node


@inline
def _is_matched(second: float, least: float, ties: _Ties) -> bool:
    return second + ties.share * second + ties.amount >= least


@inline
def _precedes(cost: Floats, place: int, first: float, second: float) -> bool:
    return (cost[place, 0] < first) | ((cost[place, 0] == first) & (cost[place, 1] < second))


@inline
def _put(cost: Floats, link: Ints, place: int, first: float, second: float, parent: int, choice: int) -> None:
    cost[place, 0], cost[place, 1], link[place, 0], link[place, 1] = first, second, parent, choice


@inline
def _rise(cost: Floats, link: Ints, hole: int, first: float, second: float, parent: int, choice: int) -> None:
    while hole > 0 and not _precedes(cost, (hole - 1) >> 1, first, second):
        above = (hole - 1) >> 1
        _put(cost, link, hole, cost[above, 0], cost[above, 1], link[above, 0], link[above, 1])
        hole = above
    _put(cost, link, hole, first, second, parent, choice)


@kernel
def _close_labels(arcs: _Arcs, bounds: _Bounds, ties: _Ties, widest: int, search: _Search) -> int:
    """Take labels from the heap until it is empty, room runs out or the slice ends. Returns how many were taken."""
    cost, link, least, counts = search.open_cost, search.open_link, search.least_second, search.counts
    ending, destination = len(least) - 1, arcs.destination
    for taken in range(LABELS_PER_SLICE):
        if counts[OPEN] == 0 or counts[OPEN] + widest > len(cost) or counts[CLOSED] == len(search.closed_cost):
            return taken
        first, second, parent, choice = cost[0, 0], cost[0, 1], link[0, 0], link[0, 1]
        counts[OPEN] -= 1
        last, hole = counts[OPEN], 0
        while 2 * hole + 1 < last:
            child = 2 * hole + 1
            child += (child + 1 < last) & _precedes(cost, child + 1, cost[child, 0], cost[child, 1])
            _put(cost, link, hole, cost[child, 0], cost[child, 1], link[child, 0], link[child, 1])
            hole = child
        _rise(cost, link, hole, cost[last, 0], cost[last, 1], link[last, 0], link[last, 1])

        state = destination[choice]
        if _is_matched(second, min(least[state], least[ending]), ties):
            continue
        least[state], label = second, counts[CLOSED]
        _put(search.closed_cost, search.closed_link, label, first, second, parent, choice)
        counts[CLOSED] += 1
        if state == ending:
            continue
        for onward in range(arcs.start[state], arcs.start[state + 1]):
            next_first, next_second = first + arcs.cost[onward, 0], second + arcs.cost[onward, 1]
            if _is_matched(next_second, min(least[destination[onward]], least[ending]), ties):
                continue
            may_matter = False
            for plane in range(len(bounds.limit)):
                so_far = bounds.weights[plane, 0] * next_first + bounds.weights[plane, 1] * next_second
                may_matter |= so_far + bounds.ahead[destination[onward], plane] <= bounds.limit[plane]
            if may_matter:
                _rise(cost, link, counts[OPEN], next_first, next_second, label, onward)
                counts[OPEN] += 1
    return LABELS_PER_SLICE
