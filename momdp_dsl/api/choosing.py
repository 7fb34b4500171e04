"""Choose one policy from a result."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from momdp_dsl.api.storing import ResultLike, as_result
from momdp_dsl.decisions.choices import Choice, doubts
from momdp_dsl.decisions.choosing import answer
from momdp_dsl.decisions.points import mean_of, odds_of, points_of, policy_of
from momdp_dsl.decisions.programs import program_for_formulas
from momdp_dsl.decisions.questions import question_of
from momdp_dsl.errors import MomdpError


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
    if given in ([], ["point"]):
        if subject_to or mix:
            raise MomdpError("--subject-to and --mix need something to optimise, such as --maximize or --minimize")
        odds = odds_of(result, point)
    else:
        program = program_for_formulas(result)
        question = question_of(program, given[0], ways[given[0]], subject_to)
        odds = answer(program, points * program.signs, question, mix)
        if question.reported:
            value = float(question.reported.values(mean_of(points, odds)[None] * program.signs)[0]) + 0.0
    notes = list(doubts(result, question, mix)) if question else []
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
