"""`md.hypervolume` and the other indicators that `compare` reports, in the user's terms.

Each takes a result with a front, or rows of numbers. Rows are read in the `senses` of a result beside them, or in those
given: "maximize" or "minimize" for each objective. Without either, every objective is maximised.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.pareto import indicators

_SIGNS = {"maximize": 1.0, "minimize": -1.0}


class HasFront(Protocol):
    @property
    def front(self) -> Floats | None: ...


Points = HasFront | ArrayLike
Senses = Sequence[str] | None


def hypervolume(points: Points, reference: ArrayLike | None = None, *, senses: Senses = None) -> float:
    """The volume between the points and the reference, by default a result's own. A point that does not beat the
    reference in every objective adds nothing.
    """
    reference = getattr(points, "reference", None) if reference is None else reference
    if reference is None:
        raise MomdpError("a hypervolume needs a reference point", "pass one that every point of interest beats")
    origin = _vector("reference", reference)
    signs = _signs(len(origin), senses, points)
    return indicators.hypervolume(_rows("points", points, len(origin)) * signs, origin * signs)


def additive_epsilon(points: Points, truth: Points, *, ranges: ArrayLike | None = None, senses: Senses = None) -> float:
    """The least amount, from 0, by which the points must improve in every objective to cover those of `truth`.

    With `ranges`, it is a share of each objective's range: the `gap` of `verify` and `compare`.
    """
    found, best = _maximised(points, truth, senses)
    scale = np.ones(best.shape[1]) if ranges is None else _vector("ranges", ranges)
    if len(scale) != best.shape[1] or (scale <= 0).any():
        raise MomdpError(f"`ranges` needs {best.shape[1]} positive numbers, not {ranges!r:.60}")
    return indicators.additive_epsilon(found, best, scale)


def igd(points: Points, truth: Points, *, senses: Senses = None) -> float:
    """The inverted generational distance: the mean Euclidean distance from a point of `truth` to the nearest point."""
    found, best = _maximised(points, truth, senses)
    return indicators.inverted_generational_distance(found, best) if len(found) else math.inf


def utility_loss(points: Points, truth: Points, *, weights: ArrayLike | None = None, senses: Senses = None) -> float:
    """The mean, over the rows of `weights`, of how far the points' best weighted sum falls short of that of `truth`.

    By default there are 1,000 fixed weights, uniform on the simplex. A minimised objective counts against.
    """
    found, best = _maximised(points, truth, senses)
    width = best.shape[1]
    rows = (
        indicators.uniform_weights(indicators.WEIGHTS, width) if weights is None else _rows("weights", weights, width)
    )
    if len(rows) == 0:
        raise MomdpError("`weights` has no row")
    if (rows < 0).any():
        raise MomdpError("`weights` cannot be negative", "a minimised objective counts against by its sense")
    if len(found) == 0:
        return math.inf
    losses = indicators.best_weighted_sums(best, rows) - indicators.best_weighted_sums(found, rows)
    return float(np.maximum(losses, 0).mean())


def _maximised(points: Points, truth: Points, senses: Senses) -> tuple[Floats, Floats]:
    best = _rows("truth", truth, None)
    if len(best) == 0:
        raise MomdpError("`truth` has no point")
    found, signs = _rows("points", points, best.shape[1]), _signs(best.shape[1], senses, points, truth)
    return found * signs, best * signs


def _signs(objectives: int, given: Senses, *sets: Points) -> Floats:
    known = [list(each) for each in (given, *(getattr(points, "senses", None) for points in sets)) if each is not None]
    senses = known[0] if known else ["maximize"] * objectives
    if len(senses) != objectives or not all(isinstance(sense, str) and sense in _SIGNS for sense in senses):
        raise MomdpError(f'each of the {objectives} objectives needs "maximize" or "minimize", not {senses!r:.60}')
    for other in known:
        if other != senses:
            raise MomdpError(f"the senses disagree: {senses} and {other}")
    return np.array([_SIGNS[sense] for sense in senses])


def _rows(name: str, given: Any, width: int | None) -> Floats:
    with suppress(TypeError, ValueError):
        rows = np.array(list(getattr(given, "front", given)), float)
        if len(rows) == 0:
            return np.zeros((0, width or 0))
        if rows.ndim == 2 and rows.size and width in (None, rows.shape[1]) and np.isfinite(rows).all():
            return rows
    numbers = "finite numbers" if width is None else f"{width} finite numbers"
    shown = f"a {type(given).__name__}" if hasattr(given, "senses") else f"{given!r:.60}"
    raise MomdpError(f"`{name}` must have rows of {numbers}, and is {shown}")


def _vector(name: str, given: Any) -> Floats:
    with suppress(TypeError, ValueError):
        vector = np.array(given, float)
        if vector.ndim == 1 and len(vector) and np.isfinite(vector).all():
            return vector
    raise MomdpError(f"`{name}` needs a finite number for each objective, not {given!r:.60}")
