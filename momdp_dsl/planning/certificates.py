"""Proofs of how far the optimum can lie above an estimate v.

Let g be at least each choice's advantage at v. A margin z is a certificate if, with g as the reward, no choice has a
positive advantage at z. Every policy's value is then at most v + z, since it is v + z plus the expected sum of those
advantages. With one choice per state and g the absolute advantage, z bounds the error of v on both sides.
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from momdp_dsl.kernels.jit import kernel
from momdp_dsl.planning.arithmetic import Number, Numbers
from momdp_dsl.planning.bellman import Bellman, Moves, Tolerance
from momdp_dsl.planning.budget import Budget
from momdp_dsl.planning.components import Components
from momdp_dsl.planning.policy_iteration import Cycles, Estimate, PolicyIteration

ATTEMPTS, REFINEMENTS = 3, 3
# A closed form is raised by one part in this many, for its own rounding.
_PARTS = 2**20
# The search for a margin is given up once that passes one part in this many of the largest value.
_USELESS = 30


def closed_forms(bellman: Bellman, reward: Numbers, values: Numbers, gain: Numbers) -> Iterator[Numbers]:
    """Margins that take no linear system, as far as they exist. `gain` is g."""
    if not gain.max() < math.inf:
        return
    if bellman.is_acyclic:
        yield from margin_by_components(bellman, gain)
        return

    arithmetic, moves, inner = bellman.arithmetic, bellman.moves, gain.copy()
    inner[moves.choice_start[bellman.sources]] = -arithmetic.of(math.inf)
    # A constant is worn down by each choice's chance of stopping (MacQueen 1966). A multiple of v is by its reward.
    for sign in (0, 1 if values[bellman.sources].sum() > 0 else -1):
        multiple = arithmetic.run(_least_multiple)(inner, sign * (reward - gain) if sign else moves.stop)
        # Beyond 1, g would no longer bound from the right side.
        if multiple >= 0 and (sign >= 0 or multiple <= 1):
            margin = sign * multiple * values if sign else np.full(bellman.states, multiple)
            bellman.fill_sources(np.maximum(gain, 0), margin)
            yield margin


def margin_by_components(bellman: Bellman, gain: Numbers) -> Iterator[Numbers]:
    """One that is constant in each component, if every choice that gains may leave its own."""
    levels = bellman.arithmetic.zeros(len(bellman.components.start) - 1)
    if bellman.arithmetic.run(_level_components)(bellman.moves, bellman.components, gain, levels):
        yield (levels + levels / _PARTS)[bellman.components.of_node]


def solved_margin(
    iteration: PolicyIteration,
    reward: Numbers,
    estimate: Estimate,
    gain: Numbers,
    budget: Budget,
    on_cycles: Callable[[Cycles], None] | None = None,
) -> Numbers | None:
    """The optimum for a reward a little above g, if that is a certificate (optimistic value iteration)."""
    bellman, arithmetic, leave = iteration.bellman, iteration.bellman.arithmetic, iteration.bellman.moves.leave
    if not gain.max() < math.inf:
        return None
    search, margin = iteration.fork(on_cycles), arithmetic.zeros(bellman.states)
    search.limit = (abs(estimate.values).max() + abs(reward[search.policy]).max()) / _USELESS
    extra = np.maximum(abs(gain[search.policy]) / leave[search.policy], estimate.resolution - 2 * arithmetic.tiny)
    for _ in range(ATTEMPTS):
        padding = extra[bellman.owner] * leave
        tolerance = Tolerance(extra / 4 + arithmetic.tiny / 1000, 0 * arithmetic.unit)
        for found in islice(search.estimates(gain + padding, margin.copy(), tolerance, budget), REFINEMENTS):
            margin, (left, error) = found.values, found.advantages
            error = error + 2 * arithmetic.unit * abs(gain)  # the padded reward was rounded
            excess = left + error - padding
            if (excess <= arithmetic.tiny * leave).all():
                return margin
            if not abs(margin).max() <= search.limit:
                return None
            if (left <= padding / 2).all():
                break  # only rounding is in the way, which no refinement removes
        failed = np.flatnonzero((excess > 0) & (leave > 0))
        shortage = extra[bellman.owner[failed]] + 4 * (excess[failed] + error[failed]) / leave[failed]
        extra = extra + (64 * arithmetic.unit) ** 2 * abs(margin)
        np.maximum.at(extra, bellman.owner[failed], shortage)
    return None


@kernel
def _least_multiple(gain: Numbers, wear: Numbers) -> Number:
    """About the least m that is not negative and has gain <= m * wear for every choice; -1 if there is none."""
    multiple = 0 * wear[-1]
    for choice in range(len(gain)):
        if gain[choice] > 0:
            if not wear[choice] > 0:
                return multiple * 0 - 1
            multiple = max(multiple, gain[choice] / wear[choice])
    multiple += multiple / _PARTS
    for choice in range(len(gain)):
        if gain[choice] > multiple * wear[choice]:
            return multiple * 0 - 1
    return multiple


@kernel
def _level_components(moves: Moves, components: Components, gain: Numbers, levels: Numbers) -> bool:
    for state in components.members:
        own = components.of_node[state]
        for choice in range(moves.choice_start[state], moves.choice_start[state + 1]):
            # Only half of a loss counts. The other half covers the rounding where it cancels a sum.
            total, leave = max(gain[choice], gain[choice] / 2), moves.stop[choice]
            for edge in range(moves.first[choice], moves.last[choice]):
                other = components.of_node[moves.target[edge]]
                if other != own:
                    total, leave = total + moves.weight[edge] * levels[other], leave + moves.weight[edge]
            if leave > 0:
                levels[own] = max(levels[own], total / leave)
            elif total > 0:
                return False
    return True
