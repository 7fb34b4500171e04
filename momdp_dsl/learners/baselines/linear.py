"""Q-learning over a sweep of weights. A weighted sum can only prefer points on the convex hull of the front."""

import numpy as np

from momdp_dsl.envs.world import World
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.learners.baselines.ranking import LINEAR, ranking_by_settings
from momdp_dsl.learners.baselines.sweep import SweepLearner, SweepOptions
from momdp_dsl.learners.weights import spread_weights

_LEAST_RANGE = 1e-3  # as a share of the objective's largest reward


class LinearLearner(SweepLearner):
    update = "weighted-sum"

    def __init__(self, world: World, options: SweepOptions) -> None:
        self._weights = spread_weights(options.sweep_size(world.objectives), world.objectives)
        super().__init__(world, ranking_by_settings(LINEAR, self._weights.copy()), options)

    def _refit(self, estimates: Floats) -> None:
        """Weights apply to objectives measured in their ranges over the front, so that units do not matter."""
        sizes = np.abs(self.experience.reward).max(axis=0)
        ranges = np.ptp(estimates, axis=0)
        units = np.where(ranges > _LEAST_RANGE * sizes, ranges, sizes)
        self.ranking.settings[:] = self._weights / np.where(units > 0, units, 1.0)
