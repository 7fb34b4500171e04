"""Evenly spread points and weights, for learners that try many trade-offs."""

import numpy as np

from momdp_dsl.kernels.arrays import Floats

PER_OBJECTIVE = 16  # how many trade-offs to try, by default
_LEAST_WEIGHT = 1e-6  # with a weight of 0 on time, say, a policy could wait for ever


def spread(count: int, dimensions: int) -> Floats:
    """Points that cover the unit cube evenly: equal steps on the first axis, and irrational strides on the others."""
    ratio = 2.0
    for _ in range(50):  # towards the root of x^dimensions = x + 1, which is the golden ratio for two
        ratio = (1 + ratio) ** (1 / max(dimensions, 2))
    strides = np.append(1 / max(count, 1), ratio ** -np.arange(1.0, dimensions))[:dimensions]
    return (np.arange(count)[:, None] + 0.5) * strides % 1


def spread_weights(count: int, objectives: int) -> Floats:
    """Each objective alone, then weights spread over the simplex. Too few for the former are all of the latter."""
    corners = np.eye(objectives)[: objectives if count >= objectives else 0]
    cuts = np.sort(spread(count - len(corners), objectives - 1), axis=1)
    return np.vstack([corners, np.diff(cuts, axis=1, prepend=0.0, append=1.0)]).clip(_LEAST_WEIGHT)
