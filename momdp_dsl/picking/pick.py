"""Choose one policy from a result."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.evaluation.evaluator import sizes_of
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.language.operators import NOISE
from momdp_dsl.model.compiled import compiled_spec
from momdp_dsl.picking.choice import Choice, doubts
from momdp_dsl.picking.infeasibility import infeasible
from momdp_dsl.picking.questions import question_of
from momdp_dsl.picking.search import answer
from momdp_dsl.results.points import mean_of, odds_of, points_of, policy_of, program_for_formulas
from momdp_dsl.results.records import Result
from momdp_dsl.storage.saving import ResultLike, as_result


def pick(
    result: ResultLike,
    *,
    weights: ArrayLike | Mapping[str, float] | None = None,
    utility: str | None = None,
    lexicographic: str | Sequence[str] | Mapping[str, float | None] | None = None,
    maximize: str | None = None,
    minimize: str | None = None,
    point: Any = None,
    subject_to: str | Sequence[str] | None = None,
    mix: bool = False,
    seed: int | None = None,
) -> Choice:
    """The best point of a result, or of a saved one, by one of the first six keywords, as in `momdp pick`.

    With `mix`, the policy may be a lottery over the front's, which `seed` makes repeatable. If nothing meets the
    constraints, the MomdpError has the nearest point as `index` and `point`.
    """
    result = as_result(result)
    points = points_of(result)
    ways = {"weights": weights, "utility": utility, "lexicographic": lexicographic}
    ways |= {"maximize": maximize, "minimize": minimize, "point": point}
    given = [way for way, value in ways.items() if value is not None]
    if len(given) > 1 or (not given and len(points) > 1):
        raise MomdpError(f"choose by exactly one of --{', --'.join(ways)}")

    question = value = None
    notes: list[str] = []
    if given in ([], ["point"]):
        if subject_to or mix:
            raise MomdpError("--subject-to and --mix need something to optimise", "add --maximize or --minimize")
        odds = odds_of(result, point)
    else:
        program = program_for_formulas(result)
        question = question_of(program, given[0], ways[given[0]], subject_to)
        maximised = _without_residues(result, points) * program.signs
        if (found := answer(program, maximised, question, mix)) is None:
            raise infeasible(program, result, maximised, question, mix)
        odds, notes = found.odds, [*doubts(result, question, mix), *found.doubts]
        if question.reported:
            value = float(question.reported.values(mean_of(points, odds)[None] * program.signs)[0]) + 0.0
    return Choice(
        objectives=result.objectives,
        question=question.text if question else None,
        point=mean_of(points, odds),
        index=next(iter(odds)) if len(odds) == 1 else None,
        mix=[{"index": index, "probability": share, "point": points[index].copy()} for index, share in odds.items()],
        value=value,
        optimal=question is not None and not notes,
        notes=notes,
        policy=policy_of(result, odds, seed),
        result=result,
    )


def _without_residues(result: Result, points: Floats) -> Floats:
    """The points, with 0 for what rounding left of rewards that cancel. Only the model tells that from a rare event."""
    magnitudes = np.abs(points, order="F")
    is_suspect = (magnitudes > 0) & (magnitudes <= NOISE * magnitudes.max(axis=0, initial=1.0))
    if not is_suspect.any():
        return points
    model = None if result.spec is None else compiled_spec(result.spec).model_if_small
    if model is None:  # only a front with both signs shows that rewards can cancel; the language's unit is their size
        sizes = ((points > 0).any(axis=0) & (points < 0).any(axis=0)).astype(float)
    else:
        sizes = sizes_of(model, result.policies, points, is_suspect)
    return np.where(magnitudes > NOISE * sizes, points, 0.0)
