"""The atoms that carry a distribution of returns, and how a temporal-difference target is put back onto them.

An atom is a return still to come. Both supports are fitted to the returns seen, so neither needs bounds.
"""

from abc import ABC, abstractmethod
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from momdp_dsl.base.errors import LimitError
from momdp_dsl.base.limits import Limit
from momdp_dsl.kernels.arrays import Floats, Ints, SmallInts
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.kernels.rows import number_rows
from momdp_dsl.learners.cdqn.options import GRID_ATOMS, SEEN_ATOMS
from momdp_dsl.learners.features import Singles
from momdp_dsl.learners.memo import RowMemo, bits
from momdp_dsl.learners.projection import onto_grid

ATOMS = Limit("MOMDP_MAX_ATOMS", 5_000, "atoms")

_SAME = 1e-9  # of an objective's range: closer returns differ by rounding only
_WORTH_MOVING = 1.5  # moving atoms disturbs the network, so they must lie this much further off than new ones would
_NEGLIGIBLE = 1e-7  # a probability
_USUAL_SHARE = 0.8  # of the atoms
_BLOCK = 512  # points


class Backup(NamedTuple):
    """For each of some steps, the distribution of reward + discount * atom."""

    rewards: Floats
    discounts: Floats  # 0 where the step ended the episode
    probabilities: Floats  # steps x atoms
    scores_after: Floats  # each atom's utility after the step, which is that of reward + discount * atom before it
    scores_before: Floats


class Support(ABC):
    """A new one has the single atom 0."""

    atoms: Floats  # atoms x objectives
    most: int  # the limit on its atoms, however many returns it has to cover
    description: str

    @abstractmethod
    def covering(self, returns: Floats, extremes: Floats, usual: Floats | None = None) -> "Support":
        """This support if it serves for `returns`, or else one that does.

        `extremes` score furthest out, and `usual` returns deserve the finest atoms.
        """

    @abstractmethod
    def project(self, backup: Backup) -> Floats:
        """The backup's distributions on the atoms: steps x atoms."""

    def with_worths(self, distributions: Singles, scores: Singles, worths: Singles) -> Singles:
        """Distributions like these whose mean scores are `worths`, as far as the atoms' scores reach."""
        masses, before = distributions.astype(np.float64), scores.astype(np.float64)
        unmoved = np.tile(np.arange(len(self.atoms), dtype=np.int32), (len(worths), 1))
        after, shifted = before + (worths - np.vecdot(masses, before))[:, None], np.zeros_like(masses)
        _split(unmoved, self._neighbours, masses, after, before, shifted)
        return shifted.astype(np.float32)

    @cached_property
    def _neighbours(self) -> SmallInts:
        """For each atom, all atoms by their distance from it."""
        points = self.atoms / _units(self.atoms)
        return np.array([np.square(points - point).sum(axis=1).argsort(kind="stable") for point in points], np.int32)


def new_support(kind: str, atoms: int | None, objectives: int) -> Support:
    if kind == "grid":
        count = atoms or GRID_ATOMS
        check_size(count**objectives, f"a grid of {count}^{objectives} = ", "use the default support or fewer --atoms")
        return Grid(count, np.zeros(objectives), np.zeros(objectives))
    check_size(atoms or SEEN_ATOMS, "a support of ", "use fewer --atoms")
    return Seen(atoms or SEEN_ATOMS, np.zeros((1, objectives)))


def check_size(size: int, subject: str, fix: str) -> None:
    if size > ATOMS.value:
        amount = f"{size:,}" if size < 10**30 else "over 10^30"
        raise LimitError(
            ATOMS.cause(f"{subject}{amount} atoms"),
            f"{fix}, or raise the limit with the environment variable {ATOMS.variable}",
        )


class Grid(Support):
    """The paper's support: `count` evenly spaced atoms per objective, or one if the objective never varies.

    The projection is multilinear. It keeps the mass, and the mean of whatever lies inside the grid.
    """

    description = "a grid of atoms"

    def __init__(self, count: int, low: Floats, high: Floats) -> None:
        self.count, self.low, self.high, self.most = count, low, high, count ** len(low)
        self.sizes = np.where(high > low, count, 1)
        axes = [np.linspace(*axis) for axis in zip(low, high, self.sizes, strict=True)]
        self.atoms = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(low))

    def covering(self, returns: Floats, extremes: Floats, usual: Floats | None = None) -> "Grid":
        low, high = returns.min(axis=0), returns.max(axis=0)
        slack = _SAME * (high - low)
        if (low >= self.low - slack).all() and (high <= self.high + slack).all():
            return self
        return Grid(self.count, low, high)

    def project(self, backup: Backup) -> Floats:
        return onto_grid(self.low, self.high, self.sizes, backup.rewards, backup.discounts, backup.probabilities)


class Seen(Support):
    """The returns seen: all of them while there are at most `most`, and then that many, spread evenly among them.

    A moved atom goes to the nearest atom. If that one scores differently, it is split with the nearest whose score errs
    the other way. So the projection keeps the mass and the expected utility, however few the atoms,
    as long as the moved atom's score lies among theirs.
    """

    description = "seen returns as atoms"

    def __init__(self, most: int, atoms: Floats) -> None:
        self.most, self.atoms = most, atoms

    def covering(self, returns: Floats, extremes: Floats, usual: Floats | None = None) -> "Seen":
        chosen, serves = returns[:0], True
        for points, most in ((usual, int(self.most * _USUAL_SHARE)), (returns, self.most)):
            if points is not None and len(points):
                points, units = _distinct(np.vstack([chosen, points])), _units(points)
                numbers, radius = _farthest_first(points / units, len(chosen), most)
                chosen = points[numbers]
                serves &= nearest_atoms(points, self.atoms, units)[1].max() <= max(_WORTH_MOVING * radius, _SAME)
        atoms = self.atoms if serves and len(self.atoms) >= len(chosen) else chosen
        # No mixture of atoms is worth more than the best of them, so the extremes displace the atoms chosen last.
        extremes = _distinct(extremes)[: self.most // 2]
        if (nearest_atoms(extremes, atoms, _units(returns))[1] > _SAME).any():
            atoms = _distinct(np.vstack([extremes, atoms]))[: self.most]
        return self if atoms is self.atoms else Seen(self.most, atoms)

    def project(self, backup: Backup) -> Floats:
        landings = self._landings(np.concatenate([backup.discounts[:, None], backup.rewards], axis=1))
        projected = np.zeros_like(backup.probabilities)
        _split(landings, self._neighbours, backup.probabilities, backup.scores_after, backup.scores_before, projected)
        return projected

    @cached_property
    def _landings(self) -> RowMemo:
        """For a discount and a reward, the atom nearest to where each atom moves."""
        return RowMemo(
            partial(_landings, self.atoms, _units(self.atoms)), 1 + self.atoms.shape[1], len(self.atoms), np.int32
        )


def _landings(atoms: Floats, units: Floats, moves: Floats) -> Ints:
    moved = moves[:, None, 1:] + moves[:, None, :1] * atoms
    return nearest_atoms(moved.reshape(-1, atoms.shape[1]), atoms, units)[0].reshape(len(moves), -1)


@kernel
def _split(
    landings: SmallInts, neighbours: SmallInts, probabilities: Floats, after: Floats, before: Floats, projected: Floats
) -> None:
    for step in range(len(landings)):
        scores = before[step]
        lowest = highest = scores[0]
        for score in scores:
            lowest, highest = min(lowest, score), max(highest, score)
        for atom in range(len(scores)):
            near, mass = landings[step, atom], probabilities[step, atom]
            error = scores[near] - min(max(after[step, atom], lowest), highest)
            if mass > _NEGLIGIBLE and abs(error) > _SAME * (highest - lowest):
                for other in neighbours[near]:
                    reach = (scores[near] - scores[other]) / error
                    if reach >= 1 - _SAME:
                        share = mass / max(reach, 1.0)
                        projected[step, other] += share
                        mass -= share
                        break
            projected[step, near] += mass


def _distinct(points: Floats) -> Floats:
    return number_rows(bits(points))[0].view(np.float64)


def _units(points: Floats) -> Floats:
    """Each objective's spread, so that distances depend neither on its scale nor on a few disasters."""
    spread, size = np.ptp(points, axis=0), np.abs(points).max(axis=0)
    inner = np.ptp(np.quantile(points, [0.15, 0.85], axis=0), axis=0)
    spread = np.where(inner > _SAME * size, inner, spread)
    return np.where(spread > _SAME * size, spread, np.where(size > 0, size, 1.0))


def _farthest_first(points: Floats, given: int, most: int) -> tuple[list[int], float]:
    """Up to `most` centres, and how far a point can be from the nearest.

    The first `given` points are centres. Each further one is the point farthest from those before.
    """
    chosen: list[int] = []
    squares = np.full(len(points), np.inf)
    columns = np.ascontiguousarray(points.T)
    while len(chosen) < most and squares.max() > _SAME**2:
        farthest = squares.argmax() if chosen else points.sum(axis=1).argmax()
        chosen.append(len(chosen) if len(chosen) < given else int(farthest))
        np.minimum(squares, np.square(columns - columns[:, chosen[-1], None]).sum(axis=0), out=squares)
    return chosen, float(np.sqrt(squares.max()))


def nearest_atoms(points: Floats, atoms: Floats, units: Floats | None = None) -> tuple[Ints, Floats]:
    """Each point's nearest atom, and its distance in `units`."""
    units = _units(atoms) if units is None else units
    nearest, squares = np.zeros(len(points), np.int64), np.full(len(points), np.inf)
    _nearest(np.ascontiguousarray((points / units).T), atoms / units, np.empty(_BLOCK), nearest, squares)
    return nearest, np.sqrt(squares)


@kernel
def _nearest(columns: Floats, atoms: Floats, room: Floats, nearest: Ints, squares: Floats) -> None:
    """A block of points at a time, in loops that the compiler can vectorise."""
    for first in range(0, len(nearest), len(room)):
        best, least = nearest[first : first + len(room)], squares[first : first + len(room)]
        for atom in range(len(atoms)):
            for point in range(len(best)):
                room[point] = 0.0
            for axis in range(len(columns)):
                place, column = atoms[atom, axis], columns[axis, first:]
                for point in range(len(best)):
                    room[point] += (column[point] - place) * (column[point] - place)
            for point in range(len(best)):
                best[point] = atom if room[point] < least[point] else best[point]
                least[point] = min(least[point], room[point])
