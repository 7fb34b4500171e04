"""Numbering states in the order in which they are found. A state is packed into as few 64-bit words as it needs."""

from typing import NamedTuple

import numpy as np

from momdp_dsl.compiler.instructions import FIRST_ENTRY
from momdp_dsl.kernels.arrays import Floats, Ints, SmallInts
from momdp_dsl.kernels.jit import inline
from momdp_dsl.kernels.rows import RowTable, add_row, new_table

_MOST_DIRECT = 2**25  # conceivable states, up to which each has its own slot; only the pages in use take memory
_WORD, _STRIDE, _SIZE = range(3)


class States(NamedTuple):
    table: RowTable  # the packed states
    direct: SmallInts  # by packed state, its number plus one; empty where the table is hashed instead
    packing: Ints  # per entry: its word, its stride and its size
    key: Ints  # scratch


def new_states(sizes: Ints) -> States:
    packing, word, stride = [], 0, 1
    for size in reversed(sizes.tolist()):
        if stride * size > 2**62:
            word, stride = word + 1, 1
        packing.append((word, stride, size))
        stride *= size
    is_direct = word == 0 and stride <= _MOST_DIRECT
    table = new_table(word + 1)
    if is_direct:
        table = table._replace(rows=np.empty((stride, 1), np.int64))
    direct = np.zeros(stride if is_direct else 0, np.int32)
    return States(table, direct, np.array(packing[::-1], np.int64), np.zeros(word + 1, np.int64))


def observations(states: States, numbers: Ints | slice) -> Ints:
    packed = states.table.rows[: states.table.size[0]][numbers]
    entries = np.empty((len(packed), len(states.packing)), np.int64)
    for entry, (word, stride, size) in enumerate(states.packing.tolist()):
        quotient = packed[:, word] // stride
        entries[:, entry] = quotient - quotient // size * size  # NumPy has a fast `//` by a scalar, and no such `%`
    return entries


@inline
def number_state(states: States, memory: Floats, lows: int) -> int:
    """The number of the state in memory; MISSING if it is new and there is no room."""
    packing, table = states.packing, states.table
    if len(states.direct):
        key = 0
        for entry in range(len(packing)):
            offset = memory[np.uint32(FIRST_ENTRY + entry)] - memory[np.uint32(lows + entry)]
            key += int(offset) * packing[entry, _STRIDE]
        slot = np.uint32(key)
        if states.direct[slot] == 0:
            table.rows[table.size[0], 0] = key
            table.size[0] += 1
            states.direct[slot] = table.size[0]
        return states.direct[slot] - 1
    for word in range(len(states.key)):
        states.key[word] = 0
    for entry in range(len(packing)):
        offset = memory[FIRST_ENTRY + entry] - memory[lows + entry]
        states.key[packing[entry, _WORD]] += int(offset) * packing[entry, _STRIDE]
    return add_row(table, states.key)


@inline
def unpack(states: States, state: int, values: Floats, memory: Floats, lows: int) -> None:
    packing = states.packing
    for entry in range(len(packing)):
        packed = np.uint64(states.table.rows[state, packing[entry, _WORD]])
        offset = packed // np.uint64(packing[entry, _STRIDE]) % np.uint64(packing[entry, _SIZE])
        values[entry] = np.int64(offset) + memory[lows + entry]
