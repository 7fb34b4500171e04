"""The interpreter. It is the same for every spec, so it is compiled once.

It trusts the addresses that the assembler wrote, and checks every index that a spec can compute.
"""

import math
import sys

import numpy as np

from momdp_dsl.compiler import instructions as ins
from momdp_dsl.compiler.distributions import LEAST_SAMPLED, next_weight, outcomes
from momdp_dsl.compiler.instructions import OPCODE, OUT, A, B, C, Code
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.jit import inline, inner
from momdp_dsl.kernels.random import RandomState, uniform
from momdp_dsl.language.operators import apply, whole

FAILURE = -1
_LARGEST = sys.float_info.max


@inline
def first_reward(memory: Floats) -> int:
    return ins.FIRST_ENTRY + int(memory[ins.ENTRY_COUNT])


@inline
def first_low(memory: Floats) -> int:
    return first_reward(memory) + int(memory[ins.OBJECTIVE_COUNT])


@inline
def first_offered(memory: Floats) -> int:
    return first_low(memory) + 2 * int(memory[ins.ENTRY_COUNT])


@inline
def begin(code: Code, memory: Floats, routine: int) -> int:
    """Get ready to run a routine on the state in memory, and give its first instruction."""
    memory[ins.ROUTINE] = routine
    memory[ins.WORK_LEFT] = memory[ins.WORK_LIMIT]
    if routine == ins.GUARDS:
        memory[ins.OFFERED_COUNT] = 0
    for cell in range(first_reward(memory), first_low(memory)):
        memory[np.uint32(cell)] = 0.0
    return np.int64(code[routine, OUT])  # type: ignore[return-value]


@inline
def failed(memory: Floats, at: int) -> int:
    memory[ins.FAILED_AT] = at
    return FAILURE


@inner
def execute(code: Code, memory: Floats, at: int) -> int:
    """Run up to the next draw or the routine's end, and give that instruction; or FAILURE."""
    while True:
        here = np.uint32(at)  # unsigned indices spare Numba's test for negative ones
        opcode, out = code[here, OPCODE], code[here, OUT]
        a, b = memory[code[here, A]], memory[code[here, B]]
        at += 1
        if opcode < ins.ITEM:
            result = apply(opcode, a, b, memory[code[here, C]])
            if not abs(result) <= _LARGEST:
                break
            memory[out] = result
        elif opcode == ins.ITEM or opcode == ins.STORE:
            index = whole(b)
            if not 0 <= index < memory[code[here, C]]:
                break
            if opcode == ins.ITEM:
                memory[out] = memory[np.uint32(a + index)]
            else:
                memory[np.uint32(a + index)] = memory[out]
        elif opcode == ins.LENGTH:
            memory[out] = memory[np.uint32(a - 1)]
        elif opcode == ins.FIND:
            memory[out] = _find(memory, int(a), b, int(memory[code[here, C]]))
        elif opcode == ins.JUMP:
            at = out
        elif opcode == ins.JUMP_IF:
            if a != 0:
                at = out
        elif opcode == ins.JUMP_UNLESS:
            if a == 0:
                at = out
        elif opcode == ins.SWITCH:
            at = code[np.uint32(at + int(a)), OUT]
        elif opcode == ins.LOOP:
            memory[ins.WORK_LEFT] -= at - out
            if memory[ins.WORK_LEFT] < 0:
                break
            if a < b:
                memory[code[here, A]] = a + 1
                at = out
        elif opcode == ins.OFFER:
            _offer(memory, a, int(b))
        elif opcode == ins.SETTLE:
            if not _settle(memory):
                break
        elif opcode == ins.FAIL:
            break
        else:
            return at - 1
    return failed(memory, at - 1)


@inline
def _find(memory: Floats, first: int, wanted: float, count: int) -> int:
    low, high = 0, count - 1
    while low < high:
        middle = (low + high) >> 1
        if memory[first + middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def _offer(memory: Floats, first: float, count: int) -> None:
    free = first_offered(memory) + int(memory[ins.OFFERED_COUNT])
    memory[ins.OFFERED_COUNT] += count
    offset = 0
    while offset < count:
        memory[np.uint32(free + offset)] = first + offset
        offset += 1


@inline
def _settle(memory: Floats) -> bool:
    count, lows = int(memory[ins.ENTRY_COUNT]), first_low(memory)
    for entry in range(count):
        value = whole(memory[np.uint32(ins.FIRST_ENTRY + entry)])
        if not memory[np.uint32(lows + entry)] <= value <= memory[np.uint32(lows + count + entry)]:
            return False
        memory[np.uint32(ins.FIRST_ENTRY + entry)] = value
    return True


@inner
def sample(code: Code, memory: Floats, routine: int, random: RandomState) -> int:
    """Run a routine, drawing at random. Gives GO_ON, FINISH or FAILURE."""
    at = begin(code, memory, routine)
    while True:
        at = execute(code, memory, at)
        if at == FAILURE:
            return FAILURE
        opcode = int(np.int64(code[at, OPCODE]))
        if opcode < ins.CATEGORICAL:
            return opcode
        a, b = memory[code[at, A]], memory[code[at, B]]
        value, last, weight, last_weight, total = outcomes(opcode, memory, a, b, LEAST_SAMPLED)
        if math.isnan(total) or memory[ins.WORK_LEFT] < 0:
            return failed(memory, at)
        left = uniform(random) * total
        if opcode == ins.UNIFORM:
            drawn = min(value + np.floor(left), last)
        else:
            drawn = value
            while left >= weight and value < last:
                left -= weight
                weight = last_weight if value + 1 == last else next_weight(opcode, memory, a, b, value, weight)
                value += 1
                if weight > 0:  # rounding must not pick an impossible value
                    drawn = value
        memory[code[at, OUT]] = drawn
        at += 1
