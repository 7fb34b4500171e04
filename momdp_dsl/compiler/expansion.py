"""The kernel that enumerates steps: for each state in turn, its offered actions and all their outcomes."""

import math
from typing import NamedTuple

import numpy as np

from momdp_dsl.compiler import instructions as ins
from momdp_dsl.compiler.branches import DRAW, PROBABILITY, Queue, merge, record_size, restore, save
from momdp_dsl.compiler.distributions import LEAST_ENUMERATED, next_weight, outcomes
from momdp_dsl.compiler.machine import FAILURE, begin, execute, failed, first_low, first_offered, first_reward
from momdp_dsl.compiler.states import States, number_state, unpack
from momdp_dsl.kernels.arrays import Floats, Indices, Ints, SmallInts, rows_of
from momdp_dsl.kernels.jit import inline, kernel
from momdp_dsl.kernels.rows import MISSING

END = -1
BEFORE_START = -1  # the state whose one choice is the start

# Why the kernel returned.
DONE, PAUSED, FAILED, TOO_MANY_BRANCHES, QUEUE_FULL, STATES_FULL, CHOICES_FULL, OUTCOMES_FULL, REWARDS_FULL = range(9)
# The kernel's counters move on only when a choice is complete, so it can be called again once there is more room.
NEXT_STATE, NEXT_OFFER, CHOICES, OUTCOMES, REWARDS, TRANSITIONS, NEXT_TICKET, MOST_BRANCHES, COUNTERS = range(9)

_WORK_PER_SLICE = 20_000_000
_WORK_PER_BRANCH = 20


class Graph(NamedTuple):
    """The arrays of a Model. While they are being filled, they have room to spare."""

    choice_start: Ints
    action: SmallInts
    outcome_start: Ints
    target: SmallInts
    probability: Floats
    reward_start: Ints
    reward_rows: Floats

    def rewards_of(self, outcomes: Indices) -> Floats:
        return self.reward_rows.take(rows_of(outcomes, self.outcome_start, self.reward_start), axis=0)


@kernel
def expand(
    code: ins.Code, memory: Floats, values: Floats, queue: Queue, states: States, graph: Graph, counters: Ints
) -> int:
    """Go on for a while from NEXT_STATE. After the start, it pauses with the start's outcomes as choice 0."""
    lows, offered = first_low(memory), first_offered(memory)
    work = 0.0
    while counters[NEXT_STATE] < states.table.size[0]:
        state, count = counters[NEXT_STATE], 1
        if state != BEFORE_START:
            unpack(states, state, values, memory, lows)
            _load(memory, values)
            stop = execute(code, memory, begin(code, memory, ins.GUARDS))
            if stop == FAILURE:
                return FAILED
            count = int(memory[ins.OFFERED_COUNT])
            work += memory[ins.WORK_LIMIT] - memory[ins.WORK_LEFT] + stop - code[ins.GUARDS, ins.OUT]
        for place in range(counters[NEXT_OFFER], count):
            choice, first, row = counters[CHOICES], counters[OUTCOMES], counters[REWARDS]
            if state + 1 >= len(graph.choice_start) or choice == len(graph.action):
                return CHOICES_FULL
            action = int(memory[offered + place])
            _load(memory, values)
            at = begin(code, memory, ins.START if state == BEFORE_START else ins.FIRST_ACTION + action)
            status, end = _enumerate(code, memory, at, queue, states, graph, counters)
            if status != DONE:
                return status
            columns = 0 if _rewards_agree(graph.reward_rows, row, end - first) else graph.reward_rows.shape[1]
            _sort(graph, first, end, first - row, columns)
            end, targets = _merge_equal(graph, first, end, first - row, columns)
            graph.action[choice] = action
            counters[OUTCOMES] = graph.outcome_start[choice + 1] = end
            counters[REWARDS] = graph.reward_start[choice + 1] = row + (end - first if columns else 1)
            counters[NEXT_OFFER], counters[CHOICES] = place + 1, choice + 1
            counters[TRANSITIONS] += targets
            work += memory[ins.WORK_LIMIT] - memory[ins.WORK_LEFT]
            if work > _WORK_PER_SLICE and place + 1 < count:
                return PAUSED
        graph.choice_start[state + 1] = counters[CHOICES]
        counters[NEXT_STATE], counters[NEXT_OFFER] = state + 1, 0
        if work > _WORK_PER_SLICE or state == BEFORE_START:
            return PAUSED
    return DONE


@inline
def _load(memory: Floats, values: Floats) -> None:
    for entry in range(len(values)):
        memory[np.uint32(ins.FIRST_ENTRY + entry)] = values[entry]


@inline
def _enumerate(
    code: ins.Code, memory: Floats, at: int, queue: Queue, states: States, graph: Graph, counters: Ints
) -> tuple[int, int]:
    """Run every branch of one routine, adding an outcome and a reward for each. Gives the status and their end."""
    written, row = counters[OUTCOMES], counters[REWARDS]
    rewards, lows = first_reward(memory), first_low(memory)
    width, first_ticket = lows - ins.FIRST_ENTRY, counters[NEXT_TICKET]
    record = waiting = free = 0  # the record whose draw is being run through, the next one, and the end of the queue
    draw = opcode = 0
    value = last = weight = last_weight = total = a = b = 0.0
    probability = 1.0
    for _ in range(counters[MOST_BRANCHES]):
        stop = execute(code, memory, at)
        if stop == FAILURE:
            return FAILED, written
        memory[ins.WORK_LEFT] -= _WORK_PER_BRANCH + width + min(abs(stop - at), 1000)
        if memory[ins.WORK_LEFT] < 0:
            failed(memory, draw if waiting else stop)
            return FAILED, written
        stopper = code[np.uint32(stop), ins.OPCODE]
        if stopper >= ins.CATEGORICAL:
            size = record_size(queue, stop, width)
            if free + size > len(queue.records):
                failed(memory, stop)
                return QUEUE_FULL, written
            save(queue, free, memory, stop, probability, width)
            # A step's first draw has nothing to merge with, and most steps have no other.
            if free == 0 or not merge(queue.records, queue.buckets, free, size, waiting, first_ticket):
                free += size
                counters[NEXT_TICKET] = first_ticket + free
        else:
            if written == len(graph.target):
                return OUTCOMES_FULL, written
            if row == len(graph.reward_rows):
                return REWARDS_FULL, written
            target = END
            if stopper == ins.GO_ON:
                target = number_state(states, memory, lows)
                if target == MISSING:
                    return STATES_FULL, written
            outcome = np.uint32(written)
            graph.target[outcome], graph.probability[outcome] = target, probability
            for objective in range(graph.reward_rows.shape[1]):
                graph.reward_rows[np.uint32(row), objective] = memory[np.uint32(rewards + objective)]
            written, row = written + 1, row + 1

        probability = 0.0
        while probability == 0:  # a branch that cannot happen, or whose probability underflows, is not run
            is_new = value >= last
            if is_new:
                if waiting == free:
                    return DONE, written
                record, draw = waiting, int(queue.records[np.uint32(waiting + DRAW)])
                waiting += record_size(queue, draw, width)
            restore(queue, record, memory, draw, width)
            if is_new:
                here = np.uint32(draw)
                opcode, a, b = code[here, ins.OPCODE], memory[code[here, ins.A]], memory[code[here, ins.B]]
                value, last, weight, last_weight, total = outcomes(opcode, memory, a, b, LEAST_ENUMERATED)
            else:
                weight = last_weight if value + 1 == last else next_weight(opcode, memory, a, b, value, weight)
                value += 1
                memory[ins.WORK_LEFT] -= 1
            if math.isnan(total) or memory[ins.WORK_LEFT] < 0:
                failed(memory, draw)
                return FAILED, written
            probability = queue.records[np.uint32(record + PROBABILITY)] * (weight / total)
        memory[code[np.uint32(draw), ins.OUT]] = value
        at = draw + 1
    failed(memory, draw)
    return TOO_MANY_BRANCHES, written


@inline
def _rewards_agree(rewards: Floats, first: int, count: int) -> bool:
    for row in range(first + 1, first + count):
        for objective in range(rewards.shape[1]):
            if rewards[np.uint32(row), objective] != rewards[np.uint32(first), objective]:
                return False
    return True


# In the next three functions, outcome k has its reward in row k - `lag`. Only the first `columns` objectives are
# compared and moved; `columns` is 0 where all of the choice's outcomes have one reward.


@inline
def _order(graph: Graph, one: int, other: int, lag: int, columns: int) -> float:
    """Negative, zero or positive as one outcome sorts before, with or after the other."""
    if graph.target[np.uint32(one)] != graph.target[np.uint32(other)]:
        return float(graph.target[np.uint32(one)] - graph.target[np.uint32(other)])
    for objective in range(columns):
        if graph.reward_rows[one - lag, objective] != graph.reward_rows[other - lag, objective]:
            return graph.reward_rows[one - lag, objective] - graph.reward_rows[other - lag, objective]
    return 0.0


@inline
def _sort(graph: Graph, first: int, end: int, lag: int, columns: int) -> None:
    """Shell's sort, which needs no space, and is an insertion sort on the few outcomes of most steps."""
    gap = 1
    while gap * 8 < end - first:
        gap = gap * 9 // 4 + 1
    while gap:
        for place in range(first + gap, end):
            while place - gap >= first and _order(graph, place - gap, place, lag, columns) > 0:
                one, other = np.uint32(place - gap), np.uint32(place)
                graph.target[one], graph.target[other] = graph.target[other], graph.target[one]
                graph.probability[one], graph.probability[other] = graph.probability[other], graph.probability[one]
                one, other = np.uint32(place - gap - lag), np.uint32(place - lag)
                for objective in range(columns):
                    held = graph.reward_rows[one, objective]
                    graph.reward_rows[one, objective] = graph.reward_rows[other, objective]
                    graph.reward_rows[other, objective] = held
                place -= gap
        gap = gap * 4 // 9 if gap != 2 else 1


@inline
def _merge_equal(graph: Graph, first: int, end: int, lag: int, columns: int) -> tuple[int, int]:
    """Merge sorted outcomes that have one target and one reward. Gives their new end, and how many targets differ."""
    last, targets = first, 1
    for place in range(first + 1, end):
        source, kept = np.uint32(place), np.uint32(last)
        if _order(graph, last, place, lag, columns) == 0:
            graph.probability[kept] += graph.probability[source]
            continue
        targets += graph.target[kept] != graph.target[source]
        last += 1
        if last != place:
            kept = np.uint32(last)
            graph.target[kept], graph.probability[kept] = graph.target[source], graph.probability[source]
            for objective in range(columns):
                graph.reward_rows[last - lag, objective] = graph.reward_rows[place - lag, objective]
    return last + 1, targets
