"""The best lottery over a front's policies. Its expected return is the weighted mean of their points.

With linear scores this is one linear program per level, and exact. For any other score it is a search: each point tried
rules out the half-space behind the score's gradient there (Plastria's cutting planes), which finds the best lottery if
the score is quasi-concave, and is only ever kept if it does better.
"""

from contextlib import suppress

import numpy as np

from momdp_dsl.decisions.questions import Formula, Level
from momdp_dsl.errors import MomdpError
from momdp_dsl.kernels.arrays import Floats

_TOLERANCES = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
_ROUNDING = 1e-12  # of a probability
_CUTS = 120
# As shares of each objective's range: the step into the hull, a finite difference, and the region at which to stop.
_INWARD, _DIFFERENCE, _FINEST = 1e-6, 1e-10, 1e-9


def best_lottery(points: Floats, levels: list[Level], margins: list[Formula]) -> Floats | None:
    """A probability for each point, or None if no lottery keeps every margin from being negative."""
    rows, best = [_scaled(margin.values(points)) for margin in margins], None
    for level in levels:
        if not level.score.shape.is_linear:
            best = _search(points, level.score, rows)
            if best is None or level.score.shape.may_fall:
                break
            rows += map(_scaled, (points - best @ points).T)  # the later levels may only improve on it
            continue
        scores = level.score.values(points)
        if (found := _maximise(_scaled(scores - scores.min()), rows)) is None:
            break  # at a later level, only rounding does this
        best = found
        rows.append(_scaled(scores - min(float(scores @ best), level.enough)))
    return best


def _scaled(row: Floats) -> Floats:
    return row / (np.abs(row).max() or 1.0)


def _maximise(gains: Floats, rows: list[Floats], cuts: list[Floats] | None = None) -> Floats | None:
    """The probabilities with no row's mean negative and the largest mean gain or, given cuts, least mean cut."""
    from scipy.optimize import linprog

    count, cuts = len(gains), cuts or []
    # One more variable lies below every cut.
    below = np.column_stack([-np.reshape([*rows, *cuts], (-1, count)), [0] * len(rows) + [1] * len(cuts)])
    solved = linprog(
        -np.append(gains, bool(cuts)),
        A_ub=below,
        b_ub=np.zeros(len(below)),
        A_eq=[np.append(np.ones(count), 0)],
        b_eq=[1],
        bounds=np.vstack([np.tile([0, np.inf], (count, 1)), [-np.inf, np.inf]]),
        method="highs-ds",
        options=_TOLERANCES | {"presolve": False},
    )
    if not solved.success:
        return None
    probabilities = np.where(solved.x[:-1] > _ROUNDING, solved.x[:-1], 0.0)
    return probabilities / probabilities.sum()


def _search(points: Floats, score: Formula, rows: list[Floats]) -> Floats | None:
    ranges, random = np.ptp(points, axis=0), np.random.default_rng(0)
    cuts: list[Floats] = []
    steps = np.diag(_DIFFERENCE * ranges)
    best = trial = _maximise(_scaled(score.values(points)), rows)
    highest = -np.inf
    with suppress(MomdpError):  # the search has left the returns for which the score is defined
        while trial is not None and len(cuts) < _CUTS:
            here = trial @ points
            if (value := score.values(here[None])[0]) > highest:
                best, highest = trial, value
            # A tie within `min`, or a root at zero, would spoil the gradient; a step into the hull leaves both.
            inside = here + _INWARD * (random.dirichlet(np.ones(len(points))) @ points - here)
            slope = _scaled(score.values(inside + steps) - score.values(inside[None]))
            cuts.append((points - here) / np.where(ranges > 0, ranges, 1) @ slope)
            trial = _maximise(np.zeros(len(points)), rows, cuts)
            if trial is not None and min(cut @ trial for cut in cuts) < _FINEST:
                break
    return best
