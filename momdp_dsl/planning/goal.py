"""How near is near enough: the share that counts as exact, and the bound that a user asks for.

`sizes` are those of the points: the expected sums of absolute rewards.
"""

from dataclasses import dataclass

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats

# A reported value is within this share of its size from the true one. A result is exact if no policy beats it by more.
EXACT_SHARE = 1e-9


@dataclass(frozen=True, eq=False)
class Goal:
    amounts: Floats
    relative: Bools  # per objective: the amount is a share of the objective's range on the front

    def bound(self, points: Floats, sizes: Floats) -> Floats:
        """The largest acceptable epsilon for this front. It is positive, so that it can serve as a unit."""
        least = EXACT_SHARE * _magnitude(sizes)
        shares = np.maximum(self.amounts * np.ptp(points, axis=0), least)
        return np.where(self.relative | (self.amounts == 0), shares, self.amounts)

    def direction(self, points: Floats, sizes: Floats) -> Floats:
        """The proportions in which to state a bound. No multiple of zero is a bound, so zeros go by the ranges."""
        return self.bound(points, sizes) if self.amounts.any() else spread_of(points, sizes)


def spread_of(points: Floats, sizes: Floats) -> Floats:
    """Each objective's range on a front, as a unit. One that is flat there may still vary in other states, and gets a
    unit from the size of its numbers.
    """
    spread, magnitude = np.ptp(points, axis=0), _magnitude(sizes)
    return np.where(spread > EXACT_SHARE * magnitude, spread, 0.1 * magnitude)


def _magnitude(sizes: Floats) -> Floats:
    largest = sizes.max(axis=0)
    return np.where(largest > 1e-280, largest, 1.0)


def rounding_of(sizes: Floats) -> Floats:
    """Entry by entry, how far two reports of one value may differ. Without cancellation, a value is its own size."""
    return 2 * EXACT_SHARE * np.abs(sizes)
