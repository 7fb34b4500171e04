"""Hold a spec's `expect` lines against its ground truth."""

from dataclasses import replace

import numpy as np

from momdp_dsl.api.verification.report import Check, Verdict, precise
from momdp_dsl.api.verification.truth import Optimum, Truth, rounding_of
from momdp_dsl.fronts.indicators import hypervolume, shortfalls
from momdp_dsl.kernels.arrays import Bools, Floats
from momdp_dsl.language.diagnostics import counted
from momdp_dsl.language.meaning import Expectation


def check_expectation(line: Expectation, truth: Truth) -> Check:
    if isinstance(line.value, tuple):
        claimed = np.array(line.value, float).reshape(-1, len(truth.front.signs))
        return compare_fronts(claimed * truth.front.signs, truth.front, line.within)
    if line.utility is not None:
        best = truth.best(line.utility)
        return _compare_number(line.value, line.within, best.rounding.item(), best.points.item(), best.points.item())
    front, reference = truth.front, truth.subject.program.reference
    assert reference is not None
    low = hypervolume(front.points, reference * front.signs)
    high = low if front.is_exact else hypervolume(front.points + front.epsilon, reference * front.signs)
    check = _compare_number(line.value, line.within, rounding_of(np.array([[high]])).item(), low, high)
    return replace(check, notes=[front.doubt]) if check.verdict == "unsettled" else check


def compare_fronts(claimed: Floats, front: Optimum, within: float | Floats) -> Check:
    """The claim is that each point of either set is within `within` of one of the other, in every objective.

    A bounded front can refute that but never prove it: a point of the true front that is better than the known ones by
    a hair in one objective may be anything in the others.
    """
    slack = within + front.rounding
    if front.is_exact:
        missing, false = _far_from(claimed, front.points, slack), _far_from(front.points, claimed, slack)
    else:
        missing = uncovered(claimed + slack, front.points)
        is_beaten = ~uncovered(front.points - front.rounding, claimed + slack)
        false = is_beaten | uncovered(front.points + front.epsilon + slack, claimed)
    if missing.any() or false.any():
        return Check(
            verdict="fail",
            summary=f"{counted(int(missing.sum()), 'point')} missing, {false.sum():,} false",
            missing=front.shown(front.points[missing]),
            false=front.shown(claimed[false]),
            notes=[] if front.is_exact else [f"there may be more: {front.doubt}"],
        )
    if front.is_exact:
        return Check(verdict="pass", summary=counted(len(front.points), "point"))
    return Check(verdict="unsettled", summary=f"cannot settle it: {front.doubt}")


def uncovered(points: Floats, targets: Floats) -> Bools:
    """For each target, whether it beats every point in some objective."""
    return shortfalls(points, targets, np.ones(points.shape[1])) > 0


def _far_from(points: Floats, targets: Floats, slack: Floats) -> Bools:
    from scipy.spatial import KDTree

    with np.errstate(over="ignore"):
        points, targets = (np.nan_to_num(each / slack) for each in (points, targets))
    return np.asarray(KDTree(points).query(targets, p=np.inf)[0] > 1)


def _compare_number(claimed: float, within: float, rounding: float, low: float, high: float) -> Check:
    """The truth lies from `low` to `high`."""
    slack = within + rounding
    truth = precise(low) if low == high else f"between {precise(low)} and {precise(high)}"
    if claimed - slack <= low and high <= claimed + slack:
        return Check(verdict="pass", summary=truth)
    is_refuted = high < claimed - slack or low > claimed + slack
    verdict: Verdict = "fail" if is_refuted else "unsettled"
    summary = f"expected {precise(claimed)} within {within:g}, but it is {truth}"
    return Check(verdict=verdict, summary=summary if is_refuted else f"cannot settle it: {summary}")
