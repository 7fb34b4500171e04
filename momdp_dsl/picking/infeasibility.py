"""What to say when nothing on a front meets the constraints: that no policy does, or that the front leaves it open."""

from contextlib import suppress

import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.text import number
from momdp_dsl.compiler.program import Program
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.picking.lotteries import best_lotteries
from momdp_dsl.picking.questions import Question, meeting, objective_level, texts_that_may_fall
from momdp_dsl.results.records import ConvexResult, FrontResult, Learned, OptimumResult, Result
from momdp_dsl.results.text import bound_of

_MIX = "a lottery over policies does; allow one with --mix"


class Infeasible(MomdpError):
    """No point meets the constraints. `index` and `point` are the nearest one's."""

    index: int
    point: Floats


def infeasible(program: Program, result: Result, points: Floats, question: Question, mix: bool) -> Infeasible:
    """`points` are the result's, with every objective maximised."""
    index = _nearest(points, question)
    point = points[index] * program.signs + 0.0
    amounts = ", ".join(f"{name} = {number(amount)}" for name, amount in zip(program.objectives, point, strict=True))
    lines = [
        f"no {'lottery over the front' if mix else 'point of the front'} has {question.wanted}",
        f"The nearest is point {index}: {amounts}",
    ]
    may_mix = not mix and all(constraint.is_linear for constraint in question.constraints)
    lottery_helps = may_mix and best_lotteries(points, [objective_level(program, 0)], question.conditions).usable
    fixes = [_MIX] if lottery_helps else []
    if (gaps := dict(_gaps(result, question, mix))) and not _is_ruled_out(program, result, points, question, mix):
        lines.append(f"This front does not settle whether some policy does: {'; '.join(gaps)}.")
        fixes += gaps.values()
    refusal = Infeasible("\n".join(lines), *fixes or ["relax a constraint"])
    refusal.index, refusal.point = index, point
    return refusal


def _nearest(points: Floats, question: Question) -> int:
    """The point with the least sum of misses, each as a share of that margin's range over the front."""
    misses, failures = np.zeros((2, len(points)))
    for condition in question.conditions:
        with suppress(MomdpError):  # an earlier condition guards this one, which has no value at some points
            fails = condition.holds.values(points) == 0
            failures += fails
            if condition.margin is None:
                misses += fails
            else:
                values = condition.margin.values(points)
                misses += (-values).clip(0) / (np.ptp(values) or 1)
    return int(np.lexsort((failures, misses))[0])


def _is_ruled_out(program: Program, result: Result, points: Floats, question: Question, mix: bool) -> bool:
    """Whether it is proved that no policy meets the constraints: no deterministic one, unless `mix`.

    Every return lies below a point raised by epsilon or, for lotteries and convex fronts, below a mean of such points.
    That bounds only the conditions that a better return cannot break.
    """
    if not isinstance(result, FrontResult) or isinstance(result, OptimumResult) or result.epsilon is None:
        return False
    ceiling = points + result.epsilon
    rising = [condition for condition in question.conditions if not condition.holds.shape.may_fall]
    with suppress(MomdpError):  # a condition has no value above the front
        if not mix and not isinstance(result, ConvexResult):
            return len(meeting(ceiling, rising)) == 0
        if len(meeting(ceiling.max(axis=0, keepdims=True), rising)) == 0:
            return True
        linear = [condition for condition in rising if condition.is_linear]
        return best_lotteries(ceiling, [objective_level(program, 0)], linear).best is None
    return False


def _gaps(result: Result, question: Question, mix: bool) -> list[tuple[str, str]]:
    """Each way in which a policy may be missing from the front, with what to try."""
    if not isinstance(result, FrontResult):
        return [("the result has one policy, made for a utility", "solve for the front, with --algo exact")]
    if isinstance(result, OptimumResult):
        return [(f"the result has one policy, made for {result.question}", "solve for the front, without --weights")]
    gaps = []
    if isinstance(result, Learned):
        gaps.append(("it was learned", "learn with more --steps, or solve with --algo exact"))
    elif not result.exact:
        reason = f"it is bounded, with {bound_of(result)}"
        gaps.append((reason, "solve again with a smaller --epsilon or a longer --time-limit"))
    if isinstance(result, ConvexResult) and not mix:
        gaps.append(("a convex front has only the vertices", "solve with --algo exact, for the points between them"))
    if falling := texts_that_may_fall([condition.holds for condition in question.conditions]):
        reason = f"`{' and '.join(falling)}` may favour a worse return, and a front has no dominated policy"
        gaps.append((reason, "ask only that objectives be good enough, or add one that goes the other way to the spec"))
    return gaps
