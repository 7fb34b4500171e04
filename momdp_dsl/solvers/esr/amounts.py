"""The distinct accrued rewards, numbered once for all steps.

Sums are cached by those numbers. So the usual transition costs an array look-up and no hashing, and is not stored.
"""

from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Floats, Ints, SmallInts, grown
from momdp_dsl.kernels.jit import inline, inner
from momdp_dsl.kernels.rows import MISSING, RowTable, add_row, add_rows, new_table, with_room
from momdp_dsl.policies.accruing import accrue
from momdp_dsl.policies.resolution import accrued_keys, droppable, dropped_bits, exponent_of, rounded

# The cache's size is a power of two. A discount empties it at every step, so then it is kept small.
SMALLEST_CACHE, MOST_SUMS_PER_AMOUNT, MOST_SUMS_WITH_DISCOUNT = 1 << 17, 32, 4
REWARD, ANSWER = range(2)


class Amounts(NamedTuple):
    keys: RowTable
    values: Floats
    rewards: Floats  # the model's distinct ones
    dropped: Ints  # per objective and exponent: the bits that a key leaves out
    cache: SmallInts  # per slot, a REWARD and the ANSWER; under one reward, each amount has a slot of its own
    stride: int  # each reward's slots begin this far after those of the reward before
    total: Floats  # scratch, as is the next
    key: Ints


def new_amounts(rewards: Floats, discount: float, steps: int) -> Amounts:
    """For episodes of up to so many steps. Amount 0 is zero."""
    zero, keys = np.zeros((1, rewards.shape[1])), new_table(rewards.shape[1])
    dropped = dropped_bits(rewards).clip(max=droppable(steps))
    add_rows(keys, accrued_keys(zero, dropped))
    no_cache = np.zeros((0, 2), np.int32)
    return roomier(Amounts(keys, zero, rewards, dropped, no_cache, 0, zero[0].copy(), keys.rows[0].copy()), discount)


def roomier(amounts: Amounts, discount: float) -> Amounts:
    keys, rewards = with_room(amounts.keys, len(amounts.values)), max(len(amounts.rewards), 1)
    per_amount = min(1 << (rewards - 1).bit_length(), MOST_SUMS_WITH_DISCOUNT if discount < 1 else MOST_SUMS_PER_AMOUNT)
    slots = max(per_amount * len(keys.rows), SMALLEST_CACHE)
    amounts = amounts._replace(keys=keys, values=grown(amounts.values, len(keys.rows)))
    if slots == len(amounts.cache):
        return amounts
    return amounts._replace(cache=np.full((slots, 2), MISSING, np.int32), stride=max(slots // rewards, 1))


def weight_of_step(amounts: Amounts, discount: float, step: int) -> float:
    """Call it before each step's sums."""
    if discount < 1:
        amounts.cache[:] = MISSING
    return float(discount**step)


@inline
def plus(amounts: Amounts, amount: int, reward: int, weight: float) -> int:
    """The number of `amount + weight * reward`, or MISSING if that is new and there is no room."""
    cache = amounts.cache
    slot = np.uint64((amount + amounts.stride * reward) & (len(cache) - 1))
    if cache[slot, REWARD] != reward:
        answer = _number_of_sum(amounts, amount, reward, weight)
        if answer == MISSING:
            return MISSING
        cache[slot, REWARD], cache[slot, ANSWER] = reward, answer
    return cache[slot, ANSWER]


@inner
def _number_of_sum(amounts: Amounts, amount: int, reward: int, weight: float) -> int:
    total, new = amounts.total, amounts.keys.size[0]
    for objective in range(len(total)):
        total[objective] = accrue(amounts.values[amount, objective], weight * amounts.rewards[reward, objective])
    for objective in range(len(total)):  # in one loop with the sums, this makes the unfolding a third slower
        bits = int(np.float64(total[objective]).view(np.int64))
        amounts.key[objective] = rounded(bits, amounts.dropped[objective, exponent_of(bits)])
    number = add_row(amounts.keys, amounts.key)
    if number == new:
        for objective in range(len(total)):
            amounts.values[new, objective] = total[objective]
    return number
