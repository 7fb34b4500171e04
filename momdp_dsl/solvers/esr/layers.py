"""Every (state, accrued reward) that some policy can meet, step by step.

Accrued rewards are numbered once for all steps, and sums are cached by those numbers. So the usual transition costs two
array look-ups and no hashing.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats, Ints, SmallInts, gather_spans, grown, offsets, owners
from momdp_dsl.kernels.jit import inner, kernel
from momdp_dsl.kernels.rows import (
    MISSING,
    RowTable,
    add_row,
    add_rows,
    float_keys,
    key_of_bits,
    new_table,
    number_rows,
    with_room,
)
from momdp_dsl.model.model import END, Model
from momdp_dsl.policies.accruing import accrue

SMALLEST_CACHE, CACHE_ROWS_PER_AMOUNT = 1 << 17, 4  # powers of two, as the room for amounts is
# More than an amount takes, because hashing it costs a hundred times what a node does, and a refusal should be quick.
BYTES_PER_AMOUNT = 500


class Layer(NamedTuple):
    """The nodes of one step, in a block per state. An arc is one outcome of one block."""

    states: Ints
    node_start: Ints  # blocks + 1
    accrued: SmallInts  # per node: a number of `Amounts`
    arc_start: Ints  # blocks + 1; a block's arcs are its state's outcomes, in the model's order
    successor_start: Ints  # arcs + 1
    successor: SmallInts  # per arc and node of its block: a node of the next layer, or the return's number at an END


class Amounts(NamedTuple):
    """The distinct accrued rewards."""

    keys: RowTable
    values: Floats
    is_return: Bools  # some episode ends with it
    latest_node: Ints  # where it was last met, counting nodes through all layers
    cache: Ints  # rows of a question (amount, reward) and its answer
    key: Ints  # scratch


class Arcs(NamedTuple):
    by_target: Ints
    block: Ints
    target: SmallInts
    reward: Ints  # a number among the model's distinct rewards


class Found(NamedTuple):
    """Room for the first three fields of the next layer."""

    states: Ints
    node_start: Ints
    accrued: SmallInts


class TooMany(Exception):
    def __init__(self, step: int, nodes: int, amounts: int) -> None:
        self.step, self.nodes, self.amounts = step, nodes, amounts


class Unfolding:
    """Raises TooMany past `memory` bytes."""

    def __init__(self, model: Model, memory: int) -> None:
        self._model, self._memory = model, memory
        self._first_outcome = model.outcome_start[model.choice_start]
        distinct, self._reward_number = number_rows((model.reward + 0.0).view(np.int64))
        self._rewards = distinct.view(np.float64)
        zero, scratch = np.zeros((1, model.reward.shape[1])), np.zeros(model.reward.shape[1], np.int64)
        keys = new_table(len(scratch))
        add_rows(keys, float_keys(zero))
        is_return = model.start_target[:1] == END
        cache = np.full((SMALLEST_CACHE, 2), MISSING)
        self.amounts = Amounts(keys, zero, is_return, np.zeros(0, np.int64), cache, scratch)
        self.layers: list[Layer] = []
        self._nodes = self._bytes = 0
        self._make_room()

    def __iter__(self) -> Iterator[int]:
        """Builds `layers`, and yields the nodes so far after each."""
        model = self._model
        states = model.start_target[model.start_target != END].astype(np.int64)
        node_start, accrued = np.arange(len(states) + 1), np.zeros(len(states), np.int32)
        while len(states):
            first = self._first_outcome[states]
            arc_start, outcomes = gather_spans(first, self._first_outcome[states + 1] - first)
            block = owners(arc_start)
            successor_start = offsets(np.diff(node_start)[block])
            self._nodes += len(accrued)
            self._bytes += 8 * len(accrued) + 4 * int(successor_start[-1]) + 8 * len(outcomes)
            self._check_memory(4 * int(successor_start[-1]))
            layer = Layer(
                states, node_start, accrued, arc_start, successor_start, np.empty(successor_start[-1], np.int32)
            )
            states, node_start, accrued = self._advance(layer, outcomes, block)
            self.layers.append(layer)
            yield self._nodes

    def _advance(self, layer: Layer, outcomes: Ints, block: Ints) -> tuple[Ints, Ints, SmallInts]:
        discount = self._model.program.discount
        if discount < 1:
            self.amounts.cache[:, 0] = MISSING
        target = self._model.target[outcomes]
        arcs = Arcs(target.argsort(kind="stable"), block, target, self._reward_number[outcomes])
        weight = discount ** len(self.layers)
        found = Found(
            np.empty(len(outcomes), np.int64), np.empty(len(outcomes) + 1, np.int64), np.empty_like(layer.successor)
        )
        while (blocks := _follow_arcs(layer, arcs, self._rewards, weight, self.amounts, self._nodes, found)) == MISSING:
            self._make_room()
        node_start = found.node_start[: blocks + 1]
        return found.states[:blocks], node_start, found.accrued[: node_start[-1]].copy()

    def _make_room(self) -> None:
        amounts = self.amounts
        self._check_memory(self._amount_bytes)
        keys = with_room(amounts.keys, len(amounts.values))
        size = len(keys.rows)
        values, is_return = grown(amounts.values, size), grown(amounts.is_return, size)
        rows = CACHE_ROWS_PER_AMOUNT * size
        cache = amounts.cache if rows <= len(amounts.cache) else np.full((rows, 2), MISSING)
        self.amounts = Amounts(keys, values, is_return, np.full(size, -1), cache, amounts.key)

    @property
    def _amount_bytes(self) -> int:
        return 2 * self.amounts.values.nbytes + BYTES_PER_AMOUNT * len(self.amounts.values)

    def _check_memory(self, extra: int) -> None:
        if self._bytes + self._amount_bytes + extra > self._memory:
            raise TooMany(len(self.layers), self._nodes, int(self.amounts.keys.size[0]))


@kernel
def _follow_arcs(
    layer: Layer, arcs: Arcs, rewards: Floats, weight: float, amounts: Amounts, nodes_before: int, found: Found
) -> int:
    """Fill in the successors and find the next layer's blocks. Returns their count, or MISSING if out of room."""
    cache, latest_node = amounts.cache, amounts.latest_node
    blocks = nodes = found.node_start[0] = 0
    for arc in arcs.by_target:
        target, reward = arcs.target[arc], arcs.reward[arc]
        if target != END and (blocks == 0 or found.states[blocks - 1] != target):
            found.states[blocks] = target
            blocks += 1
        block_begins = nodes_before + found.node_start[max(blocks - 1, 0)]
        sources = layer.accrued[layer.node_start[arcs.block[arc]] : layer.node_start[arcs.block[arc] + 1]]
        successors = layer.successor[layer.successor_start[arc] :]
        for place in range(len(sources)):
            question = (reward << 32) + sources[place]
            slot = np.uint64((sources[place] + 40503 * reward) & (len(cache) - 1))
            if cache[slot, 0] != question:
                answer = _number_of_sum(amounts, sources[place], rewards[reward], weight)
                if answer == MISSING:
                    return MISSING
                cache[slot, 0], cache[slot, 1] = question, answer
            amount = np.uint64(cache[slot, 1])
            if target == END:
                amounts.is_return[amount], successors[place] = True, amount
                continue
            if latest_node[amount] < block_begins:
                latest_node[amount], found.accrued[np.uint64(nodes)] = nodes_before + nodes, amount
                nodes += 1
            successors[place] = latest_node[amount] - nodes_before
        found.node_start[blocks] = nodes
    return blocks


@inner
def _number_of_sum(amounts: Amounts, amount: int, reward: Floats, weight: float) -> int:
    new = amounts.keys.size[0]
    if new == len(amounts.keys.rows):
        return MISSING
    for objective in range(len(reward)):
        total = accrue(amounts.values[amount, objective], weight * reward[objective])
        amounts.values[new, objective] = total
        amounts.key[objective] = key_of_bits(int(np.float64(total).view(np.int64)))
    return add_row(amounts.keys, amounts.key)
