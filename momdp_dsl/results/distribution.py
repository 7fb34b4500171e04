"""A distribution of returns."""

from typing import NamedTuple

from momdp_dsl.kernels.arrays import Floats


class Distribution(NamedTuple):
    returns: Floats  # outcomes x objectives
    probabilities: Floats
