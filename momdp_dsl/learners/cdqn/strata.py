"""A few of a choice's outcomes, with weights, that stand for them all without bias.

Each far tail is a stratum of its own, so a rare disaster is in every target, at its own small weight.
"""

import math

import numpy as np

from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import inline, kernel

DRAWS = 3  # from between the tails
_TAIL = 4.0  # standard deviations from the mean position


def stratified(
    runs: Ints, tickets: Floats, counts: Floats, positions: Floats, rewards: Floats
) -> tuple[Ints, Ints, Floats, Floats]:
    """A run is the first and the end of some outcomes in order of position.

    Gives each draw's run, outcome and weight, and for each run the mean reward of its draws less that of its outcomes.
    """
    owners, chosen = np.empty((2, len(runs) * (DRAWS + 2)), np.int64)
    weights, luck = np.empty(len(owners)), np.zeros((len(runs), rewards.shape[1]))
    size = _draw(runs, tickets, counts, positions, owners, chosen, weights)
    owners, chosen, weights = owners[:size], chosen[:size], weights[:size]
    _measure_luck(runs, counts, rewards, owners, chosen, weights, luck)
    return owners, chosen, weights, luck


@kernel
def _draw(
    runs: Ints, tickets: Floats, counts: Floats, positions: Floats, owners: Ints, chosen: Ints, weights: Floats
) -> int:
    size = 0
    for run in range(len(runs)):
        first, end = runs[run, 0], runs[run, 1]
        visits = total = squares = 0.0
        for index in range(first, end):
            excess = positions[index] - positions[first]
            visits += counts[index]
            total += counts[index] * excess
            squares += counts[index] * excess * excess
        mean, reach = (
            positions[first] + total / visits,
            _TAIL * math.sqrt(max(squares * visits - total**2, 0.0)) / visits,
        )
        low, high, begun = first, end, size
        while low < high and positions[low] < mean - reach:
            low += 1
        while low < high and positions[high - 1] > mean + reach:
            high -= 1
        for start, stop, most in ((first, low, 1), (low, high, DRAWS), (high, end, 1)):
            size += _sample(counts, start, stop, most, tickets[run], chosen[size:], weights[size:])
        for index in range(begun, size):
            owners[index] = run
            weights[index] /= visits
    return size


@inline
def _sample(counts: Floats, first: int, end: int, most: int, ticket: float, chosen: Ints, visits: Floats) -> int:
    """All the outcomes if they are few, or else `most` at even gaps in their counts. Each stands for `visits`."""
    if end - first <= most:
        for index in range(first, end):
            chosen[index - first], visits[index - first] = index, counts[index]
        return end - first
    total = 0.0
    for index in range(first, end):
        total += counts[index]
    index, passed, size = first, counts[first], 0
    for draw in range(most):
        while passed <= (draw + ticket) * total / most and index < end - 1:
            index += 1
            passed += counts[index]
        if size == 0 or chosen[size - 1] != index:
            chosen[size], visits[size] = index, 0.0
            size += 1
        visits[size - 1] += total / most
    return size


@kernel
def _measure_luck(
    runs: Ints, counts: Floats, rewards: Floats, owners: Ints, chosen: Ints, weights: Floats, luck: Floats
) -> None:
    """Rewards are taken from a run's first, so that one which never varies has exactly no luck."""
    for draw in range(len(owners)):
        first, end = runs[owners[draw], 0], runs[owners[draw], 1]
        if end - first > DRAWS:
            for objective in range(luck.shape[1]):
                excess = rewards[chosen[draw], objective] - rewards[first, objective]
                luck[owners[draw], objective] += weights[draw] * excess
    for run in range(len(runs)):
        first, end = runs[run, 0], runs[run, 1]
        if end - first > DRAWS:
            for objective in range(luck.shape[1]):
                visits = total = 0.0
                for index in range(first, end):
                    visits += counts[index]
                    total += counts[index] * (rewards[index, objective] - rewards[first, objective])
                luck[run, objective] -= total / visits
