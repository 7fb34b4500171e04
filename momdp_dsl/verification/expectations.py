"""Hold a spec's `expect` lines against its ground truth."""

from dataclasses import replace

import numpy as np

from momdp_dsl.base.text import counted
from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.language.meaning import Expectation
from momdp_dsl.pareto.indicators import hypervolume, shortfalls
from momdp_dsl.verification.report import Check, Verdict, precise
from momdp_dsl.verification.truth import Optimum, Truth


def check_expectation(line: Expectation, truth: Truth) -> Check:
    if isinstance(line.value, tuple):
        claimed = np.array(line.value, float).reshape(-1, len(truth.front.signs))
        return compare_fronts(claimed * truth.front.signs, truth.front, line.within)
    if line.utility is not None:
        best = truth.best(line.utility)
        return _compare_number(line.value, line.within, best.rounding.item(), best.points.item(), best.points.item())
    front, reference = truth.front, truth.compiled.program.reference
    assert reference is not None
    low = hypervolume(front.points, reference * front.signs)
    high = low if front.is_exact else hypervolume(front.points + front.epsilon, reference * front.signs)
    check = _compare_number(line.value, line.within, 0.0, low, high)
    if check.verdict != "pass":  # each point's own rounding may explain the miss
        rounding = hypervolume(front.points + front.rounding, reference * front.signs) - low
        check = _compare_number(line.value, line.within, rounding, low, high)
    return replace(check, notes=[front.doubt]) if check.verdict == "unsettled" else check


def compare_fronts(claimed: Floats, front: Optimum, within: float | Floats) -> Check:
    """The claim is that each point of either set is within `within` of one of the other, in every objective.

    A bounded front can refute that but never prove it: a point of the true front that is better than the known ones by
    a hair in one objective may be anything in the others.
    """
    if front.is_exact:
        missing, false = unmatched(front.points, _reach(within, front.rounding), claimed)
    else:
        lowered = front.points - front.rounding
        missing = uncovered(claimed + within, lowered)
        is_beaten = ~uncovered(lowered, claimed + within)
        false = is_beaten | uncovered(front.points + front.rounding + front.epsilon + within, claimed)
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


def _reach(within: float | Floats, rounding: float | Floats) -> Floats:
    """How far a claim may be off. A wider `within` covers the rounding itself, and gets only a little at its edge."""
    return np.maximum(within + rounding / 200, rounding)


def uncovered(points: Floats, targets: Floats) -> Bools:
    """For each target, whether it beats every point in some objective."""
    return shortfalls(points, targets, np.ones(points.shape[1])) > 0


def unmatched(points: Floats, reach: Floats, others: Floats) -> tuple[Bools, Bools]:
    """The points with none of the others within their own reach, and the others that are within reach of no point."""
    order = np.argsort(others[:, 0])
    lonely, stray = np.ones(len(points), np.bool_), np.ones(len(others), np.bool_)
    low, high = np.ascontiguousarray(points - reach), np.ascontiguousarray(points + reach)
    others = np.ascontiguousarray(others[order])
    _match(low, high, others, others[:, 0].searchsorted(low[:, 0]), lonely, stray)
    return lonely, stray[np.argsort(order)]


@kernel
def _match(low: Floats, high: Floats, others: Floats, first: Ints, lonely: Bools, stray: Bools) -> None:
    for point in range(len(low)):
        other = first[point]
        while other < len(others) and others[other, 0] <= high[point, 0]:
            is_inside = True
            for objective in range(1, low.shape[1]):
                is_inside &= low[point, objective] <= others[other, objective] <= high[point, objective]
            if is_inside:
                lonely[point] = stray[other] = False
            other += 1


def _compare_number(claimed: float, within: float, rounding: float, low: float, high: float) -> Check:
    """The truth lies from `low` to `high`."""
    slack = _reach(within, rounding)
    truth = precise(low) if low == high else f"between {precise(low)} and {precise(high)}"
    if claimed - slack <= low and high <= claimed + slack:
        return Check(verdict="pass", summary=truth)
    is_refuted = high < claimed - slack or low > claimed + slack
    verdict: Verdict = "fail" if is_refuted else "unsettled"
    summary = f"expected {precise(claimed)} within {within:g}, but it is {truth}"
    return Check(verdict=verdict, summary=summary if is_refuted else f"cannot settle it: {summary}")
