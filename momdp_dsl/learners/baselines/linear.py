"""Q-learning over a sweep of weights. A weighted sum can only prefer points on the convex hull of the front."""

import numpy as np

from momdp_dsl.envs.world import World
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.learners.baselines.ranking import LINEAR, ranking_by_settings
from momdp_dsl.learners.baselines.sweep import SweepLearner, SweepOptions, spread

_LEAST_WEIGHT = 1e-6  # with a weight of 0 on time, say, a policy could wait for ever
_LEAST_RANGE = 1e-3  # as a share of the objective's largest reward


class LinearLearner(SweepLearner):
    update = "weighted-sum"

    def __init__(self, world: World, options: SweepOptions) -> None:
        self._weights = _weights(options.sweep_size(world.objectives), world.objectives)
        super().__init__(world, ranking_by_settings(LINEAR, self._weights.copy()), options)

    def _refit(self, estimates: Floats) -> None:
        """Weights apply to objectives measured in their ranges over the front, so that units do not matter."""
        sizes = np.abs(self.experience.reward).max(axis=0)
        ranges = np.ptp(estimates, axis=0)
        units = np.where(ranges > _LEAST_RANGE * sizes, ranges, sizes)
        self.ranking.settings[:] = self._weights / np.where(units > 0, units, 1.0)


def _weights(count: int, objectives: int) -> Floats:
    """Each objective alone, then weights spread over the simplex. Too few for the former are all of the latter."""
    corners = np.eye(objectives)[: objectives if count >= objectives else 0]
    cuts = np.sort(spread(count - len(corners), objectives - 1), axis=1)
    return np.vstack([corners, np.diff(cuts, axis=1, prepend=0.0, append=1.0)]).clip(_LEAST_WEIGHT)
