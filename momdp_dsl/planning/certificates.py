"""Proofs of how far the optimum can lie above an estimate v.

Let g be at least each choice's advantage at v. A margin z is a certificate if, with g as the reward, no choice has a
positive advantage at z. Every policy's value is then at most v + z, since it is v + z plus the expected sum of those
advantages. With one choice per state and g the absolute advantage, z bounds the error of v on both sides.
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from momdp_dsl.planning.arithmetic import Numbers
from momdp_dsl.planning.bellman import Tolerance
from momdp_dsl.planning.budget import Budget
from momdp_dsl.planning.policy_iteration import Cycles, PolicyIteration

ATTEMPTS, REFINEMENTS = 3, 3
# A closed form is raised by one part in this many, for its own rounding.
_PARTS = 2**20


def closed_forms(iteration: PolicyIteration, reward: Numbers, values: Numbers, gain: Numbers) -> Iterator[Numbers]:
    """Margins that take no linear system, as far as they exist. `gain` is g."""
    if not gain.max() < math.inf:
        return
    bellman, arithmetic, moves = iteration.bellman, iteration.bellman.arithmetic, iteration.bellman.moves
    positive = np.maximum(gain, 0)
    if bellman.is_acyclic:
        margin = arithmetic.zeros(bellman.states)
        bellman.sweep(
            positive, margin, iteration.policy.copy(), Tolerance(margin.copy(), 0 * arithmetic.unit), 1, Budget(0)
        )
        yield margin + margin / _PARTS
        return

    inner = gain.copy()
    inner[moves.choice_start[bellman.sources]] = -arithmetic.of(math.inf)
    # A constant is worn down by each choice's chance of stopping (MacQueen 1966). A multiple of v is by its reward.
    for sign in (0, 1 if values[bellman.sources].sum() > 0 else -1):
        wear = sign * (reward - gain) if sign else moves.stop
        gaining = inner > 0
        if not (wear[gaining] > 0).all():
            continue
        multiple = (inner[gaining] / wear[gaining]).max(initial=0 * arithmetic.unit)
        multiple += multiple / _PARTS
        if sign < 0:
            multiple = min(multiple, 1 + 0 * multiple)  # beyond 1, g would no longer bound from the right side
        if sign == 0 or (inner <= multiple * wear).all():
            margin = sign * multiple * values if sign else np.full(bellman.states, multiple)
            bellman.fill_sources(positive, margin)
            yield margin


def solved_margin(
    iteration: PolicyIteration, gain: Numbers, on_cycles: Callable[[Cycles], None] | None, budget: Budget
) -> Numbers | None:
    """The optimum for a reward a little above g, if that is a certificate (optimistic value iteration)."""
    bellman, arithmetic, leave = iteration.bellman, iteration.bellman.arithmetic, iteration.bellman.moves.leave
    if not gain.max() < math.inf:
        return None
    search, margin = iteration.fork(on_cycles), arithmetic.zeros(bellman.states)
    extra = abs(gain[search.policy]) / leave[search.policy]
    for _ in range(ATTEMPTS):
        padding = extra[bellman.owner] * leave
        tolerance = Tolerance(extra / 4 + arithmetic.tiny / 1000, 0 * arithmetic.unit)
        for margin, left in islice(search.estimates(gain + padding, margin.copy(), tolerance, budget), REFINEMENTS):  # noqa: B020
            # The padded reward was rounded once.
            excess = left.value + left.error + 2 * arithmetic.unit * abs(gain) - padding
            if (excess <= arithmetic.tiny * leave).all():
                return margin
            if not (abs(left.value[search.policy]) > left.error[search.policy]).any():
                break
        failed = np.flatnonzero((excess > 0) & (leave > 0))
        shortage = extra[bellman.owner[failed]] + 4 * (excess[failed] + left.error[failed]) / leave[failed]
        extra = extra + (64 * arithmetic.unit) ** 2 * abs(margin)
        np.maximum.at(extra, bellman.owner[failed], shortage)
    return None
