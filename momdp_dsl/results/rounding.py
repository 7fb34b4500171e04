"""How far reported values can be trusted."""

import numpy as np

from momdp_dsl.kernels.arrays import Floats

PRECISION = 1e-9  # a reported value is within this share of its size from the true one


def rounding_of(sizes: Floats) -> Floats:
    """Entry by entry, how far two reports of one value may differ. Without cancellation, a value is its own size."""
    return 2 * PRECISION * np.abs(sizes)
