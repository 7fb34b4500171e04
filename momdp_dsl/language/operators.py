"""What each operation on numbers means. Python calls these to fold constants, and the interpreter compiles them.

An operation that has no result gives a value that is not finite, and `explain` says why.
"""

import math
from collections.abc import Sequence

import numpy as np

from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.jit import inline, inner

NOISE = 1e-12
SUM_TOLERANCE = 1e-9
LARGEST_WHOLE = 2.0**53
# Rounding in a sum does not land on a decimal of 14 places just short of 1: the nearest is 90 floats away.
_DECIMAL_SCALE = 1e14

ADD, SUBTRACT, MULTIPLY, DIVIDE, FLOOR_DIVIDE, MODULO, POWER, MIN, MAX = range(9)
EQUAL, UNEQUAL, LESS, AT_MOST = range(9, 13)
COPY, NOT, ABS, FLOOR, CEIL, ROUND, SQRT, EXP, LOG, WHOLE, LEFTOVER, CLAMP = range(13, 25)
OPERATION_COUNT = 25

BINARY = {"+": ADD, "-": SUBTRACT, "*": MULTIPLY, "/": DIVIDE, "//": FLOOR_DIVIDE, "%": MODULO, "**": POWER}
FUNCTIONS = {"abs": ABS, "floor": FLOOR, "ceil": CEIL, "round": ROUND, "sqrt": SQRT, "exp": EXP, "log": LOG}
FUNCTIONS |= {"clamp": CLAMP}


@inline
def is_whole(a: float) -> bool:
    return bool(np.floor(a) == a)


@inline
def close(a: float, b: float) -> bool:
    """Equal, but for floating-point noise. Whole numbers have none."""
    if abs(a - b) > NOISE * max(1.0, abs(a), abs(b)):
        return False
    return a == b or not (is_whole(a) and is_whole(b))


@inline
def whole(a: float) -> float:
    """The whole number that `a` stands for, or NaN."""
    nearest = float(np.rint(a))
    return nearest if abs(nearest) <= LARGEST_WHOLE and (nearest == a or close(a, nearest)) else math.nan


@inner
def _floor(a: float) -> float:
    nearest = float(np.rint(a))
    return nearest if close(a, nearest) else np.floor(a)


@inline
def _modulo(a: float, b: float) -> float:
    if b == 0 or abs(a) > LARGEST_WHOLE:
        return math.nan
    if is_whole(a) and is_whole(b):
        # Dividing floats is exact enough for whole numbers this small, and far quicker than a true remainder.
        return a - np.floor(a / b) * b if abs(a) + abs(b) < LARGEST_WHOLE / 2 else a % b
    return 0.0 if close(a / b, float(np.rint(a / b))) else a % b


@inner
def _floor_divide(a: float, b: float) -> float:
    if b == 0:
        return math.nan
    return a // b if is_whole(a) and is_whole(b) else _floor(a / b)


@inline
def _leftover(total: float) -> float:
    """What a total of probabilities leaves of 1, where only its float is known. `decimals` does better on constants."""
    scaled = np.rint(total * _DECIMAL_SCALE)
    if total < 1 and scaled / _DECIMAL_SCALE == total:
        return float((_DECIMAL_SCALE - scaled) / _DECIMAL_SCALE)
    return 1 - total if 1 - total > NOISE else 0.0


@inline
def apply(operation: int, a: float, b: float, c: float) -> float:
    if operation == ADD:
        return a + b
    if operation == SUBTRACT:
        return a - b
    if operation == MULTIPLY:
        return a * b
    if operation == DIVIDE:
        return a / b if b != 0 else math.nan
    if operation == FLOOR_DIVIDE:
        return _floor_divide(a, b)
    if operation == MODULO:
        return _modulo(a, b)
    if operation == POWER:
        return math.pow(a, b)
    if operation == MIN:
        return a if a < b else b
    if operation == MAX:
        return a if a > b else b
    if operation == EQUAL:
        return 1.0 if close(a, b) else 0.0
    if operation == UNEQUAL:
        return 0.0 if close(a, b) else 1.0
    if operation == LESS:
        return 1.0 if a < b and not close(a, b) else 0.0
    if operation == AT_MOST:
        return 1.0 if a < b or close(a, b) else 0.0
    if operation == COPY:
        return a
    if operation == NOT:
        return 1.0 if a == 0 else 0.0
    if operation == ABS:
        return abs(a)
    if operation == FLOOR:
        return _floor(a)
    if operation == CEIL:
        return 0.0 - _floor(-a)
    if operation == ROUND:
        return np.rint(a)
    if operation == SQRT:
        return math.sqrt(a)
    if operation == EXP:
        return math.exp(a)
    if operation == LOG:
        return math.log(a)
    if operation == WHOLE:
        return whole(a)
    if operation == LEFTOVER:
        return _leftover(a)
    return min(max(a, b), c) if b <= c or close(b, c) else math.nan


def fold(operation: int, a: float, b: float = 0.0, c: float = 0.0) -> float:
    """`apply` in Python, whose `math` raises where compiled code gives infinity or NaN."""
    try:
        return float(apply(operation, a, b, c))
    except (OverflowError, ValueError):
        return math.nan


def show(number: float) -> str:
    return str(int(number)) if abs(number) <= LARGEST_WHOLE and number == int(number) else f"{number:.15g}"


def explain(operation: int, a: float, b: float, c: float) -> tuple[str, str]:
    """The cause and the fix, for an operation that had no finite result."""
    guard = "guard it with an `if`, or change the operands"
    if (operation in (DIVIDE, FLOOR_DIVIDE, MODULO) and b == 0) or (operation == POWER and a == 0):
        return "division by zero", guard
    if operation in (MODULO, WHOLE) and abs(a) > LARGEST_WHOLE:
        return f"overflow: {show(a)} is too large to be an exact whole number", "keep whole numbers within 2 ** 53"
    if operation == WHOLE:
        return f"expected a whole number, but this is {show(a)}", "round it with `floor`, `ceil`, `round` or `//`"
    if operation == CLAMP:
        return f"`clamp` has its low end {show(b)} above its high end {show(c)}", "write `clamp(x, low, high)`"
    if operation in (SQRT, LOG):
        return f"{'sqrt' if operation == SQRT else 'log'}({show(a)}) is not a finite number", guard
    if operation == POWER and a < 0 and not is_whole(b):
        return f"({show(a)}) ** {show(b)} is not a finite number", guard
    return "overflow: the result is not finite", "keep numbers below 1.8e308"


def explain_index(index: float, length: int) -> tuple[str, str]:
    if math.isnan(whole(index)) and abs(index) <= LARGEST_WHOLE:
        return f"the index {show(index)} is not a whole number", "round it with `floor`, `ceil`, `round` or `//`"
    if length == 0:
        return f"the index {show(index)} is out of range: the list is empty", "test `len(...)` first"
    hint = "; a negative index does not count from the end" if index < 0 else ""
    return f"the index {show(index)} is out of range", f"keep it within 0..{length - 1}{hint}"


@inline
def is_probability(a: float) -> bool:
    return -NOISE <= a <= 1 + NOISE


@inline
def total_probability(numbers: Floats | Sequence[float], first: int, count: int) -> float:
    """The sum by which a set of probabilities is rescaled, or NaN if the set is not acceptable."""
    total = 0.0
    for index in range(first, first + count):
        if not is_probability(numbers[index]):
            return math.nan
        total += max(numbers[index], 0.0)
    return total if abs(total - 1) <= SUM_TOLERANCE else math.nan


def explain_probabilities(written: Sequence[float]) -> tuple[int | None, str, str]:
    """Which probability is at fault, if only one is, then the cause and the fix. `written` leaves out a `_`."""
    for index, probability in enumerate(written):
        if not is_probability(probability):
            return index, f"the probability {show(probability)} is outside [0, 1]", "give a share, such as 0.25"
    fix = "make them sum to 1: write thirds as `1/3`, or let a last `_` take what is left"
    return None, f"the probabilities sum to {sum(written):.12g}, not 1", fix
