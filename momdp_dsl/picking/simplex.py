"""Linear programs over lotteries, solved in exact fractions.

    maximise gains @ p   such that   rows @ p >= 0,   sum(p) = 1,   p >= 0

There are few rows and many columns, so this is the revised simplex method. Floats rank the columns, with a bound on
their rounding, and fractions decide every pivot and whatever that bound leaves open. No entry is too small to count.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats, Ints

_TIE = 1e-12  # of a column's gain and the optimum
_ARTIFICIAL = -1  # the column that meets every row; the slack of row r is column count + r
_EPSILON, _TINY = np.finfo(float).eps, np.finfo(float).tiny


class Vertex(NamedTuple):
    """No lottery beats `value` by more than 1e-12 of the two lotteries' mean absolute gains."""

    shares: dict[int, Fraction]  # of the columns that have one
    value: Fraction
    ties: Ints  # the columns that a lottery as good as this one may use
    binding: Bools  # the rows in which such a lottery has nothing to spare


def best_vertex(gains: Floats, rows: Floats) -> Vertex | None:
    """None proves that no lottery meets the rows."""
    basis = _Basis(rows)
    while _ARTIFICIAL in basis.columns:
        if not basis.improve(np.zeros(len(gains))):
            return None
    while basis.improve(gains):
        pass
    return basis.vertex(gains)


class _Basis:
    """Row 0 sums the shares. The right side is (1, 0, ...), so the inverse's first column is the solution."""

    def __init__(self, rows: Floats) -> None:
        self._count, size = rows.shape[1], len(rows) + 1
        self._matrix = np.vstack([np.ones(self._count), -rows])
        self._magnitudes = np.abs(self._matrix)
        self.columns = [_ARTIFICIAL, *range(self._count, self._count + len(rows))]
        self._inverse = [[Fraction(row == place) for place in range(size)] for row in range(size)]

    def improve(self, gains: Floats) -> bool:
        """Make one pivot, or prove that none gains."""
        prices = self._prices(gains)
        for row in range(1, len(prices)):
            if prices[row] < 0:
                self._pivot(self._count + row - 1, [line[row] for line in self._inverse])
                return True
        profit, error, tie = self._estimates(gains, prices)
        undecided = np.flatnonzero(profit + error > tie)
        while len(undecided):
            place = int(profit[undecided].argmax())
            column = int(undecided[place])
            if self._profit(gains, prices, column) > 0:
                self._pivot(column, [_dot(line, self._matrix[:, column]) for line in self._inverse])
                return True
            undecided = np.delete(undecided, place)
        return False

    def vertex(self, gains: Floats) -> Vertex:
        prices = self._prices(gains)
        profit, error, tie = self._estimates(gains, prices)
        is_tie = profit - error >= -tie
        for column in np.flatnonzero(~is_tie & (profit + error >= -tie)).tolist():
            loss = -self._profit(gains, prices, column)
            is_tie[column] = loss <= Fraction(_TIE) * (abs(Fraction(gains[column])) + abs(prices[0]))
        shares = {
            column: line[0]
            for column, line in zip(self.columns, self._inverse, strict=True)
            if column < self._count and line[0]
        }
        is_tie[list(shares)] = True
        most_to_spare = self._magnitudes[1:, is_tie].max(axis=1)
        binding = [
            price * Fraction(spare) > Fraction(_TIE) * abs(prices[0])
            for price, spare in zip(prices[1:], most_to_spare, strict=True)
        ]
        return Vertex(dict(sorted(shares.items())), prices[0], np.flatnonzero(is_tie), np.array(binding, np.bool_))

    def _prices(self, gains: Floats) -> list[Fraction]:
        """Of each row. The first is the present lottery's value."""
        own = [-1 if column == _ARTIFICIAL else gains[column] if column < self._count else 0 for column in self.columns]
        return [_dot(list(entries), np.array(own, float)) for entries in zip(*self._inverse, strict=True)]

    def _profit(self, gains: Floats, prices: list[Fraction], column: int) -> Fraction:
        return Fraction(gains[column]) - _dot(prices, self._matrix[:, column])

    def _estimates(self, gains: Floats, prices: list[Fraction]) -> tuple[Floats, Floats, Floats]:
        """Per column: its profit, a bound on that figure's error, and a tie's width. Their unit cannot overflow."""
        unit = 4 * len(prices) * max(Fraction(1), *map(abs, prices))
        weights, gains = np.array([float(price / unit) for price in prices]), gains * float(1 / unit)
        sizes = np.array(
            [max(abs(weight), _TINY) if price else 0.0 for weight, price in zip(weights, prices, strict=True)]
        )
        error = (len(prices) + 4) * _EPSILON * (np.abs(gains) + sizes @ self._magnitudes)
        return gains - weights @ self._matrix, error, _TIE / 2 * (np.abs(gains) + abs(weights[0]))

    def _pivot(self, column: int, direction: list[Fraction]) -> None:
        """The ratio test compares whole rows of the inverse, which rules out cycling (Dantzig, Orden and Wolfe)."""
        scaled = {row: [entry / step for entry in self._inverse[row]] for row, step in enumerate(direction) if step > 0}
        leaving = min(scaled, key=scaled.__getitem__)
        for row, step in enumerate(direction):
            if step:
                self._inverse[row] = [a - step * b for a, b in zip(self._inverse[row], scaled[leaving], strict=True)]
        self._inverse[leaving], self.columns[leaving] = scaled[leaving], column


def _dot(fractions: list[Fraction], floats: Floats) -> Fraction:
    return sum((a * Fraction(b) for a, b in zip(fractions, floats.tolist(), strict=True) if a and b), Fraction(0))
