"""Answering a question with one point of a front, or with a lottery over several."""

import numpy as np

from momdp_dsl.compiler.program import Program
from momdp_dsl.decisions.mixing import best_lottery
from momdp_dsl.decisions.points import Odds, mean_of
from momdp_dsl.decisions.questions import Level, Question, objective_level
from momdp_dsl.errors import MomdpError
from momdp_dsl.fronts.hulls import vertices
from momdp_dsl.fronts.workspace import tolerance_for
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.language.operators import NOISE
from momdp_dsl.results.text import number

_WORTH_A_LOTTERY = 1e-9  # a smaller gain, as a share of the score, may be the linear program's rounding


class Infeasible(MomdpError):
    """No point meets the constraints. `index` and `point` are the nearest one's."""

    index: int
    point: Floats


def answer(program: Program, points: Floats, question: Question, mix: bool) -> Odds:
    """`points` has every objective maximised. Raises Infeasible."""
    # Thresholds aside and then by each objective, so that no tie goes to a dominated point.
    levels = [*question.levels, *(Level(level.score) for level in question.levels if level.enough < np.inf)]
    levels += [objective_level(program, objective) for objective in range(len(program.objectives))]
    single = _best_point(points, question, levels)
    lottery = _lottery(points, question, levels) if mix else None
    if lottery and (single is None or _beats(mean_of(points, lottery), points[single], points, question.levels)):
        return lottery
    if single is None:
        raise _infeasible(program, points, question, levels, mix)
    return {single: 1.0}


def _best_point(points: Floats, question: Question, levels: list[Level]) -> int | None:
    kept = np.arange(len(points))
    for constraint in question.constraints:
        kept = kept[constraint.holds.values(points[kept]) != 0]
    if len(kept) == 0:
        return None
    for level in levels:
        scores = level.score.values(points[kept]).clip(max=level.enough)
        size = np.abs(scores).max() if level.score.shape.is_linear else abs(scores.max())
        kept = kept[scores >= scores.max() - NOISE * size]
    return int(kept[0])


def _lottery(points: Floats, question: Question, levels: list[Level]) -> Odds | None:
    for constraint in question.constraints:
        if not constraint.is_linear:
            raise MomdpError(
                f"--mix needs linear constraints with <=, >= or == (not < or >), "
                f"and `{constraint.holds.text}` is not one"
            )
    margins = [margin for constraint in question.constraints for margin in constraint.margins]
    kept = np.arange(len(points))
    formulas = [*margins, *(level.score for level in levels)]
    if points.shape[1] == 2 and not any(formula.shape.may_fall for formula in formulas):
        kept = np.sort(vertices(points, tolerance_for(points))[0])
    probabilities = best_lottery(points[kept], levels, margins)
    if probabilities is None:
        return None
    return {int(kept[place]): float(probabilities[place]) for place in np.flatnonzero(probabilities)}


def _beats(mixed: Floats, single: Floats, points: Floats, levels: list[Level]) -> bool:
    """By the question's own levels or, where they tie, by dominating."""
    for level in levels:
        new, old = level.score.values(np.array([mixed, single])).clip(max=level.enough)
        if abs(new - old) > _WORTH_A_LOTTERY * max(abs(new), abs(old)):
            return bool(new > old)
    gain, rounding = mixed - single, _WORTH_A_LOTTERY * np.abs(points).max(axis=0)
    return bool((gain >= -rounding).all() and (gain > rounding).any())


def _infeasible(program: Program, points: Floats, question: Question, levels: list[Level], mix: bool) -> Infeasible:
    """The nearest point has the least sum of misses, each as a share of that margin's range over the front."""
    misses = np.zeros(len(points))
    for constraint in question.constraints:
        misses += (constraint.holds.values(points) == 0) * (NOISE if constraint.margins else 1)
        for margin in constraint.margins:
            values = margin.values(points)
            misses += (-values).clip(0) / (np.ptp(values) or 1)
    index = int(misses.argmin())
    point = points[index] * program.signs + 0.0
    wanted = " and ".join(constraint.holds.text for constraint in question.constraints)
    amounts = ", ".join(f"{name} = {number(amount)}" for name, amount in zip(program.objectives, point, strict=True))
    may_mix = not mix and all(constraint.is_linear for constraint in question.constraints)
    lottery_helps = may_mix and _lottery(points, question, levels[-1:]) is not None
    refusal = Infeasible(
        f"no {'lottery over the front' if mix else 'point of the front'} has {wanted}\n"
        f"The nearest is point {index}: {amounts}\n"
        f"fix: {'a lottery over policies does; allow one with --mix' if lottery_helps else 'relax a constraint'}"
    )
    refusal.index, refusal.point = index, point
    return refusal
