"""The numbers in which a scalar solve runs: doubles in compiled kernels, or long decimals in the same source as Python.

A kernel that serves both writes no float literal, since a `Decimal` cannot be added to one.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from decimal import Context, Decimal, localcontext
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.pareto.workspace import ROUNDING

Function = TypeVar("Function", bound=Callable[..., Any])
Number = Any  # a float or a Decimal
Numbers = NDArray[Any]

# Smaller numbers count as zero: doubles lose their digits there.
TINY = 1e-300
# Past this, one pass over the edges in Python takes longer than a time limit may be overrun.
MOST_EDGES_IN_DECIMALS = 1_000_000
_DIGITS = 60, 240, 960, 3840

_to_decimals = np.frompyfunc(Decimal, 1, 1)


class Arithmetic(NamedTuple):
    digits: int | None  # None for doubles
    eliminates: bool  # chains are solved by elimination alone
    unit: Number  # the most that one operation rounds, as a share of its result
    tiny: Number

    def of(self, numbers: Floats | float) -> Numbers:
        """Without rounding."""
        return numbers if self.digits is None else _to_decimals(numbers)  # type: ignore[return-value]

    def zeros(self, count: int) -> Numbers:
        return np.zeros(count) if self.digits is None else np.full(count, Decimal(0))

    def run(self, kernel: Function) -> Function:
        return kernel if self.digits is None else kernel.py_func  # type: ignore[attr-defined]

    def in_force(self) -> AbstractContextManager[Any]:
        """As with doubles, a result that is not a number raises nothing, and fails every proof."""
        return nullcontext() if self.digits is None else localcontext(Context(self.digits, traps=[]))


DOUBLES = Arithmetic(None, False, ROUNDING, TINY)


def ladder(edges: int) -> Iterator[Arithmetic]:
    """Cheapest first."""
    yield DOUBLES
    yield DOUBLES._replace(eliminates=True)
    for digits in _DIGITS if edges <= MOST_EDGES_IN_DECIMALS else ():
        yield Arithmetic(digits, True, Decimal(f"5e-{digits}"), Decimal(f"1e-{300 + digits}"))
