"""A network's inputs.

A situation is a row: the observation, the step, then the discounted reward accrued. Each column is given to the network
twice: scaled to [-1, 1], which lets it generalise, and as weights on the two nearest of some knots. A column with few
values has a knot at each, so it is one-hot. Knots come from the situations seen, so no scale needs to be known.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from momdp_dsl.kernels.arrays import Floats, Ints, offsets
from momdp_dsl.kernels.jit import inline, kernel
from momdp_dsl.policies.stored import Parts, require

Singles = NDArray[np.float32]

MOST_KNOTS = 2048  # of all columns together
_FEW_OBSERVED, _FEW_DERIVED = 256, 32  # the most values for one-hot: in observed whole numbers, and in the rest
_SPACED_KNOTS = 9  # a column with more values gets this many knots


def situations_of(observations: np.ndarray, steps: np.ndarray, accrued: Floats) -> Floats:
    return np.concatenate([observations, steps[:, None], accrued], axis=1, dtype=np.float64)


def steps_and_accrued(situations: Floats, objectives: int) -> tuple[Floats, Floats]:
    return situations[:, -objectives - 1], situations[:, -objectives:]


class Encoder(NamedTuple):
    knots: Floats  # column after column, each ascending
    starts: Ints  # of each column's knots

    @property
    def columns(self) -> int:
        return len(self.starts) - 1

    @property
    def size(self) -> int:
        return len(self.knots) + self.columns

    def __call__(self, situations: Floats) -> Singles:
        """One input for each knot, then one for each column."""
        features = np.zeros((len(situations), self.size), np.float32)
        encode(self.knots, self.starts, situations, features)
        return features


def fit_encoder(situations: Floats, objectives: int, usual: Floats | None = None) -> Encoder:
    """A column with many values gets knots at the quantiles of `usual` situations, or without them at even gaps."""
    columns = situations.shape[1]
    allowed = max(2, MOST_KNOTS // columns)
    knots = []
    for column, values in enumerate(situations.T):
        distinct = _distinct(values)
        names_states = column < columns - objectives - 1 and (distinct % 1 == 0).all()
        if len(distinct) > min(allowed, _FEW_OBSERVED if names_states else _FEW_DERIVED):
            distinct = np.linspace(distinct[0], distinct[-1], min(allowed, _SPACED_KNOTS))
            if usual is not None:
                inner = np.quantile(usual[:, column], np.linspace(0.01, 0.99, min(allowed - 2, _SPACED_KNOTS)))
                distinct = _distinct(np.concatenate([distinct[[0, -1]], inner]))
        knots.append(distinct)
    return Encoder(np.concatenate(knots), offsets(np.array([len(column) for column in knots])))


def telling_situations(situations: Floats) -> Floats:
    """Few rows, to which an encoder fits as it does to these: each column's ends, and its values while they are few."""
    columns = []
    for values in situations.T:
        distinct = _distinct(values)
        places = np.linspace(0, len(distinct) - 1, _FEW_OBSERVED + 1).round().astype(int)
        columns.append(distinct[places])
    return np.column_stack(columns)


def _distinct(values: Floats) -> Floats:
    """Ascending, and more than rounding apart."""
    distinct = np.unique(values)
    return distinct[np.diff(distinct, prepend=-np.inf) > 1e-9 * np.abs(distinct).max()]


def carried_inputs(weights: Singles, old: Encoder, new: Encoder) -> Singles:
    """First-layer weights for `new` that give, at each of its knots, what `weights` gave with `old`."""
    carried = np.zeros((new.size, weights.shape[1]), np.float32)
    for column in range(new.columns):
        before, after = slice(*old.starts[column : column + 2]), slice(*new.starts[column : column + 2])
        alone = Encoder(old.knots[before], np.array([0, before.stop - before.start]))
        carried[after] = alone(new.knots[after, None]) @ np.vstack([weights[before], weights[len(old.knots) + column]])
    return carried


@kernel
def encode(knots: Floats, starts: Ints, situations: Floats, features: Singles) -> None:
    for row in range(len(situations)):
        for column in range(len(starts) - 1):
            first, last = starts[column], starts[column + 1] - 1
            if first == last:
                features[row, first] = 1.0
                continue
            value = min(max(situations[row, column], knots[first]), knots[last])
            above = first + 1
            while knots[above] < value:
                above += 1
            share = (value - knots[above - 1]) / (knots[above] - knots[above - 1])
            features[row, above - 1], features[row, above] = 1 - share, share
            features[row, len(knots) + column] = 2 * (value - knots[first]) / (knots[last] - knots[first]) - 1


@inline
def add_product(row: Singles, matrix: Singles, sums: Singles) -> None:
    """Add `row @ matrix`, skipping the zeros that most features and many hidden units are."""
    for index in range(len(row)):
        factor = row[index]
        if factor != 0:
            for column in range(matrix.shape[1]):
                sums[column] += factor * matrix[index, column]


def restored_encoder(parts: Parts) -> Encoder:
    knots = parts.reals("knots", 1)
    starts = parts.starts("starts", None, len(knots), 1)
    require(all((np.diff(column) > 0).all() for column in np.split(knots, starts[1:-1])), "`knots` is out of order")
    return Encoder(knots, starts)
