"""The best lottery over a front's policies. Its expected return is the weighted mean of their points.

With linear scores this is one linear program per level, in exact fractions. For any other score it is a search: each
point tried rules out the half-space behind the score's gradient there (Plastria's cutting planes), which finds the best
lottery if the score is quasi-concave, and is only ever kept if it does better and meets the constraints.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.language.operators import NOISE
from momdp_dsl.pareto.hulls import vertices
from momdp_dsl.picking.questions import Condition, Formula, Level, meeting
from momdp_dsl.picking.simplex import Vertex, best_vertex
from momdp_dsl.results.points import Odds, mean_of

# If no lottery meets the constraints exactly, these shares of a margin's size are forgiven in turn.
_FORGIVEN = (1e-15, NOISE / 4)
# Each time that rounding the probabilities breaks a constraint, that constraint is tightened by the next share.
_IN_HAND = (0.0, 1e-15, 1e-13, 2 * NOISE)
_TOLERANCES = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
_ROUNDING = 1e-12  # of the largest probability that a point can have
_CUTS = 120
# As shares of each objective's range: the step into the hull, a finite difference, and the region at which to stop.
_INWARD, _DIFFERENCE, _FINEST = 1e-6, 1e-10, 1e-9


class Lotteries(NamedTuple):
    best: Odds | None  # None proves that no lottery meets the constraints
    usable: Odds | None  # the best found that still meets them in floating point, by the test that a point must pass


def best_lotteries(points: Floats, levels: list[Level], conditions: list[Condition]) -> Lotteries:
    """The conditions must be linear."""
    margins, sizes = np.zeros((2, len(conditions), len(points)))
    for row, condition in enumerate(conditions):
        assert condition.margin is not None
        margins[row] = condition.margin.values(points)
        sizes[row] = condition.margin.sizes(points)

    best = _best_in_turn(points, levels, conditions, margins)
    if best is None:
        found = (_best_in_turn(points, levels, conditions, margins + share * sizes) for share in _FORGIVEN)
        forgiven = next((odds for odds in found if odds and _meets(points, odds, conditions)), None)
        return Lotteries(forgiven, forgiven)
    usable: Odds | None = best
    breaches = np.zeros(len(conditions), np.int64)
    while usable and any(is_broken := [not _meets(points, usable, [condition]) for condition in conditions]):
        breaches += is_broken
        if breaches.max() == len(_IN_HAND):
            return Lotteries(best, None)
        usable = _best_in_turn(points, levels, conditions, margins - np.take(_IN_HAND, breaches)[:, None] * sizes)
    return Lotteries(best, usable)


def _meets(points: Floats, odds: Odds, conditions: list[Condition]) -> bool:
    return len(meeting(mean_of(points, odds)[None], conditions)) == 1


def _best_in_turn(points: Floats, levels: list[Level], conditions: list[Condition], rows: Floats) -> Odds | None:
    """Each level chooses among the lotteries that are best by those before it."""
    columns, best = np.arange(len(points)), None
    for place, level in enumerate(levels):
        scores = level.score.values(points[columns])
        if (vertex := best_vertex(scores, rows)) is None:
            return best
        best = _odds_of(vertex, columns)
        if not level.score.shape.is_linear:  # only the first level can be so
            return _searched(points, levels[place:], conditions, rows, best)
        if level.enough < np.inf and vertex.value >= level.enough:
            rows = np.vstack([rows, scores - level.enough])
        else:
            columns, rows = columns[vertex.ties], np.vstack([rows, -rows[vertex.binding]])[:, vertex.ties]
            if len(columns) == 1:
                break
    return best


def _odds_of(vertex: Vertex, columns: Ints) -> Odds:
    return {int(columns[column]): float(share) for column, share in vertex.shares.items()}


def _searched(points: Floats, levels: list[Level], conditions: list[Condition], rows: Floats, start: Odds) -> Odds:
    score, kept = levels[0].score, np.arange(len(points))
    if points.shape[1] == 2 and not any(part.shape.may_fall for part in (score, *(each.holds for each in conditions))):
        kept = np.union1d(vertices(points)[0], list(start))
    first = np.array([start.get(column, 0.0) for column in kept.tolist()])
    shares = _search(points[kept], score, conditions, rows[:, kept], first)
    best = {int(kept[place]): float(shares[place]) for place in np.flatnonzero(shares)}
    if score.shape.may_fall:
        return best
    mean = mean_of(points, best)
    for share in (0.0, *_FORGIVEN):
        no_worse = np.vstack([rows, (points - mean + share * (np.abs(points) + np.abs(mean))).T])
        if (improved := _best_in_turn(points, levels[1:], conditions, no_worse)) and _meets(
            points, improved, conditions
        ):
            return improved
    return best


def _search(points: Floats, score: Formula, conditions: list[Condition], rows: Floats, start: Floats) -> Floats:
    # A point far outside a constraint can have only a small probability, its cap. Scaling each point by its cap keeps
    # a far one from swamping the others.
    most_to_spare = rows.max(axis=1, keepdims=True).clip(0)
    caps = np.divide(most_to_spare, most_to_spare - rows, out=np.ones_like(rows), where=rows < 0).min(axis=0, initial=1)
    ranges, random = np.ptp(caps[:, None] * (points - start @ points), axis=0), np.random.default_rng(0)
    limits, steps = [_scaled(row * caps) for row in rows], np.diag(_DIFFERENCE * ranges)
    cuts: list[Floats] = []
    best, trial, highest = start, start, -np.inf
    with suppress(MomdpError):  # the search has left the returns for which the score is defined
        while len(cuts) < _CUTS:
            here = trial @ points
            if (value := score.values(here[None])[0]) > highest and len(meeting(here[None], conditions)):
                best, highest = trial, value
            # A tie within `min`, or a root at zero, would spoil the gradient; a step into the hull leaves both.
            inside = here + _INWARD * (caps * random.dirichlet(np.ones(len(points)))) @ (points - here)
            slope = _scaled(score.values(inside + steps) - score.values(inside[None]))
            cuts.append((points - here) / np.where(ranges > 0, ranges, 1) @ slope)
            deepest = _deepest(caps, limits, cuts)
            if deepest is None or min(cut @ deepest for cut in cuts) < _FINEST:
                break
            trial = _repaired(deepest, rows) if not len(meeting((deepest @ points)[None], conditions)) else deepest
    return best


def _scaled(row: Floats) -> Floats:
    return row / (np.abs(row).max() or 1.0)


def _deepest(caps: Floats, limits: list[Floats], cuts: list[Floats]) -> Floats | None:
    """A candidate for the probabilities with the largest least mean cut. HiGHS may break a limit by a little."""
    from scipy.optimize import linprog

    # One more variable lies below every cut.
    below = np.column_stack([-np.vstack([*limits, caps * cuts]), [0] * len(limits) + [1] * len(cuts)])
    solved = linprog(
        -np.append(np.zeros(len(caps)), 1),
        A_ub=below,
        b_ub=np.zeros(len(below)),
        A_eq=[np.append(caps, 0)],
        b_eq=[1],
        bounds=np.vstack([np.tile([0, 1], (len(caps), 1)), [-np.inf, np.inf]]),
        method="highs-ds",
        options=_TOLERANCES | {"presolve": False},
    )
    if not solved.success:
        return None
    probabilities = caps * np.where(solved.x[:-1] > _ROUNDING, solved.x[:-1], 0.0)
    return probabilities / probabilities.sum()


def _repaired(trial: Floats, rows: Floats) -> Floats:
    """The lottery that meets the rows and has the largest share of `trial`."""
    vertex = best_vertex(np.append(np.zeros(len(trial)), 1), np.column_stack([rows, rows @ trial]))
    assert vertex is not None
    shares = np.zeros(len(trial) + 1)
    shares[list(vertex.shares)] = [float(share) for share in vertex.shares.values()]
    return shares[:-1] + shares[-1] * trial
