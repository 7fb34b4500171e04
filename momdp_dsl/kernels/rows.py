"""A hash table that numbers rows of integers in the order in which it first sees them."""

from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Floats, Ints, SmallInts, grown
from momdp_dsl.kernels.jit import inline, inner, kernel

MISSING = -1
_DROPPED_BITS = 10


class RowTable(NamedTuple):
    rows: Ints  # capacity x width; the first size[0] are in use
    slots: SmallInts  # open addressing: a row's number plus one, or 0 where free
    size: Ints


def new_table(width: int, capacity: int = 256) -> RowTable:
    slots = np.zeros(1 << (2 * max(capacity, 1) - 1).bit_length(), np.int32)
    return RowTable(np.zeros((max(capacity, 1), width), np.int64), slots, np.zeros(1, np.int64))


def with_room(table: RowTable, extra: int) -> RowTable:
    """The same table, or a larger one with the same numbering, that can take `extra` more rows."""
    size = int(table.size[0])
    if size + extra <= len(table.rows):
        return table
    larger = new_table(table.rows.shape[1], len(grown(table.rows[:, :0], size + extra)))
    _number_all(larger, table.rows[:size], True, np.empty(size, np.int64))
    return larger


def number_rows(rows: Ints) -> tuple[Ints, Ints]:
    """The distinct rows in order of appearance, and each row's place among them."""
    table = new_table(rows.shape[1], len(rows))
    numbers = add_rows(table, rows)
    return table.rows[: table.size[0]], numbers


def add_rows(table: RowTable, rows: Ints) -> Ints:
    """Each row's number, adding those that are new. The table must have room for them."""
    numbers = np.empty(len(rows), np.int64)
    _number_all(table, np.require(rows, np.int64, ["C", "W"]), True, numbers)
    return numbers


def find_rows(table: RowTable, rows: Ints) -> Ints:
    """Each row's number, or MISSING."""
    numbers = np.empty(len(rows), np.int64)
    _number_all(table, np.require(rows, np.int64, ["C", "W"]), False, numbers)
    return numbers


def float_keys(rows: Floats) -> Ints:
    """Integers that are equal for most numbers which differ by rounding, and never for those a share of 3e-13 apart."""
    return ((rows + 0.0).view(np.int64) + (1 << (_DROPPED_BITS - 1))) >> _DROPPED_BITS


@inline
def _slot(table: RowTable, row: Ints) -> int:
    """The slot that holds `row`, or the free one where it belongs."""
    width = table.rows.shape[1]
    mixed = np.uint64(0)
    for column in range(width):
        mixed = (mixed ^ np.uint64(row[column])) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    mask = len(table.slots) - 1
    slot = int(np.int64((mixed * np.uint64(0xD6E8FEB86659FD93)) >> np.uint64(32))) & mask
    while table.slots[slot] != 0:
        number = table.slots[slot] - 1
        column = 0
        while column < width and table.rows[number, column] == row[column]:
            column += 1
        if column == width:
            break
        slot = (slot + 1) & mask
    return slot


@inner
def find_row(table: RowTable, row: Ints) -> int:
    return table.slots[_slot(table, row)] - 1


@inner
def add_row(table: RowTable, row: Ints) -> int:
    """The row's number, adding it if it is new; MISSING if it is new and the table is full."""
    slot = _slot(table, row)
    if table.slots[slot] == 0:
        number = table.size[0]
        if number == len(table.rows):
            return MISSING
        for column in range(table.rows.shape[1]):
            table.rows[number, column] = row[column]
        table.size[0] = number + 1
        table.slots[slot] = number + 1
    return table.slots[slot] - 1


@kernel
def _number_all(table: RowTable, rows: Ints, add: bool, numbers: Ints) -> None:
    for index in range(len(rows)):
        numbers[index] = add_row(table, rows[index]) if add else find_row(table, rows[index])
