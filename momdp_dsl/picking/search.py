"""Answering a question with one point of a front, or with a lottery over several."""

from typing import NamedTuple

import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.compiler.program import Program
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.language.operators import NOISE
from momdp_dsl.picking.lotteries import best_lotteries
from momdp_dsl.picking.questions import Level, Question, meeting, objective_level
from momdp_dsl.planning.goal import EXACT_SHARE
from momdp_dsl.results.points import Odds, mean_of

_TOO_FINE = "needs probabilities with more digits than floating point has"


class Answer(NamedTuple):
    odds: Odds
    doubts: list[str]  # why it may not be the best over these points


def answer(program: Program, points: Floats, question: Question, mix: bool) -> Answer | None:
    """`points` has every objective maximised. None proves that no point or, with `mix`, no lottery will do."""
    # Ties are broken by the scores without their thresholds, then by each objective, so that no dominated point wins.
    levels = [*question.levels, *(Level(level.score) for level in question.levels if level.enough < np.inf)]
    levels += [objective_level(program, objective) for objective in range(len(program.objectives))]
    chosen = _best_point(points, question, levels)
    if mix:
        _refuse_what_is_not_linear(question)
        best, usable = best_lotteries(points, levels, question.conditions)
        if usable and (chosen is None or _beats(usable, chosen, points, question.levels)):
            chosen = usable
        if best and chosen is None:
            raise MomdpError(f"every lottery found with {question.wanted} {_TOO_FINE}", "allow a range, with <= and >=")
        if best and chosen and _lead(best, chosen, points, question.levels) > 0:
            return Answer(chosen, [f"A better lottery {_TOO_FINE}."])
    return None if chosen is None else Answer(chosen, [])


def _best_point(points: Floats, question: Question, levels: list[Level]) -> Odds | None:
    kept = meeting(points, question.conditions)
    for level in levels:
        if len(kept) <= 1:
            break
        scores = level.score.values(points.take(kept, axis=0)).clip(max=level.enough)
        best = scores.argmax()
        # Scores tie only within the rounding of both points. Otherwise a huge point whose terms cancel ties with all.
        near = np.flatnonzero(scores >= scores[best] - NOISE * level.score.sizes(points[kept[[best]]]))
        kept = kept[near]
        if len(kept) > 1:
            kept = kept[scores[near] >= scores[best] - NOISE * level.score.sizes(points[kept])]
    return {int(kept[0]): 1.0} if len(kept) else None


def _refuse_what_is_not_linear(question: Question) -> None:
    for constraint in question.constraints:
        if not constraint.is_linear:
            raise MomdpError(
                f"--mix needs linear constraints with <=, >= or == (not < or >), and `{constraint.text}` is not one"
            )


def _lead(one: Odds, other: Odds, points: Floats, levels: list[Level]) -> int:
    """1 if the first level that tells them apart favours `one`, -1 if it favours `other`, and 0 if none does."""
    means, sizes = (np.array([mean_of(each, one), mean_of(each, other)]) for each in (points, np.abs(points)))
    for level in levels:
        scores = level.score.values(means).clip(max=level.enough)
        size = level.score.sizes(sizes).min() if level.score.shape.is_linear else 0.0
        if abs(scores[0] - scores[1]) > max(EXACT_SHARE * np.abs(scores).max(), NOISE * size):
            return 1 if scores[0] > scores[1] else -1
    return 0


def _beats(lottery: Odds, single: Odds, points: Floats, levels: list[Level]) -> bool:
    """By the question's own levels or, where they tie, by dominating."""
    if lead := _lead(lottery, single, points, levels):
        return lead > 0
    gain = mean_of(points, lottery) - mean_of(points, single)
    rounding = EXACT_SHARE * np.maximum(*(mean_of(np.abs(points), odds) for odds in (lottery, single)))
    return bool((gain >= -rounding).all() and (gain > rounding).any())
