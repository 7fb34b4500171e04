"""Targets, as the network is trained on them."""

from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Ints, gather_runs, offsets
from momdp_dsl.learners.features import Singles


class Batch(NamedTuple):
    """Some situations, each with targets for some of its actions. Scores and worths are standardised."""

    features: Singles
    scores: Singles  # situations x atoms
    starts: Ints  # of each situation's targets
    actions: Ints
    distributions: Singles  # targets x atoms
    worths: Singles

    def part(self, situations: Ints) -> "Batch":
        starts, targets = gather_runs(self.starts, situations)
        per_target = self.actions[targets], self.distributions[targets], self.worths[targets]
        return Batch(self.features[situations], self.scores[situations], starts, *per_target)


def joined(batches: list[Batch]) -> Batch:
    sized = (batch._replace(starts=np.diff(batch.starts)) for batch in batches)
    whole = Batch(*map(np.concatenate, zip(*sized, strict=True)))
    return whole._replace(starts=offsets(whole.starts))
