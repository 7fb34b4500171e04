"""The proved value of a policy that ends, in every state and objective.

Gains and losses are summed apart. Each sum then has terms of one sign, and can be proved to a share of itself; the two
together are the policy's size.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from momdp_dsl.fronts.workspace import CANCELLATION
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.planning.arithmetic import TINY, Numbers, ladder
from momdp_dsl.planning.bellman import Bellman
from momdp_dsl.planning.budget import Budget, in_parallel
from momdp_dsl.planning.certificates import closed_forms, solved_margin
from momdp_dsl.planning.chains import TooDense
from momdp_dsl.planning.policy_iteration import CHEAP_EDGES, PolicyIteration, settling_tolerance

ACCURACY = 1e-10


class Values(NamedTuple):
    """States x objectives. Where no proof was found, as for a value past 1e308, both are infinite."""

    values: Floats
    sizes: Floats


def proved_values(bellman: Bellman, reward: Floats, budget: Budget, accuracy: float = ACCURACY) -> Values:
    """`bellman` has one choice per state, and `reward` a row for each."""
    signed = np.maximum(np.concatenate([reward.T, -reward.T]), 0.0)
    sums, open_rows = np.zeros_like(signed), np.flatnonzero(signed.any(axis=1)).tolist()
    sums[open_rows], on_threads = np.inf, bellman.edges > CHEAP_EDGES
    with np.errstate(all="ignore"), suppress(TooDense):
        for arithmetic in ladder(bellman.edges):
            with arithmetic.in_force():
                iteration = PolicyIteration(bellman.in_arithmetic(arithmetic), bellman.owner)

                def prove(row: int, budget: Budget, iteration: PolicyIteration = iteration) -> bool:
                    return _prove(iteration.fork() if on_threads else iteration, signed[row], accuracy, sums[row], budget)

                if on_threads and arithmetic.digits is None:
                    _ = bellman.is_acyclic or iteration.chain  # once, for all threads
                    proved = in_parallel(prove, open_rows, budget)
                else:
                    proved = [prove(row, budget) for row in open_rows]
            if not (open_rows := [row for row, is_proved in zip(open_rows, proved, strict=True) if not is_proved]):
                break
    with np.errstate(invalid="ignore"):
        gains, losses = sums[: reward.shape[1]].T, sums[reward.shape[1] :].T
        values, sizes = np.subtract(gains, losses, order="C"), np.add(gains, losses, order="C")
        values[abs(values) <= CANCELLATION * sizes] = 0.0
    values[sizes == np.inf] = np.inf
    return Values(values, sizes)


def _prove(iteration: PolicyIteration, reward: Floats, accuracy: float, proved: Floats, budget: Budget) -> bool:
    """Write each value that is proved. Says whether all are, or are known to overflow."""
    bellman, arithmetic = iteration.bellman, iteration.bellman.arithmetic
    reward, tolerance = arithmetic.of(reward), settling_tolerance(bellman, accuracy)
    for values, advantages in iteration.estimates(reward, arithmetic.zeros(len(reward)), tolerance, budget):
        allowed = arithmetic.of(accuracy) * values + arithmetic.of(1e10 * TINY)
        for margin in _margins(iteration, reward, values, abs(advantages.value) + advantages.error, budget):
            holds = margin <= allowed
            np.copyto(proved, np.maximum(values, 0), where=holds, casting="unsafe")
            if holds.all():
                return True
    return False


def _margins(
    iteration: PolicyIteration, reward: Numbers, values: Numbers, error: Numbers, budget: Budget
) -> Iterator[Numbers]:
    yield from closed_forms(iteration, reward, values, error)
    if not iteration.bellman.is_acyclic and (margin := solved_margin(iteration, error, None, budget)) is not None:
        yield margin
