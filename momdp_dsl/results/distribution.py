"""A distribution of returns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from momdp_dsl.kernels.arrays import Floats


@dataclass(frozen=True, eq=False)
class Distribution:
    returns: Floats  # outcomes x objectives
    probabilities: Floats
    episodes: int | None = None  # how many it was sampled from; None where it is not a sample

    def __iter__(self) -> Iterator[Floats]:
        return iter((self.returns, self.probabilities))

    def in_signs(self, signs: Floats) -> "Distribution":
        """From maximised signs to the user's, ascending."""
        returns = self.returns * signs + 0.0
        order = np.lexsort(returns.T[::-1])
        return Distribution(returns[order], self.probabilities[order], self.episodes)

    def mean_of(self, values: Floats) -> tuple[Floats, Floats | None]:
        """The mean of one value or vector per outcome and, for a sample, its standard error."""
        mean = self.probabilities @ values
        if self.episodes is None:
            return mean, None
        return mean, np.sqrt(self.probabilities @ (values - mean) ** 2 / max(self.episodes - 1, 1))
