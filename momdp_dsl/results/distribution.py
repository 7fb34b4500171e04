"""A distribution of returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from momdp_dsl.kernels.arrays import Floats


@dataclass(frozen=True, eq=False)
class Distribution:
    returns: Floats  # outcomes x objectives
    probabilities: Floats
    episodes: int | None = None  # how many it was sampled from; None where it is not a sample
    is_certain: bool = field(default=False, metadata={"json": False})  # no episode could have gone otherwise

    def __iter__(self) -> Iterator[Floats]:
        return iter((self.returns, self.probabilities))

    def in_signs(self, signs: Floats) -> "Distribution":
        """From maximised signs to the user's, ascending."""
        returns = self.returns * signs + 0.0
        order = np.lexsort(returns.T[::-1])
        return replace(self, returns=returns[order], probabilities=self.probabilities[order])

    def mean_of(self, values: Floats) -> tuple[Floats, Floats | None]:
        """The mean of one value or vector per outcome and, for a sample, its standard error.

        Episodes that all agree do not rule out a rare one that differs. So they get the error of a sample in which one
        is off by the value's own magnitude, or by 1 if that is more.
        """
        is_alike = (values == values[0]).all(axis=0)
        mean = np.where(is_alike, values[0], self.probabilities @ values)
        if self.episodes is None:
            return mean, None
        error = np.sqrt(self.probabilities @ (values - mean) ** 2 / max(self.episodes - 1, 1))
        return mean, np.where(is_alike & (not self.is_certain), np.maximum(abs(mean), 1) / self.episodes, error)
