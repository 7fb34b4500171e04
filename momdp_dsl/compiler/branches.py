"""The queue of branches that wait at a draw while one step is enumerated.

A branch that reaches a draw is parked with the cells that still matter. If an equal one is waiting, the two merge and
their probabilities add, so sixty coins that are summed make thousands of branches and not 2 ** 60. Branches leave in
the order in which they came, which lets those with equally many draws behind them meet.

A record is its HEAD (the draw, the probability, the ticket of the next older record of its bucket), then the cells.
A ticket is a record's offset plus the length of all earlier steps' queues, so buckets never need clearing.
"""

from typing import NamedTuple

import numpy as np

from momdp_dsl.compiler.instructions import FIRST_ENTRY
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import inline, inner

DRAW, PROBABILITY, _OLDER, HEAD = range(4)


class Queue(NamedTuple):
    records: Floats
    buckets: Ints  # the newest ticket in each
    kept_start: Ints
    kept: Ints


def new_queue(size: int, kept_start: Ints, kept: Ints) -> Queue:
    return Queue(np.empty(size), np.zeros(1 << (size // 8).bit_length(), np.int64), kept_start, kept)


@inline
def record_size(queue: Queue, draw: int, width: int) -> int:
    """`width` counts the cells that every branch keeps: the state and the rewards."""
    return HEAD + width + queue.kept_start[np.uint32(draw + 1)] - queue.kept_start[np.uint32(draw)]


@inline
def save(queue: Queue, record: int, memory: Floats, draw: int, probability: float, width: int) -> None:
    queue.records[np.uint32(record + DRAW)] = draw
    queue.records[np.uint32(record + PROBABILITY)] = probability
    first = queue.kept_start[np.uint32(draw)] - width
    for place in range(record_size(queue, draw, width) - HEAD):
        cell = FIRST_ENTRY + place if place < width else queue.kept[np.uint32(first + place)]
        queue.records[np.uint32(record + HEAD + place)] = memory[np.uint32(cell)]


@inline
def restore(queue: Queue, record: int, memory: Floats, draw: int, width: int) -> None:
    first = queue.kept_start[np.uint32(draw)] - width
    for place in range(record_size(queue, draw, width) - HEAD):
        cell = FIRST_ENTRY + place if place < width else queue.kept[np.uint32(first + place)]
        memory[np.uint32(cell)] = queue.records[np.uint32(record + HEAD + place)]


@inner
def merge(records: Floats, buckets: Ints, record: int, size: int, waiting: int, first_ticket: int) -> bool:
    """Add a newly saved record to an equal one, at offset `waiting` or later. If there is none, file it."""
    mixed = np.uint64(records[record + DRAW])
    for place in range(HEAD, size):
        mixed = (mixed ^ np.float64(records[record + place] + 0.0).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    bucket = np.int64((mixed * np.uint64(0xD6E8FEB86659FD93)) >> np.uint64(32)) & (len(buckets) - 1)
    other = buckets[bucket] - first_ticket
    while other >= waiting:
        place = HEAD if records[other + DRAW] == records[record + DRAW] else size + 1
        while place < size and records[other + place] == records[record + place]:
            place += 1
        if place == size:
            records[other + PROBABILITY] += records[record + PROBABILITY]
            return True
        other = int(records[other + _OLDER]) - first_ticket
    records[record + _OLDER] = buckets[bucket]
    buckets[bucket] = first_ticket + record
    return False
