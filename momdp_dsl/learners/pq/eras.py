"""Which steps of an episode may share their counts.

An *era* is a set of steps between which the tests find no difference. They look at residuals: how far each sample lies
from the mean of its move (see moves.py), in that move's standard deviations. A difference may be

- a shift of all moves alike, from some step on, at single steps or with a period. It splits the era there;
- a change of many moves, each in its own way. It halves the era;
- a change of one move. That move's cells stay apart.

A rare event must not pass for a difference, or its risk would be put down to the one step that showed it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats, Ints

_CAUTION = 4.0  # a family of tests finds a difference that is not there less than once in e^_CAUTION times
_SIGNIFICANT_Z = 4.0
_LONGEST_PERIOD = 31
_MOST_SPLITS = 10  # an era that still differs after so many falls apart into single steps
_ROUNDING = 1e-9


class Cells(NamedTuple):
    """Sorted by move, and then by step. A *feature* is any number that a step gives, such as one of its rewards."""

    move: Ints
    step: Ints
    visits: Floats
    mean: Floats  # cells x features
    scatter: Floats  # the sum of squared distances from that mean


class Eras(NamedTuple):
    of_step: Ints
    is_apart: Bools  # per cell

    @property
    def are_one(self) -> bool:
        """The step changes nothing, the last aside."""
        return not self.of_step[:-1].any() and not self.is_apart.any()


@np.errstate(all="ignore")  # the squares of huge rewards overflow, and then show no difference
def find_eras(cells: Cells, horizon: int) -> Eras:
    """The last step is an era of its own: it always ends, and may pay for what is left."""
    eras, count = Eras(np.full(horizon, horizon - 1), np.zeros(len(cells.move), np.bool_)), 0
    is_sure = not cells.scatter.any()  # no cell has given two results, so whatever varies does so with the step
    pending = [(np.arange(horizon - 1), np.flatnonzero(cells.step < horizon - 1), 0)]
    while pending:
        steps, rows, splits = pending.pop()
        part, parts = Cells._make(column[rows] for column in cells), np.zeros(len(steps), np.int64)
        if len(steps) > 1 and len(rows) and (sums := _residuals(part)).any():
            parts = _shifted(part, sums, steps)
            if not parts.any():
                parts = _halved(part, sums, steps)
            if not parts.any():
                eras.is_apart[rows] = sums[:, 0].any(axis=1) if is_sure else _changing(part, sums)
        if not parts.any():
            eras.of_step[steps], count = count, count + 1
            continue
        parts = parts if splits < _MOST_SPLITS else np.arange(len(steps))
        of_row = parts[np.searchsorted(steps, part.step)]
        for own_steps, own_rows in zip(
            _groups(steps, parts, parts.max()), _groups(rows, of_row, parts.max()), strict=True
        ):
            pending.append((own_steps, own_rows, splits + 1))
    return eras


def sum_by(labels: Ints, values: Floats, length: int = 0) -> Floats:
    """The sum of the rows with each label."""
    columns = values.reshape(len(values), np.prod(values.shape[1:], dtype=int)).T
    sums = np.column_stack([np.bincount(labels, column, length) for column in columns]).astype(float, copy=False)
    return sums.reshape(len(sums), *values.shape[1:])


def _groups(items: Ints, labels: Ints, last: int) -> Iterator[Ints]:
    order = np.argsort(labels, kind="stable")
    yield from np.split(items[order], np.searchsorted(labels[order], np.arange(1, last + 1)))


def _runs(*keys: np.ndarray) -> Ints:
    """Numbers the runs of rows that agree in every key."""
    return np.append(0, np.any([np.diff(key) != 0 for key in keys], axis=0).cumsum())


def _residuals(cells: Cells) -> Floats:
    """Cells x 3 x features: how many residuals, their sum and their squares. A move that never varies has none."""
    move, count = _runs(cells.move), cells.visits[:, None]
    total = sum_by(move, count)
    mean = (sum_by(move, count * cells.mean) / total)[move]
    squares = cells.scatter + count * (cells.mean - mean) ** 2
    deviation = np.sqrt(sum_by(move, squares) / total)[move]
    varies = deviation > _ROUNDING * np.abs(mean)
    sums = np.stack([count * varies, count * (cells.mean - mean) / deviation, squares / deviation**2], axis=1)
    return np.where(varies[:, None] & np.isfinite(sums), sums, 0.0)


def _evidence(part: Floats, whole: Floats) -> Floats:
    """Minus the log of the chance that some residuals sum to so much, in the feature where that is greatest.

    It is Bennett's bound, with the size of a jump read from the excess of the squares. For ordinary noise that is
    z^2 / 2, and for one rare event no more than the log of its rarity.
    """
    (count, total, squares), (others, _, other_squares) = np.moveaxis(part, 1, 0), np.moveaxis(whole - part, 1, 0)
    excess = np.maximum(np.maximum(squares / count, other_squares / others) - 1, 1e-4)
    rate = ((1 + excess) * np.log1p(excess) - excess) / excess**2
    evidence = total**2 * (1 / count + 1 / others) * rate
    return np.where((count > 0.5) & (others > 0.5), evidence, 0.0).max(axis=1)


def _shifted(cells: Cells, sums: Floats, steps: Ints) -> Ints:
    """Each step's part, if all moves shift together; otherwise zeros."""
    by_step = sum_by(np.searchsorted(steps, cells.step), sums, len(steps))
    periods, phases = np.tril_indices(min(_LONGEST_PERIOD, len(steps) // 2) + 1, -1)
    in_phase = steps % periods[:, None] == phases[:, None]
    candidates = by_step.cumsum(axis=0), np.tensordot(in_phase, by_step, 1), by_step
    before, periodic, single = (_evidence(each, by_step.sum(axis=0)) for each in candidates)
    needed = _CAUTION + np.log((2 * len(steps) + len(periods)) * sums.shape[2])
    best = max(before.max(), periodic.max(), single.max(), needed)
    if best == before.max():
        return (steps > steps[before.argmax()]).astype(np.int64)
    if best == periodic.max():
        return in_phase[periodic.argmax()].astype(np.int64)
    return np.unique(np.where(single > needed, steps, -1), return_inverse=True)[1]


def _halved(cells: Cells, sums: Floats, steps: Ints) -> Ints:
    """Each step's half, if samples of one half, or of one step, agree more than others do; otherwise zeros.

    This is a chi-square test, summed over the moves and scaled by their own scatter, which one rare event cannot pass.
    """
    middle, move = steps[len(steps) // 2], _runs(cells.move)
    total = sum_by(move, sums[:, 0])
    for group in (_runs(move, cells.step >= middle), np.arange(len(move))):
        count, summed, squares = np.moveaxis(sum_by(group, sums), 1, 0)
        owner = move[np.flatnonzero(np.diff(group, prepend=-1))]
        expected = -count * (count - 1) / np.maximum(total[owner] - 1, 1)
        agreement = sum_by(owner, (summed**2 - squares - expected) / np.maximum(count, 1))
        if (agreement.sum(axis=0) > _SIGNIFICANT_Z * np.sqrt(1 + np.square(agreement).sum(axis=0))).any():
            return (steps >= middle).astype(np.int64)
    return np.zeros(len(steps), np.int64)


def _changing(cells: Cells, sums: Floats) -> Bools:
    """The cells of the moves that change by themselves, at one step or from one on."""
    move = _runs(cells.move)
    whole = sum_by(move, sums)
    so_far = sums.cumsum(axis=0) - (whole.cumsum(axis=0) - whole)[move]
    evidence = np.maximum(_evidence(sums, whole[move]), _evidence(so_far, whole[move]))
    return np.bincount(move, evidence > _CAUTION + np.log(2 * sums[:, 0].size))[move] > 0
