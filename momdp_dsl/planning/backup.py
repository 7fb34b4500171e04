"""White's (1982) backup of sets of vectors, with the links that make each new vector a policy.

    V(s) <- nondominated(union over choices of reward + sum over edges of weight * V(target))

A lower set holds values of real policies: it keeps what it has unless the backup beats it. An upper set lies above
every policy's value, and is replaced when the backup is lower somewhere; in the plane, by what lies under both.
"""

import math
from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Floats, Ints, SmallInts
from momdp_dsl.kernels.jit import inner, kernel
from momdp_dsl.pareto.dominance import prune, sum_of_sets, uncovered
from momdp_dsl.pareto.index import Index
from momdp_dsl.pareto.plane import intersect_plane
from momdp_dsl.pareto.workspace import (
    CANCELLATION,
    NO_ROOM,
    ROUNDING,
    TOO_LARGE,
    Precision,
    TwoSets,
    Workspace,
    sort_descending,
    spend,
)
from momdp_dsl.planning.graph import Graph

NEW_NODE = -1
OLD_POINT = -1
# An edge's set is thinned before a sum to this part of the grid that its weight calls for.
EDGE_SHARE = 0.5

# Entries of `Updates.counts`.
STATES_DONE, POINTS, CHILDREN, WORK = range(4)


class Sets(NamedTuple):
    """One set per state, as a run in a shared pool."""

    start: Ints
    size: Ints
    points: Floats
    node: Ints  # per point: the controller node whose value it is
    coarseness: Floats  # per state: a factor on the grid and the slack


class Backup(NamedTuple):
    """What a batch of backups reads."""

    graph: Graph
    sets: Sets
    precision: Precision
    slack: Precision  # a set counts as changed only if the change is larger than this
    largest: int  # the most points that a changed set may have


class Updates(NamedTuple):
    """What a batch of backups gives, state after state."""

    size: Ints  # per state of the batch: its new set's size, or 0 if the old set stays
    points: Floats
    node: Ints  # per point: an old node, or NEW_NODE
    choice: Ints  # per point with a new node
    children: SmallInts  # per edge of each new node's choice
    counts: Ints
    spans: Ints  # scratch: the runs of rows that are being summed or united
    shares: Floats  # scratch: their weights


def new_updates(graph: Graph, capacity: int) -> Updates:
    most_edges = int(np.diff(graph.edge_start).max())
    spans = int(np.diff(graph.choice_start).max()) + 2 * most_edges + 1
    return Updates(
        np.empty(len(graph.choice_start), np.int64),
        np.empty((capacity, graph.reward.shape[1])),
        np.empty(capacity, np.int64),
        np.empty(capacity, np.int64),
        np.empty(4 * capacity, np.int32),
        np.zeros(4, np.int64),
        np.empty((spans, 2), np.int64),
        np.empty(spans),
    )


def backup_loss(edges: Ints, tolerance: float) -> Floats:
    """The share of its terms' magnitudes that ties and rounding can take from the backup of a choice with so many
    edges.

    A term meets two ties in each sum of sets, and four more: its reward's flush, two prunings and the test for change.
    """
    return 2.0 * (np.maximum(edges, 1) * (tolerance + ROUNDING) + tolerance)


@kernel
def back_up(backup: Backup, states: Ints, space: Workspace, index: Index | None, updates: Updates) -> int:
    """Back up the states in turn, all from the old sets. Returns 0, or why it stopped after `updates.counts` states."""
    graph, sets, precision, slack, largest = backup
    for entry in range(4):
        updates.counts[entry] = 0
    noise = min(CANCELLATION, precision.tolerance)
    for state in states:
        first_choice = graph.choice_start[state]
        choices = graph.choice_start[state + 1] - first_choice
        coarseness, top = sets.coarseness[state], 0
        for choice in range(choices):
            top = _continuations(backup, state, choice, space, index, updates, top)
            if top < 0:
                return top

        first, may_tie = top, choices > 1 or precision.grid[0] > 0
        for choice in range(choices):
            if top + updates.spans[choice, 1] - updates.spans[choice, 0] > len(space.points):
                return NO_ROOM
            for row in range(updates.spans[choice, 0], updates.spans[choice, 1]):
                for objective in range(space.points.shape[1]):
                    reward = graph.reward[first_choice + choice, objective]
                    total = reward + space.points[row, objective]
                    space.points[top, objective] = total if abs(total) > noise * abs(reward) else 0.0
                    may_tie |= reward != 0
                space.left[top], space.right[top] = first_choice + choice, row
                top += 1
        if may_tie:
            first, top = top, prune(space, index, precision, coarseness, first, top, top)
            if top < 0:
                return top

        old_first, old_last = top, _load(sets, state, 1.0, OLD_POINT, space, top)
        if old_last < 0:
            return old_last
        if old_last > old_first and old_last + 3 * (old_last - first) > len(space.points):
            return NO_ROOM
        if precision.upward:
            if index is None:
                top = intersect_plane(space, TwoSets(first, top, old_first, old_last), old_last)
                first, top = top, prune(space, index, precision, coarseness, old_last, top, top)
            old_and_new, free = TwoSets(old_first, old_last, first, top), max(top, old_last)
            if uncovered(space, index, slack, coarseness, graph.reward, old_and_new, free) == free:
                top = first  # the backup is nowhere lower, so the old set stays
        elif old_last > old_first:
            # The gains are the new points that no old one covers. They follow the old set, so one pruning unites them.
            new_and_old = TwoSets(first, top, old_first, old_last)
            gains_end = uncovered(space, index, slack, coarseness, graph.reward, new_and_old, old_last)
            first = top = gains_end  # with no gains, the old set stays
            if gains_end > old_last:
                top = prune(space, index, precision, coarseness, old_first, gains_end, gains_end)
                if top < 0:
                    return top
        if not _record(graph, precision.upward, space, first, top, updates):
            return NO_ROOM
        if updates.size[updates.counts[STATES_DONE] - 1] > largest:
            return TOO_LARGE
    return 0


@inner
def _load(sets: Sets, state: int, weight: float, tag: int, space: Workspace, top: int) -> int:
    """Append a state's set times `weight`. Its rows hold the negative `tag` and their node."""
    if top + sets.size[state] > len(space.points):
        return NO_ROOM
    spend(space.meter, sets.size[state] + 16)
    for point in range(sets.start[state], sets.start[state] + sets.size[state]):
        for objective in range(space.points.shape[1]):
            space.points[top, objective] = weight * sets.points[point, objective]
        space.left[top], space.right[top] = tag, sets.node[point]
        top += 1
    return top


@inner
def _continuations(
    backup: Backup, state: int, span: int, space: Workspace, index: Index | None, updates: Updates, top: int
) -> int:
    """Append the Pareto sum over the edges of the state's choice number `span`, and note its rows in `spans[span]`.

    The two lightest sets are summed first, as in Huffman's code. The grid goes with the root of the weight:
    a light sum needs fewer points than a heavy one, but must lose less.
    """
    graph, sets, precision, spans, shares = backup.graph, backup.sets, backup.precision, updates.spans, updates.shares
    choice, coarseness = graph.choice_start[state] + span, sets.coarseness[state]
    first_edge = graph.edge_start[choice]
    edges = graph.edge_start[choice + 1] - first_edge
    if top + edges >= len(space.points):
        return NO_ROOM
    if edges == 0:
        for objective in range(space.points.shape[1]):
            space.points[top, objective] = 0.0
        spans[span, 0], spans[span, 1] = top, top + 1
        return top + 1

    for edge in range(edges):
        space.keys[edge] = -graph.weight[first_edge + edge]
    sort_descending(space.keys, space.order, space.spare, 0, edges)
    for place in range(edges):
        spans[span + place, 0] = space.order[place]  # pruning needs `order` again
    for place in range(edges):
        edge = spans[span + place, 0]
        shares[span + place] = weight = graph.weight[first_edge + edge]
        target = int(np.int64(graph.target[first_edge + edge]))
        first, top = top, _load(sets, target, weight, -1 - edge, space, top)
        share = EDGE_SHARE * coarseness * math.sqrt(weight)
        if top >= 0 and precision.grid[0] > 0 and edges > 1 and share > weight * sets.coarseness[target]:
            first, top = top, prune(space, index, precision, share, first, top, top)
        if top < 0:
            return top
        spans[span + place, 0], spans[span + place, 1] = first, top

    # Two queues, each in order of weight: the edges' sets, and the sums made so far.
    next_leaf, next_sum, whole = span, span + edges, span + 2 * edges - 2
    for made in range(span + edges, whole + 1):
        light = heavy = 0
        for _ in range(2):
            light = heavy
            if next_leaf < span + edges and (next_sum == made or shares[next_leaf] <= shares[next_sum]):
                heavy = next_leaf
                next_leaf += 1
            else:
                heavy = next_sum
                next_sum += 1
        shares[made] = shares[light] + shares[heavy]
        spans[made, 0], share = top, coarseness * math.sqrt(shares[made])
        terms = TwoSets(spans[light, 0], spans[light, 1], spans[heavy, 0], spans[heavy, 1])
        top = sum_of_sets(space, index, precision, share, terms, top, made < whole)  # `back_up` prunes the whole
        if top < 0:
            return top
        spans[made, 1] = top
    spans[span, 0], spans[span, 1] = spans[whole, 0], spans[whole, 1]
    return top


@inner
def _record(graph: Graph, upward: bool, space: Workspace, first: int, last: int, updates: Updates) -> bool:
    """Write out the rows as the next state's new set, unless all are old. False if they do not fit."""
    point, child = updates.counts[POINTS], updates.counts[CHILDREN]
    if point + last - first > len(updates.points):
        return False
    changed = False
    for row in range(first, last):
        for objective in range(space.points.shape[1]):
            updates.points[point, objective] = space.points[row, objective]
        choice = space.left[row]
        updates.choice[point] = choice
        updates.node[point] = space.right[row] if choice == OLD_POINT else NEW_NODE
        point += 1
        changed |= choice != OLD_POINT
        if upward or choice == OLD_POINT:
            continue
        edges = graph.edge_start[choice + 1] - graph.edge_start[choice]
        if child + edges > len(updates.children):
            return False
        pending = space.order
        pending[0], size = space.right[row], min(edges, 1)
        while size > 0:
            size -= 1
            part = pending[size]
            if space.left[part] < 0:
                updates.children[child - 1 - space.left[part]] = space.right[part]
            else:
                pending[size], pending[size + 1] = space.left[part], space.right[part]
                size += 2
        child += edges
    updates.size[updates.counts[STATES_DONE]] = last - first if changed else 0
    updates.counts[STATES_DONE] += 1
    updates.counts[WORK] = space.meter[0]
    if changed:
        updates.counts[POINTS], updates.counts[CHILDREN] = point, child
    return True
