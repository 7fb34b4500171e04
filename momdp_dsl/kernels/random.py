"""Random numbers for kernels, from explicit state: SplitMix64 (Steele, Lea and Flood 2014)."""

import numpy as np
from numpy.typing import NDArray

from momdp_dsl.kernels.jit import inline

RandomState = NDArray[np.uint64]


def new_random(seed: int | None, stream: int = 0) -> RandomState:
    """A generator's state. Different streams of one seed are independent."""
    return np.random.SeedSequence(seed, spawn_key=(stream,)).generate_state(1, np.uint64).astype(np.uint64)


@inline
def uniform(state: RandomState) -> float:
    """A number in [0, 1)."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@inline
def below(state: RandomState, count: int) -> int:
    """A whole number in [0, count)."""
    return int(uniform(state) * count)
