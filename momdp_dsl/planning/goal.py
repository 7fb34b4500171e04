"""The bound that a user asks for."""

from dataclasses import dataclass

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats
from momdp_dsl.planning.thinned import spread_of


@dataclass(frozen=True, eq=False)
class Goal:
    amounts: Floats
    relative: Bools  # per objective: the amount is a share of the objective's range on the front

    def bound(self, points: Floats, tolerance: Floats) -> Floats:
        """The largest acceptable epsilon for this front."""
        return np.maximum(self.amounts * np.where(self.relative, np.ptp(points, axis=0), 1.0), tolerance)

    def direction(self, points: Floats, tolerance: Floats) -> Floats:
        """The proportions in which to state a bound. No multiple of zero is a bound, so zeros go by the ranges."""
        return self.bound(points, tolerance) if self.amounts.any() else spread_of(points, tolerance)
