"""What `md.pick` returns, and how far it can be called the best."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import momdp_dsl as md
from momdp_dsl.base.tables import write_table
from momdp_dsl.base.text import number, printable, table
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.language.operators import NOISE
from momdp_dsl.picking.questions import Question, texts_that_may_fall
from momdp_dsl.picking.tables import PolicyTable, policy_table
from momdp_dsl.policies.policy import Policy
from momdp_dsl.results.points import spec_for_running
from momdp_dsl.results.records import NOT_IN_JSON, ConvexResult, FrontResult, Learned, OptimumResult, Result, as_json
from momdp_dsl.results.text import bound_of, ceiling_of, objective_labels


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Choice:
    objectives: list[str]
    question: str | None
    point: Floats  # the expected return of `policy`
    index: int | None  # of the point on the front; None for a lottery
    mix: list[dict[str, Any]]  # the `index`, `probability` and `point` of each policy that may play
    value: float | None  # of what was maximised or minimised
    optimal: bool  # it is proved that no policy does better: no deterministic one, unless a lottery was allowed
    notes: list[str]  # why that is not proved
    policy: Policy = field(metadata=NOT_IN_JSON)
    result: Result = field(metadata=NOT_IN_JSON)

    @property
    def odds(self) -> dict[int, float]:
        return {part["index"]: part["probability"] for part in self.mix}

    def to_json(self) -> dict[str, Any]:
        """What `momdp pick --json` prints."""
        return as_json(self)

    def table(self, max_rows: int | None = None) -> PolicyTable:
        """The policy in the spec's own names."""
        return policy_table(spec_for_running(self.result), self.policy, max_rows)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table: as CSV if the name ends in `.csv`, and otherwise as aligned text."""
        write_table(path, *self.table()[:2])

    def simulate(self, **options: Any) -> "md.Simulation":
        """As `md.simulate`."""
        return self.result.simulate(self.odds, **options)

    def __repr__(self) -> str:
        header = ["point", *objective_labels(self.result)]
        rows = [[str(part["index"]), *map(number, part["point"])] for part in self.mix]
        if self.index is None:
            header.append("probability")
            rows = [[*row, number(part["probability"])] for row, part in zip(rows, self.mix, strict=True)]
            rows.append(["mix", *map(number, self.point), "1"])
        headline = f"A lottery over {len(self.mix)} policies" if self.index is None else f"Point {self.index}"
        if self.question:
            headline += f" is {'optimal' if self.optimal else 'the best found'} for {self.question}"
        headline += "" if self.value is None else f": {number(self.value)}"
        notes = ["", *self.notes] if self.notes else []
        return "\n".join(map(printable, [headline, "", *table(header, rows), *notes]))


def doubts(result: Result, question: Question, mix: bool) -> Iterator[str]:
    """Each reason why the best on this result's front may not be the best of all."""
    if not isinstance(result, FrontResult):
        yield "This result has one policy, made for the expected utility of the return. It is no front."
        return
    if isinstance(result, OptimumResult):
        yield from _doubts_of_optimum(result, question)
        return
    if isinstance(result, Learned):
        sampled = "" if result.evaluation == "exact" else " Its points are Monte Carlo means."
        yield f"The front was learned, so a better policy may exist.{sampled}"
    elif not result.exact:
        yield f"The front is bounded: a policy may beat its points by up to {bound_of(result)}."
    scores = [level.score for level in question.levels]
    for text in texts_that_may_fall([*scores, *(condition.holds for condition in question.conditions)]):
        yield f"`{text}` may favour a worse return, so a dominated policy, off the front, may suit better."
    is_linear = all(score.shape.is_linear for score in scores)
    if mix and not is_linear:
        yield "The score is not linear, so lotteries were searched, and a better one may exist."
    has_limits = question.constraints or any(np.isfinite(level.enough) for level in question.levels)
    if isinstance(result, ConvexResult) and not mix and (has_limits or not is_linear):
        yield "A convex front has only the vertices. --mix, or the front of --algo exact, may do better."


def _doubts_of_optimum(result: OptimumResult, question: Question) -> Iterator[str]:
    """Its proof holds for any multiple of its own weights, and under any constraints that its point meets."""
    level, *others = question.levels
    is_own = not others and level.enough == np.inf and level.score.shape.is_linear
    if is_own:
        axes = np.eye(len(result.weights))
        slopes = level.score.values(axes) - level.score.values(0 * axes)
        is_own = np.allclose(slopes * result.weights.sum(), result.weights * abs(slopes).sum(), rtol=NOISE, atol=0)
    if not is_own:
        yield f"This result has one policy, made for {result.question}. It is no front."
    elif not result.optimal:
        yield f"For {result.question} this policy has {number(result.value)}, {ceiling_of(result)}."
