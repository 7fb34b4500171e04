"""How far a user's own rule lies from the best that can be done."""

from functools import cached_property
from typing import Any

import numpy as np

import momdp_dsl as md
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.text import number, vector
from momdp_dsl.compiler.utility import compile_utility
from momdp_dsl.evaluation.evaluator import sizes_of
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.language.spec import Spec
from momdp_dsl.model.compiled import compiled_spec
from momdp_dsl.planning.goal import rounding_of
from momdp_dsl.results.records import FrontResult, OptimumResult, Result
from momdp_dsl.results.worth import Worth

SECONDS_TO_SOLVE = 10


class RuleWorth(Worth):
    """A rule's worth. The spec is solved, for comparison, only once a property or the text asks for it."""

    _spec: Spec
    _utility: str | None
    _size: Floats

    @cached_property
    def best(self) -> Any:
        """The result that the rule is measured against: a front or, for a utility, the ESR optimum."""
        solutions, algo = compiled_spec(self._spec).solutions, "exact" if self._utility is None else "esr"
        if self._utility not in solutions:
            solutions[self._utility] = md.solve(self._spec, algo, utility=self._utility, time_limit=SECONDS_TO_SOLVE)
        return solutions[self._utility]

    @cached_property
    def dominated_by(self) -> list[int]:
        """The points of the front that are better in some objective and worse in none."""
        return np.flatnonzero(self._gains.any(axis=1)).tolist()

    @cached_property
    def gap(self) -> Any:
        """Per objective, the most that the front gains in it at no cost in the others; or the utility forgone."""
        if self._utility is None:
            return self._gains.max(axis=0, initial=0.0)
        program, (returns, probabilities) = compiled_spec(self._spec).program, self.best.distribution
        size = probabilities @ np.abs(compile_utility(program, self._utility)(returns * program.signs))
        return float(_without_rounding(np.array(self.best.utility - float(self)), np.maximum(size, self._size)))

    @cached_property
    def _gains(self) -> Floats:
        if self._utility is not None:
            raise MomdpError("only a rule's expected return can be compared with a front")
        compiled = compiled_spec(self._spec)
        own, points = np.asarray(self) * compiled.program.signs, self.best.front * compiled.program.signs
        sizes = np.maximum(np.abs(points), self._size)
        if compiled.model_if_small is not None:
            sizes = np.maximum(sizes, sizes_of(compiled.model_if_small, self.best.policies, points, points != own))
        gains = _without_rounding(points - own, sizes)
        return gains * (gains >= 0).all(axis=1, keepdims=True) + 0.0

    def __repr__(self) -> str:
        if self.shape != np.shape(self._size):
            return super().__repr__()
        value = vector(self) if self._utility is None else number(float(self))
        sampled = "" if self.standard_error is None else f" (Monte Carlo, standard error {self.standard_error})"
        try:
            return f"The rule is worth {value}{sampled}. {self._standing()}"
        except MomdpError as problem:
            return f"The rule is worth {value}{sampled}. There is nothing to compare it with: {problem}"

    __str__ = __repr__

    def _standing(self) -> str:
        if self._utility is not None:
            return f"The best expected utility is {number(self.best.utility)}, {number(self.gap)} more."
        front = "the front" if self.best.exact else "the front found, which is not exact,"
        if isinstance(self.best, OptimumResult):
            front = f"the result for {self.best.question}"
        if not self.dominated_by:
            return f"No point of {front} is better in one objective and as good in the rest."
        gains, points = self._gains.T, self.best.front
        lines = [
            f"  {name} better by {number(gain.max())}, at point {gain.argmax()} {vector(points[gain.argmax()])}"
            for name, gain in zip(self.best.objectives, gains, strict=True)
            if gain.any()
        ]
        return "\n".join([f"At no cost in the other objectives, {front} has", *lines])


def rule_worth(worth: Worth, spec: Spec, utility: str | None, size: Floats, front: Any) -> RuleWorth:
    scored = worth.view(RuleWorth)
    scored._spec, scored._utility, scored._size = spec, utility, size
    if front is not None:
        front = front if isinstance(front, Result) else md.load_result(front)
        if utility is not None or not isinstance(front, FrontResult):
            raise MomdpError("`front` takes the result of solving or learning a front, and cannot go with a utility")
        if front.objectives != [objective.name for objective in spec.objectives]:
            raise MomdpError(f"`front` has the objectives {', '.join(front.objectives)}, and the spec has others")
        if front.spec is not None and _problem_of(front.spec) != _problem_of(spec):
            raise MomdpError(
                "`front` was solved for another spec or other constants", "solve this one, or leave it out"
            )
        scored.best = front
    return scored


def _problem_of(spec: Spec) -> dict[str, Any]:
    """All but what is only said about the problem. Constants go by value, however they were set."""
    said = ("expectations", "reference", "utilities", "constants", "discount", "horizon")
    return {name: part for name, part in spec if name not in said} | {"constants": spec.meaning.constants}


def _without_rounding(differences: Floats, sizes: Floats) -> Floats:
    return np.where(np.abs(differences) > rounding_of(sizes), differences, 0.0)
