"""Sorting by small whole keys, in linear time."""

import numpy as np

from momdp_dsl.kernels.arrays import Ints
from momdp_dsl.kernels.jit import kernel


def grouped(items: Ints, key_of: Ints, keys: int) -> tuple[Ints, Ints]:
    """Where each key's run starts, and the items in order of `key_of[item]`. Equal keys keep their order."""
    start, ordered = np.zeros(keys + 2, np.int64), np.empty(len(items), np.int64)
    _count_and_place(items, key_of, start, ordered)
    return start[:-1], ordered


@kernel
def _count_and_place(items: Ints, key_of: Ints, start: Ints, ordered: Ints) -> None:
    for item in items:
        start[key_of[item] + 2] += 1
    for key in range(2, len(start)):
        start[key] += start[key - 1]
    for item in items:
        ordered[start[key_of[item] + 1]] = item
        start[key_of[item] + 1] += 1
