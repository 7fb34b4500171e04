"""Every (state, accrued reward) that some policy can meet, step by step."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats, Ints, SmallInts, gather_spans, grown, owners, rows_of
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.kernels.rows import MISSING, number_rows
from momdp_dsl.model.model import END, Model
from momdp_dsl.policies.resolution import MOST_DROPPED, droppable
from momdp_dsl.solvers.esr.amounts import Amounts, new_amounts, plus, roomier, weight_of_step

# An amount is charged more than its size, so that a refusal comes quickly: it takes a hundred times as long as a node.
BYTES_PER_AMOUNT = 500
# A node keeps its amount and its best choice. One that the best policy meets also becomes an entry of that policy.
BYTES_PER_NODE = 16


class Dynamics(NamedTuple):
    choice_start: Ints
    choice: SmallInts  # per outcome, as are the rest
    target: SmallInts
    probability: Floats
    reward: Ints  # a row of `Amounts.rewards`


class Nodes(NamedTuple):
    """Those of one step, in a block per state. States ascend."""

    states: Ints
    start: Ints  # blocks + 1
    accrued: SmallInts  # per node: a number of `Amounts`


class Arcs(NamedTuple):
    """Each outcome of each block, by ascending target."""

    block: SmallInts
    outcome: SmallInts


class Step(NamedTuple):
    nodes: Nodes
    arcs: Arcs
    weight: float  # of this step's rewards: discount ** step
    later: Nodes


class TooMany(Exception):
    def __init__(self, step: int, nodes: int, amounts: int) -> None:
        self.step, self.nodes, self.amounts = step, nodes, amounts


class Unfolding:
    """Raises TooMany past `memory` bytes. When it is done, `layers` ends in one without nodes, which has no arcs."""

    def __init__(self, model: Model, memory: int) -> None:
        self._memory, self._discount = memory, model.program.discount
        self._first_outcome = model.outcome_start[model.choice_start]
        distinct, reward = number_rows((model.reward_rows + 0.0).view(np.int64))
        reward = reward.take(rows_of(np.arange(len(model.target)), model.outcome_start, model.reward_start))
        choice = owners(model.outcome_start).astype(np.int32)
        self.dynamics = Dynamics(model.choice_start, choice, model.target, model.probability, reward)
        self.amounts = new_amounts(distinct.view(np.float64), self._discount, _most_steps(model))
        self.is_return = grown(model.start_target[:1] == END, len(self.amounts.values))  # per amount
        self._latest_node = np.full(len(self.is_return), -1)  # per amount, counting nodes through all layers
        states = model.start_target[model.start_target != END].astype(np.int64)
        self.layers = deque([Nodes(states, np.arange(len(states) + 1), np.zeros(len(states), np.int32))])
        self.arcs: list[Arcs] = []
        self._nodes = self._bytes = 0
        self._found = np.zeros(0, np.int32)

    def __iter__(self) -> Iterator[int]:
        """Builds `layers` and `arcs`, and yields the nodes so far after each step."""
        while len((nodes := self.layers[-1]).states):
            first = self._first_outcome[nodes.states]
            arc_start, outcomes = gather_spans(first, self._first_outcome[nodes.states + 1] - first)
            transitions = int(np.diff(nodes.start) @ np.diff(arc_start))
            self._nodes += len(nodes.accrued)
            self._bytes += BYTES_PER_NODE * len(nodes.accrued) + 8 * len(outcomes) + 16 * len(first)
            self._check_memory(8 * transitions)
            order = self.dynamics.target[outcomes].argsort(kind="stable")
            arcs = Arcs(owners(arc_start)[order].astype(np.int32), outcomes[order].astype(np.int32))
            self.layers.append(self._advance(nodes, arcs, transitions))
            self.arcs.append(arcs)
            yield self._nodes

    def weight(self, step: int) -> float:
        return weight_of_step(self.amounts, self._discount, step)

    def _advance(self, nodes: Nodes, arcs: Arcs, transitions: int) -> Nodes:
        self._found, weight = grown(self._found, transitions), self.weight(len(self.arcs))
        found = Nodes(np.empty(len(arcs.block), np.int64), np.empty(len(arcs.block) + 1, np.int64), self._found)
        step = Step(nodes, arcs, weight, found)
        while True:
            blocks = _follow_arcs(self.dynamics, self.amounts, step, self.is_return, self._latest_node, self._nodes)
            if blocks != MISSING:
                start = found.start[: blocks + 1].copy()
                return Nodes(found.states[:blocks].copy(), start, found.accrued[: start[-1]].copy())
            self._check_memory(self._amount_bytes)
            self.amounts = roomier(self.amounts, self._discount)
            self.is_return = grown(self.is_return, len(self.amounts.values))
            self._latest_node = np.full(len(self.is_return), -1)

    @property
    def _amount_bytes(self) -> int:
        return 2 * self.amounts.values.nbytes + BYTES_PER_AMOUNT * len(self.amounts.values)

    def _check_memory(self, extra: int) -> None:
        if self._bytes + self._amount_bytes + extra > self._memory:
            raise TooMany(len(self.arcs), self._nodes, int(self.amounts.keys.size[0]))


def _most_steps(model: Model) -> int:
    """A bound on an episode's length in a model without cycles, as tight as matters for merging sums."""
    bound = model.program.horizon or len(model.observations)
    if model.program.horizon is not None or droppable(bound) == MOST_DROPPED:
        return bound
    first, states, steps = model.outcome_start[model.choice_start], model.start_target, 0
    while len(states := states[states != END]):
        if droppable(steps := steps + 1) < MOST_DROPPED:
            return bound
        states = np.unique(model.target[gather_spans(first[states], first[states + 1] - first[states])[1]])
    return steps


@kernel
def _follow_arcs(
    model: Dynamics, amounts: Amounts, step: Step, is_return: Bools, latest_node: Ints, nodes_before: int
) -> int:
    """Fill in `step.later`. Returns the number of its blocks, or MISSING if amounts need more room."""
    nodes, arcs, weight, found = step
    blocks = count = found.start[0] = 0
    for arc in range(len(arcs.block)):
        block, target, reward = arcs.block[arc], model.target[arcs.outcome[arc]], model.reward[arcs.outcome[arc]]
        if target != END and (blocks == 0 or found.states[blocks - 1] != target):
            found.states[blocks] = target
            blocks += 1
        block_begins = nodes_before + found.start[max(blocks - 1, 0)]
        for source in nodes.accrued[nodes.start[block] : nodes.start[block + 1]]:
            number = plus(amounts, source, reward, weight)
            if number == MISSING:
                return MISSING
            amount = np.uint32(number)
            if target == END:
                is_return[amount] = True
            elif latest_node[amount] < block_begins:
                latest_node[amount], found.accrued[np.uint64(count)] = nodes_before + count, amount
                count += 1
        found.start[blocks] = count
    return blocks
