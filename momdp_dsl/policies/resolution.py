"""Which accrued rewards count as one.

Sums that differ by the order of their terms must merge, or their number explodes. So a sum's key leaves out its last
bits: up to ten, and fewer where that would hide a reward or add up over the steps.
"""

from typing import TypeVar

import numpy as np

from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import inline

MOST_DROPPED = 10
_FRACTION_BITS, _EXPONENTS = 52, 2048
# An episode's merges move its sum by at most this many of its last bit, which is under 1e-9 of its size.
_MOST_DRIFT = 4_000_000
# A difference in a sum's last two bits is rounding. One above the last sixteen is safe from a key's ten.
_ROUNDING_BITS, _SAFE_BITS = 2, 16

Bits = TypeVar("Bits", int, Ints)


def droppable(steps: int) -> int:
    """How many bits each step of so long an episode may drop."""
    return min(max((_MOST_DRIFT // max(steps, 1) - 1).bit_length() - 1, 0), MOST_DROPPED)


def dropped_bits(rewards: Floats) -> Ints:
    """Per objective and exponent of a sum: none where a reward, or the gap between two, shows in its last bits."""
    dropped = np.full((rewards.shape[1], _EXPONENTS), MOST_DROPPED)
    for objective, column in enumerate(rewards.T):
        distinct = np.unique(np.append(column[np.diff(column, prepend=0.0) != 0], 0.0))
        gaps = np.diff(distinct)
        gaps = gaps[gaps > 2.0 ** (_ROUNDING_BITS + 2 - _FRACTION_BITS) * np.abs(distinct[1:])]
        for exponent in np.unique(exponent_of(np.append(gaps, distinct[distinct != 0]).view(np.int64))).tolist():
            as_last_bit = exponent + _FRACTION_BITS
            dropped[objective, as_last_bit - _SAFE_BITS : as_last_bit - _ROUNDING_BITS + 1] = 0
    return dropped


def accrued_keys(accrued: Floats, dropped: Ints) -> Ints:
    bits = (accrued + 0.0).view(np.int64)
    return rounded(bits, dropped[np.arange(len(dropped)), exponent_of(bits)])


@inline
def exponent_of(bits: Bits) -> Bits:
    return (bits >> _FRACTION_BITS) & (_EXPONENTS - 1)


@inline
def rounded(bits: Bits, dropped: Bits) -> Bits:
    return (bits + ((1 << dropped) >> 1)) >> dropped << dropped
