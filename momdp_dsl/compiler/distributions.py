"""The distributions, as runs of whole numbers with weights. Sampling and enumerating walk the same run."""

import math

from momdp_dsl.compiler.instructions import BINOMIAL, CATEGORICAL, UNIFORM, WORK_LEFT
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.jit import inline, inner
from momdp_dsl.language.operators import is_probability, total_probability

# The least weights that count. Sampling has 53 random bits; enumeration stops short of subnormal numbers.
LEAST_SAMPLED, LEAST_ENUMERATED = 1e-20, 1e-300

# The first and last values, their weights, and the total weight, which is NaN if the parameters are wrong.
Run = tuple[float, float, float, float, float]


@inline
def outcomes(opcode: int, memory: Floats, a: float, b: float, least: float) -> Run:
    if opcode == CATEGORICAL:
        memory[WORK_LEFT] -= b
        total = total_probability(memory, int(a), int(b))
        if math.isnan(total):
            return 0.0, 0.0, 0.0, 0.0, total
        return 0.0, b - 1, max(memory[int(a)], 0.0), max(memory[int(a + b) - 1], 0.0), total
    if opcode == UNIFORM:
        return a, b, 1.0, 1.0, b - a + 1 if a <= b else math.nan
    return _counts(opcode, memory, a, b, least)


@inline
def next_weight(opcode: int, memory: Floats, a: float, b: float, value: float, weight: float) -> float:
    """The weight of `value + 1` from that of `value`. The run's last value has the weight that `outcomes` gave."""
    if opcode == CATEGORICAL:
        return max(memory[int(a + value) + 1], 0.0)
    if opcode == UNIFORM:
        return 1.0
    if opcode == BINOMIAL:
        return weight * (a - value) * b / ((value + 1) * (1 - b))
    return weight * a / (value + 1)


@inner
def _counts(opcode: int, memory: Floats, a: float, b: float, least: float) -> Run:
    """Binomial and Poisson runs, cut to where the weights count, so that their length grows with the spread only."""
    if a < 0 or (not is_probability(b) if opcode == BINOMIAL else b < 0):
        return 0.0, 0.0, 0.0, 0.0, math.nan
    if opcode == BINOMIAL and not 0 < b < 1:
        certain = a if b >= 1 else 0.0
        return certain, certain, 1.0, 1.0, 1.0
    highest = a if opcode == BINOMIAL else b
    first, first_weight = 0.0, math.pow(1 - b, a) if opcode == BINOMIAL else math.exp(-a)
    if first_weight < 1e-10:
        first, first_weight = min(highest, math.floor(a * b if opcode == BINOMIAL else min(a, b))), 1.0
        while first > 0 and memory[WORK_LEFT] >= 0:
            lower = first_weight / next_weight(opcode, memory, a, b, first - 1, 1.0)
            if lower < least:
                break
            first, first_weight = first - 1, lower
            memory[WORK_LEFT] -= 4
    value, weight, before, last, last_weight = first, first_weight, 0.0, first, first_weight
    while memory[WORK_LEFT] >= 0:
        weight = next_weight(opcode, memory, a, b, value, weight)
        value += 1
        memory[WORK_LEFT] -= 4
        if weight < least or (value > highest and weight < last_weight * LEAST_SAMPLED):
            return first, last, first_weight if first < last else last_weight, last_weight, before + last_weight
        if value <= highest:
            before, last, last_weight = before + last_weight, value, weight
        elif last_weight * LEAST_ENUMERATED > 1:
            return highest, highest, 1.0, 1.0, 1.0  # nearly all of the probability lies past the cap
        else:
            last_weight += weight
    return 0.0, 0.0, 0.0, 0.0, math.nan
