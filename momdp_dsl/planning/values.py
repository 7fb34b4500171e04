"""The proved value of a policy that ends, in every state and objective.

Gains and losses are summed apart. Each sum then has terms of one sign, and can be proved to a share of itself; the two
together are the policy's size.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from momdp_dsl.base import progress
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.pareto.workspace import CANCELLATION
from momdp_dsl.planning.arithmetic import DOUBLES, TINY, Numbers, ladder
from momdp_dsl.planning.bellman import Bellman
from momdp_dsl.planning.budget import Budget, in_parallel
from momdp_dsl.planning.certificates import closed_forms, solved_margin
from momdp_dsl.planning.chains import Experience, TooDense
from momdp_dsl.planning.policy_iteration import CHEAP_EDGES, Estimate, PolicyIteration, is_polished, settling_tolerance

ACCURACY, NOISE_OF_A_HINT = 1e-10, 1e-9


class Values(NamedTuple):
    """States x objectives. Where no proof was found, as for a value past 1e308, both are infinite."""

    values: Floats
    sizes: Floats


class Hint(NamedTuple):
    """What a search knows. Its values, for the weighted sum, spare most of the work on one objective."""

    weights: Floats
    values: Floats
    experience: Experience


def proved_values(
    bellman: Bellman, reward: Floats, budget: Budget, accuracy: float = ACCURACY, hint: Hint | None = None
) -> Values:
    """`bellman` has one choice per state, and `reward` a row for each."""
    objectives, signed = reward.shape[1], np.maximum(np.concatenate([reward.T, -reward.T]), 0.0)
    sums, open_rows = np.zeros_like(signed), np.flatnonzero(signed.any(axis=1)).tolist()
    sums[open_rows] = np.inf
    if bellman.edges > CHEAP_EDGES:
        progress.report("proving values")
    with np.errstate(all="ignore"), suppress(TooDense):
        for arithmetic in ladder(bellman.edges):
            with arithmetic.in_force():
                prover = _Prover(bellman.in_arithmetic(arithmetic), signed, sums, accuracy, hint)
                if hint and open_rows and arithmetic is DOUBLES and not is_polished(bellman):
                    open_rows = prover.with_hint(open_rows, hint, budget)
                else:
                    open_rows = prover.unproved(open_rows, budget)
            if not open_rows:
                break
    with np.errstate(invalid="ignore"):
        gains, losses = sums[:objectives].T, sums[objectives:].T
        values, sizes = np.subtract(gains, losses, order="C"), np.add(gains, losses, order="C")
        values[abs(values) <= CANCELLATION * sizes] = 0.0
    values[sizes == np.inf] = np.inf
    return Values(values, sizes)


class _Prover:
    """Writes into `sums` each sum of a row of `rewards` that it proves."""

    def __init__(self, bellman: Bellman, rewards: Floats, sums: Floats, accuracy: float, hint: Hint | None) -> None:
        self._iteration = PolicyIteration(bellman, bellman.owner, None, hint.experience if hint else None)
        self._rewards, self._sums, self._accuracy = rewards, sums, accuracy
        self._tolerance = settling_tolerance(bellman, accuracy)

    def unproved(self, rows: list[int], budget: Budget) -> list[int]:
        iteration, bellman = self._iteration, self._iteration.bellman
        if len(rows) > 1 and bellman.edges > CHEAP_EDGES and bellman.arithmetic.digits is None:
            if not bellman.is_acyclic:
                iteration.prepare()
            proved = in_parallel(lambda row, budget: self._prove(iteration.fork(), row, None, budget), rows, budget)
        else:
            proved = [self._prove(iteration, row, None, budget) for row in rows]
        return [row for row, is_proved in zip(rows, proved, strict=True) if not is_proved]

    def with_hint(self, rows: list[int], hint: Hint, budget: Budget) -> list[int]:
        """The row that weighs most goes last, and starts from what the others leave of the hint."""
        weights = np.append(hint.weights, -hint.weights)
        last = max(rows, key=lambda row: abs(weights[row]) * self._rewards[row].sum())
        unproved = self.unproved([row for row in rows if row != last], budget)
        guess = None
        if weights[last] and not unproved:
            self._sums[last] = 0.0
            guess = (hint.values - weights @ self._sums) / weights[last]
            guess[~(guess > NOISE_OF_A_HINT * abs(weights / weights[last]) @ self._sums)] = 0.0
            self._sums[last] = np.inf
        return unproved if self._prove(self._iteration, last, guess, budget) else [*unproved, last]

    def _prove(self, iteration: PolicyIteration, row: int, guess: Floats | None, budget: Budget) -> bool:
        """Says whether every state's sum is proved, or known to overflow."""
        arithmetic = iteration.bellman.arithmetic
        reward, first = arithmetic.of(self._rewards[row]), arithmetic.zeros(self._sums.shape[1])
        for estimate in iteration.estimates(reward, first if guess is None else guess, self._tolerance, budget):
            allowed = arithmetic.of(self._accuracy) * estimate.values + arithmetic.of(1e10 * TINY)
            for margin in _margins(iteration, reward, estimate, budget):
                holds = margin <= allowed
                np.copyto(self._sums[row], np.maximum(estimate.values, 0), where=holds, casting="unsafe")
                if holds.all():
                    return True
        return False


def _margins(iteration: PolicyIteration, reward: Numbers, estimate: Estimate, budget: Budget) -> Iterator[Numbers]:
    error = abs(estimate.advantages.value) + estimate.advantages.error
    yield from closed_forms(iteration.bellman, reward, estimate.values, error)
    if not iteration.bellman.is_acyclic:
        margin = solved_margin(iteration, reward, estimate, error, budget)
        if margin is not None:
            yield margin
