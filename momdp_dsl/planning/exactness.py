"""The proof that sets which no backup changes are exact, or else a bound on what they miss.

A backup loses a share of the magnitudes that it adds, to ties and rounding (`backup_loss`). Stable sets cover a
*rival*, any policy at all, but for the sum of those losses over its episode. So each proof limits how many steps count:

- A state is *settled* if one policy is ideal there. No rival gains on it from then on, so the count ends.
- A rival gains nothing by going round a cycle of certain steps. If all cycles are such, paths have a greatest length.
- If every step on a cycle may stop, then steps beyond that length weigh too little to matter.
- Otherwise a scalar solve bounds the expected loss of the rivals that could beat the front.
"""

import math
from itertools import combinations, islice

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats, Ints, owners
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.pareto.dominance import nondominated
from momdp_dsl.pareto.workspace import RELATIVE_TOLERANCE
from momdp_dsl.planning.backup import backup_loss
from momdp_dsl.planning.budget import Budget
from momdp_dsl.planning.components import UNREACHED, depths, heights, strong_components
from momdp_dsl.planning.ending import Problem, state_edges
from momdp_dsl.planning.goal import EXACT_SHARE
from momdp_dsl.planning.graph import Graph
from momdp_dsl.planning.iteration import LowerSets
from momdp_dsl.planning.nodes import Plan, at_root
from momdp_dsl.planning.scalar import Extremes, highest
from momdp_dsl.planning.shortfall import certain_cycles, expected_next, is_certain

# The parts of EXACT_SHARE: for a policy that counts as ideal, for backups, and for the steps beyond those counted.
IDEAL_SHARE, BACKUP_SHARE, TAIL_SHARE = 0.4 * EXACT_SHARE, 0.4 * EXACT_SHARE, 0.09 * EXACT_SHARE
# Where episodes have no greatest length, ties are as narrow as rounding allows.
NARROW_TOLERANCE = 2e-14
# The prices tried on a front's range, in units of the loss allowed. The first can prove a front exact; the others
# can still bound its loss.
PRICES = (0.5, 1e3, 1e6)
MOST_CONFLICTS = 64
# Sizes further apart than this could overflow the proof.
WIDEST_RATIO = 1e100


def is_ideal(points: Floats, sizes: Floats, ideal: Floats) -> Bools:
    """Per coordinate."""
    return ideal - points <= IDEAL_SHARE * sizes


def has_one_point(extremes: Extremes) -> bool:
    """Whether the extremes merge into one point, and that is ideal. The scalar proofs then make it the exact front."""
    points, sizes = at_root(extremes.solutions)
    kept = nondominated(points, sizes)
    return len(kept) == 1 and bool(is_ideal(points[kept], sizes[kept], extremes.ideal[-1]).all())


def longest_path(problem: Problem) -> int:
    """No path without a cycle takes more steps."""
    return int(_largest_by(problem.heights.height, problem.components.sizes).sum())


class ExactSets:
    """White's iteration without thinning, with ties as narrow as its proof needs."""

    def __init__(self, problem: Problem, extremes: Extremes) -> None:
        self._problem, self._extremes = problem, extremes
        graph, components, height = problem.graph, problem.components, problem.heights.height
        first, last = state_edges(graph)
        self._is_open = np.ones(len(first), np.bool_)  # a rival can get there without passing a settled state
        if problem.on_cycle.any() and (is_settled := problem.on_cycle & _settled(extremes)).any():
            last = np.where(is_settled, first, last)
            self._is_open = ~is_settled & (depths(first, last, graph.target, np.array([problem.root])) != UNREACHED)
            last = np.where(self._is_open, last, first)
            components = strong_components(first, last, graph.target)
            height = heights(first, last, graph.target, components).height
        self._owner, self._edges = owners(graph.choice_start), np.diff(graph.edge_start)

        # The least chance that a step on a cycle stops, and whether all such steps are certain.
        self._least_stop, self._has_short_paths = 1.0, True
        if problem.on_cycle.any():
            repeats = self._is_open[self._owner] & _stays_within(graph, components.of_node)
            self._least_stop = float(graph.stop[repeats].min(initial=1.0))
            self._has_short_paths = bool(is_certain(graph)[repeats].all())

        # Along a path without a cycle, the losses sum to at most `rounding + tolerance * ties`.
        counted = self._edges * self._is_open[self._owner]
        most_edges = _largest_by(height[components.of_node][self._owner], counted)
        steps = _largest_by(height, np.diff(components.start))
        rounding, ties = steps @ backup_loss(most_edges, 0.0), steps @ backup_loss(most_edges, 1.0)
        self._has_short_paths &= bool(rounding < BACKUP_SHARE)
        widest = min(RELATIVE_TOLERANCE, float((BACKUP_SHARE - rounding) / ties))
        self._tolerance = widest if self._has_short_paths else NARROW_TOLERANCE
        self._heights, self._step_loss = len(steps), float(backup_loss(most_edges, self._tolerance).max())

    def solve(self, budget: Budget, label: str) -> tuple[Plan, Floats]:
        """The front, and its epsilon: zero if it is proved exact, and perhaps infinite. Raises OverBudget."""
        lower = LowerSets(self._problem, self._tolerance)
        plan = lower.run_exactly(self._extremes.solutions, budget, label, ~self._is_open)
        none = np.zeros(plan.points.shape[1])
        reaches = is_ideal(plan.points, plan.sizes, self._extremes.ideal[-1])
        if self._has_short_paths or reaches.all(axis=1).any():
            return plan, none

        # Losses are measured against the front's least size. Where every point is ideal, none can be lost.
        is_flat = reaches.all(axis=0)
        unit = np.where((plan.sizes > 0) & ~is_flat, plan.sizes, np.inf).min(axis=0)
        magnitudes = self._magnitudes(lower)
        if np.isinf(unit[~is_flat]).any() or (magnitudes / WIDEST_RATIO > unit).any():
            return plan, none + math.inf
        loss = (magnitudes / unit).max(axis=1) * backup_loss(self._edges, self._tolerance)
        if self._tail(float(loss.max())) <= TAIL_SHARE:
            return plan, none
        excess = self._expected_loss(loss / BACKUP_SHARE, plan.points, reaches, budget)
        if excess <= 1:
            return plan, none
        lost = np.where(is_flat, 0.0, BACKUP_SHARE * excess * unit)
        return plan, lost + (IDEAL_SHARE + TAIL_SHARE) * plan.sizes.max(axis=0)

    def _magnitudes(self, lower: LowerSets) -> Floats:
        """Per choice and objective, the most that the terms of a backup can sum to in magnitude.

        That is twice the positive terms less the result. A result below the state's whole set loses nothing, so
        penalties do not count.
        """
        graph, (bottom, top) = self._problem.graph, lower.boxes()
        gains = np.maximum(graph.reward, 0.0) + expected_next(graph, np.maximum(top, 0.0))
        return (2 * gains + np.maximum(-bottom, 0.0)[self._owner]) * self._is_open[self._owner, None]

    def _tail(self, most_per_step: float) -> float:
        """The loss in the steps after those that BACKUP_SHARE pays for. At most one step per height is on no cycle."""
        repeats = BACKUP_SHARE / self._step_loss - self._heights - 1
        if self._least_stop == 0 or repeats < 0:
            return math.inf
        return (1 - self._least_stop) ** repeats * most_per_step * (1 / self._least_stop + self._heights)

    def _expected_loss(self, loss: Floats, points: Floats, reaches: Bools, budget: Budget) -> float:
        """A bound on the expected sum of a loss per choice, over the rivals that no point plainly covers.

        Such a rival is above the front's lowest coordinates in all objectives of some conflict. So a price on those
        objectives only raises its sum, while it keeps a scalar solve from lingering where that costs something.
        """
        graph, conflicts = self._problem.graph, _conflicts(reaches)
        loss, lowest, spread = _charged_on_leaving(graph, loss), points.min(axis=0), np.ptp(points, axis=0)
        worst = 0.0
        for conflict in conflicts:
            rates = np.divide(conflict / max(conflict.sum(), 1), spread, np.zeros(len(spread)), where=spread > 0)
            priced, least = graph.reward @ rates, math.inf
            for price in PRICES:
                least = min(least, highest(self._problem, loss + price * priced, budget) - price * lowest @ rates)
                budget.spend()
                if least <= 2 * price:
                    break
            worst = max(worst, least)
            if math.isinf(worst):
                break
        return worst


def _settled(extremes: Extremes) -> Bools:
    """The states in which one seed ties with or beats the others, and is ideal."""
    best = np.max([seed.values for seed in extremes.solutions], axis=0)
    is_settled = np.zeros(len(best), np.bool_)
    for seed in extremes.solutions:
        magnitude = np.abs(seed.values)
        is_best = best - seed.values <= RELATIVE_TOLERANCE * magnitude
        is_settled |= (is_best & is_ideal(seed.values, magnitude, extremes.ideal)).all(axis=1)
    return is_settled


def _conflicts(reaches: Bools) -> list[Bools]:
    """The smallest sets of objectives in all of which no point is ideal. If they are too many, the empty set."""
    patterns, objectives = np.unique(reaches, axis=0), reaches.shape[1]
    subsets = (subset for count in range(1, objectives + 1) for subset in combinations(range(objectives), count))
    found: list[Bools] = []
    for subset in islice(subsets, MOST_CONFLICTS**2):
        members = np.isin(np.arange(objectives), subset)
        if not patterns[:, members].all(axis=1).any() and not any(members[smaller].all() for smaller in found):
            found.append(members)
    return found if len(found) <= MOST_CONFLICTS and next(subsets, None) is None else [np.zeros(objectives, np.bool_)]


def _charged_on_leaving(graph: Graph, loss: Floats) -> Floats:
    """No price holds back a cycle of certain steps without reward. A rival needs each of its states at most once
    before it does something else, so their losses move to those other choices.
    """
    leader, is_inside = certain_cycles(graph, np.count_nonzero(graph.reward, axis=1) == 0)
    group = leader[owners(graph.choice_start)]
    return np.where(is_inside, 0.0, loss + np.bincount(group, loss * is_inside)[group])


def _stays_within(graph: Graph, component: Ints) -> Bools:
    """The choices with an edge to their own state's component."""
    stays = np.zeros(len(graph.action), np.bool_)
    _find_staying(graph, component, stays)
    return stays


@kernel
def _find_staying(graph: Graph, component: Ints, stays: Bools) -> None:
    for state in range(len(component)):
        for choice in range(graph.choice_start[state], graph.choice_start[state + 1]):
            for edge in range(graph.edge_start[choice], graph.edge_start[choice + 1]):
                if component[graph.target[edge]] == component[state]:
                    stays[choice] = True
                    break


def _largest_by(group: Ints, amounts: Ints) -> Ints:
    largest = np.zeros(group.max() + 1, np.int64)
    np.maximum.at(largest, group, amounts)
    return largest
