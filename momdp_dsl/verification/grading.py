"""Grade what a learner found against the optimum.

The gap is the least share of the ranges that must be added to the learned points for them to cover all that is
achievable. A bounded front and a sampled worth each leave it in an interval, and a verdict must hold for all of it.
"""

import math
from dataclasses import dataclass

import numpy as np

from momdp_dsl.base.text import counted, vector
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.pareto.indicators import additive_epsilon
from momdp_dsl.verification.expectations import uncovered
from momdp_dsl.verification.report import Check, Verdict
from momdp_dsl.verification.truth import Optimum

STANDARD_ERRORS = 4


@dataclass(frozen=True, eq=False)
class Answer:
    """A learner's output, maximised. A utility counts as a point with one coordinate."""

    worths: Floats | None  # of the policies that are sure to end; None if it gave no policies
    estimates: Floats
    standard_errors: Floats | None = None  # of `worths`, if any were sampled
    unending: int = 0
    notes: tuple[str, ...] = ()

    @property
    def points(self) -> Floats:
        return self.estimates if self.worths is None else self.worths

    @property
    def evaluation(self) -> str:
        return "unchecked" if self.worths is None else "exact" if self.standard_errors is None else "monte carlo"


def grade(answer: Answer, optimum: Optimum, ranges: Floats, tolerance: float, within: float) -> Check:
    points = answer.points + within
    noise = 0.0 if answer.standard_errors is None else STANDARD_ERRORS * answer.standard_errors
    allowance = tolerance * ranges
    lowered, raised = optimum.points - optimum.rounding, optimum.points + optimum.rounding
    missing = optimum.shown(optimum.points[uncovered(points + noise + allowance, lowered)])
    excess = optimum.shown(answer.estimates[uncovered(raised + optimum.epsilon + within + allowance, answer.estimates)])

    is_sure = not uncovered(points - noise + allowance, lowered + optimum.epsilon).any()
    if answer.worths is None:  # nothing but the claims can be graded, so they must be true as well
        is_sure &= not uncovered(raised + within + allowance, answer.estimates).any()
    false = excess if answer.worths is None else []
    verdict: Verdict = "fail" if missing or false else "pass" if is_sure else "unsettled"

    gap = additive_epsilon(points, optimum.points, ranges) if uncovered(points, lowered).any() else 0.0
    if math.isfinite(gap):
        summary = f"falls short by {100 * gap:.3g}% of the range; {100 * tolerance:g}% is allowed"
    else:
        summary = "learned no policy that is sure to end" if answer.unending else "learned nothing"
    notes = _notes(answer, optimum, ranges, verdict)
    if verdict == "pass" and gap > 0:  # a wide range can hide a real loss
        notes.append(
            f"in its own units, that is up to {vector(gap * ranges)} short, where {vector(allowance)} is allowed"
        )
    if false and (optimum.signs < 0).any():
        notes.append("an agent's vectors are read in the rewards' signs, which negate the minimised objectives")
    summary = f"claims {counted(len(false), 'value')} that no policy has, and {summary}" if false else summary
    return Check(
        verdict=verdict,
        summary=f"cannot settle it: {summary}" if verdict == "unsettled" else summary,
        missing=missing,
        false=false,
        overclaimed=[] if false else excess,
        notes=[*notes, *answer.notes],
        gap=gap if math.isfinite(gap) else None,
        evaluation=answer.evaluation,
    )


def _notes(answer: Answer, optimum: Optimum, ranges: Floats, verdict: Verdict) -> list[str]:
    notes = []
    if answer.worths is None:
        notes.append("it gave values without policies: it was not checked that it can achieve them")
    if answer.unending:
        notes.append(f"left out, because they may never end: {answer.unending:,} of its policies")
    if answer.standard_errors is not None:
        share = 100 * STANDARD_ERRORS * np.max(answer.standard_errors / ranges, initial=0.0)
        notes.append(f"worths are Monte Carlo means; {STANDARD_ERRORS} standard errors are {share:.2g}% of the range")
    if verdict == "unsettled" and not optimum.is_exact:
        notes.append(optimum.doubt)
    return notes
