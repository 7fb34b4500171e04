"""How far reported values can be trusted."""

import numpy as np

from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.planning.goal import EXACT_SHARE


def rounding_of(sizes: Floats) -> Floats:
    """Entry by entry, how far two reports of one value may differ. Without cancellation, a value is its own size."""
    return 2 * EXACT_SHARE * np.abs(sizes)
