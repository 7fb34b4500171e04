"""Constants as the decimals that were written, so that `1 - 1e-17` leaves 1e-17 and `0.1 + 0.2 + 0.7` leaves nothing.

Folding a constant gives the same float as the interpreter would, and works out the decimal beside it. Only
probabilities read the decimal.
"""

import math
from collections.abc import Sequence
from decimal import Context, Decimal
from functools import reduce

from momdp_dsl.language import operators as op

# With this many digits, what is lost in rounding a third is below the least float.
_CONTEXT = Context(prec=340, traps=[])
_ARITHMETIC = {
    op.ADD: _CONTEXT.add,
    op.SUBTRACT: _CONTEXT.subtract,
    op.MULTIPLY: _CONTEXT.multiply,
    op.DIVIDE: _CONTEXT.divide,
    op.POWER: _CONTEXT.power,
    op.MIN: _CONTEXT.min,
    op.MAX: _CONTEXT.max,
}


class Folded(float):
    """The float that an operation on constants gave. Its true result lies within `noise` of `decimal`."""

    __slots__ = ("decimal", "noise")
    decimal: Decimal
    noise: float


def with_decimal(result: float, operation: int, a: float, b: float) -> float:
    """The finite `result` of an operation on constants, with its decimal unless it is plainly a whole number."""
    if operation in _ARITHMETIC and (operation != op.POWER or b % 1 == 0):
        if result % 1 == a % 1 == b % 1 == 0 and Folded not in (type(a), type(b)):
            return result
        (left, left_noise), (right, right_noise) = _decimal_and_noise(a), _decimal_and_noise(b)
        decimal = _ARITHMETIC[operation](left, right)
        if decimal.is_finite():
            return _folded(result, decimal, _noise(operation, a, b, result, left_noise, right_noise))
    if operation == op.EXP and 0 < abs(a) < 1:  # a chance of surviving, whose remainder the float would blur
        excess = math.expm1(probability(a))
        return _folded(result, _CONTEXT.add(1, Decimal(excess)), op.NOISE * abs(excess) + _decimal_and_noise(a)[1])
    return result if result % 1 == 0 else _folded(result, Decimal(result), op.NOISE * abs(result))


def _folded(result: float, decimal: Decimal, noise: float) -> Folded:
    folded = Folded(result)
    folded.decimal, folded.noise = decimal, noise
    return folded


def probability(constant: float) -> float:
    """The float nearest to the probability as it was written."""
    return float(_decimal_of_probability(constant)) if isinstance(constant, Folded) else constant


def remainder(probabilities: Sequence[float]) -> float:
    """What some constant probabilities leave of 1. It is nothing if their noise could account for it."""
    left = float(reduce(_CONTEXT.subtract, map(_decimal_of_probability, probabilities), Decimal(1)))
    if left > op.NOISE or left > sum(_decimal_and_noise(constant)[1] for constant in probabilities):
        return left
    return 0.0


def _decimal_of_probability(constant: float) -> Decimal:
    """The float has the last word where more than noise divides them, so that `chance p` agrees with `p == 1`."""
    if isinstance(constant, Folded) and abs(float(constant.decimal) - constant) <= op.NOISE:
        return constant.decimal
    return Decimal(repr(constant))


def _decimal_and_noise(constant: float) -> tuple[Decimal, float]:
    """A number of over 15 digits is taken for a float that was printed, unless it is whole or just short of 1."""
    if isinstance(constant, Folded):
        return constant.decimal, constant.noise
    if constant % 1 == 0 and abs(constant) <= op.LARGEST_WHOLE:
        return Decimal(int(constant)), 0.0
    is_as_meant = float(f"{constant:.15g}") == constant or 0 < 1 - constant <= op.NOISE
    return Decimal(repr(constant)), 0.0 if is_as_meant else op.NOISE * abs(constant)


def _noise(operation: int, a: float, b: float, result: float, noise_of_a: float, noise_of_b: float) -> float:
    """To first order."""
    if operation == op.MULTIPLY:
        return noise_of_a * abs(b) + noise_of_b * abs(a)
    if operation == op.DIVIDE:
        return (noise_of_a + noise_of_b * abs(result)) / abs(b)
    if operation == op.POWER and noise_of_a and a:
        return noise_of_a * abs(b * result / a)
    return noise_of_a + noise_of_b
