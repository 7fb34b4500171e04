"""What a user asks of a front, as scores to maximise in turn and constraints on the expected return.

Formulas are expressions of the spec's language, run by its interpreter, so they forgive rounding as a spec does.
A limit is the exception: however small it is, it forgives only a small share of itself.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.text import nearest, number
from momdp_dsl.compiler.program import Program
from momdp_dsl.compiler.utility import compile_utility
from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.language import syntax
from momdp_dsl.language.diagnostics import error
from momdp_dsl.language.headroom import headroom
from momdp_dsl.language.names import Names
from momdp_dsl.language.operators import NOISE
from momdp_dsl.language.parser import parse_expression
from momdp_dsl.language.printing import show
from momdp_dsl.picking.shapes import Shape, shape_of
from momdp_dsl.planning.goal import EXACT_SHARE

_LARGEST_WEIGHT = 1e100  # so that a weighted sum stays finite
_FAR = 2.0**400  # a linear formula's constant is lost beside this, which leaves its slope
_LEVEL = re.compile(r"([^<>=:]*)(?:(>=|<=|=|:)(.*))?", re.DOTALL)
_INEQUALITIES = {">": (1,), ">=": (1,), "<": (-1,), "<=": (-1,), "==": (1, -1)}  # 1: the left side is the greater
_LONE_EQUALS = re.compile(r"(?<![<>=!])=(?![<>=])")


class Formula(NamedTuple):
    text: str
    values: Callable[[Floats], Floats]  # of each point, in which every objective is maximised
    shape: Shape

    def negated(self) -> "Formula":
        return Formula(self.text, lambda points: 0.0 - self.values(points), self.shape.times(-1))

    def sizes(self, points: Floats) -> Floats:
        """What its rounding is a share of: if it is linear, the sum of its absolute terms in the objectives."""
        if not self.shape.is_linear:
            return np.abs(self.values(points))
        axes = _FAR * np.eye(points.shape[1])
        return np.abs(points) @ (np.abs(self.values(axes) - self.values(-axes)) / (2 * _FAR))


class Level(NamedTuple):
    score: Formula
    enough: float = math.inf  # a higher score counts as this


class Condition(NamedTuple):
    """One part of a constraint. An equation has two."""

    holds: Formula  # 1 or 0
    margin: Formula | None = None  # of an inequality: by how much it holds; 0 where its sides differ by rounding
    is_linear: bool = False  # it holds exactly where its margin, which is linear, is not negative


class Constraint(NamedTuple):
    text: str
    conditions: list[Condition]  # all must hold

    @property
    def is_linear(self) -> bool:
        return all(condition.is_linear for condition in self.conditions)


@dataclass(frozen=True)
class Question:
    text: str
    levels: list[Level]  # each breaks the ties of those before it
    constraints: list[Constraint]
    reported: Formula | None = None  # the number that the answer states

    @property
    def conditions(self) -> list[Condition]:
        return [condition for constraint in self.constraints for condition in constraint.conditions]

    @property
    def wanted(self) -> str:
        return " and ".join(constraint.text for constraint in self.constraints)


def meeting(points: Floats, conditions: list[Condition]) -> Ints:
    """The points that meet all the conditions. Each is asked only about the points that met those before it."""
    kept = np.arange(len(points))
    for condition in conditions:
        kept = kept[condition.holds.values(points.take(kept, axis=0)) != 0]
    return kept


def texts_that_may_fall(formulas: list[Formula]) -> list[str]:
    return list(dict.fromkeys(formula.text for formula in formulas if formula.shape.may_fall))


def question_of(program: Program, criterion: str, given: Any, subject_to: str | Sequence[str] | None) -> Question:
    """`criterion` is the name of one of `md.pick`'s keywords, and `given` its value."""
    conditions = [subject_to] if isinstance(subject_to, str) or not np.iterable(subject_to) else list(subject_to or ())
    constraints = [_constraint(program, text) for text in conditions if text is not None]
    reported = None
    if criterion == "lexicographic":
        levels = [_level(program, item) for item in _items(given, "--lexicographic")]
        text = ", then ".join(level.score.text for level in levels)
    elif criterion == "weights":
        reported = _weighted(program, given)
        levels, text = [Level(reported)], f"the largest {reported.text}"
    else:
        reported = _formula(program, _read(program, given, f"--{criterion}"), str(given).strip())
        levels = [Level(reported.negated() if criterion == "minimize" else reported)]
        text = f"the {'least' if criterion == 'minimize' else 'greatest'} {reported.text}"
    if constraints:
        text += f" with {' and '.join(constraint.text for constraint in constraints)}"
    return Question(text, levels, constraints, reported)


def objective_level(program: Program, objective: int) -> Level:
    return Level(Formula(program.objectives[objective], lambda points: points[:, objective], Shape(True, False, True)))


def _read(program: Program, text: Any, option: str) -> syntax.Expression:
    """An expression over the objectives, or a declared utility's."""
    if not isinstance(text, str):
        raise MomdpError(f"{option} takes text, such as {program.objectives[0]!r}, not {type(text).__name__}")
    declared = {str(utility.name): utility.value for utility in program.spec.utilities}
    name = unicodedata.normalize("NFC", text.strip())
    if name in declared and (option == "--utility" or name not in program.objectives):
        return declared[name]
    with headroom():
        node = parse_expression(text, option)
        if isinstance(node, syntax.Name) and name not in program.objectives:
            known = [*program.objectives, *declared]
            fix = nearest(name, known, f"name one of: {', '.join(known)}")
            raise error(node.span, f"`{name}` is neither an objective nor a utility", fix)
        Names(program.spec).check_utility(node)
    return node


def _formula(program: Program, node: syntax.Expression, text: str) -> Formula:
    with headroom():
        # A name alone would be looked up among the utilities.
        written = f"{node.name} + 0" if isinstance(node, syntax.Name) else show(node)
        return Formula(text, compile_utility(program, written), shape_of(node, program.spec))


def _constraint(program: Program, text: Any) -> Constraint:
    if isinstance(text, str) and (mended := _LONE_EQUALS.sub("==", text)) != text:
        raise MomdpError("--subject-to compares with ==, <= or >=", f"write {mended}")
    node = _read(program, text, "--subject-to")
    if not isinstance(node, syntax.Comparison | syntax.Logic | syntax.Unary):
        raise error(node.span, "a constraint must compare", f'write one such as "{program.objectives[0]} >= 1"')
    return Constraint(text.strip(), list(_conditions(program, node, text.strip())))


def _conditions(program: Program, node: syntax.Expression, text: str) -> Iterator[Condition]:
    if isinstance(node, syntax.Logic) and node.operator == "and":
        for operand in node.operands:
            yield from _conditions(program, operand, text)
    elif isinstance(node, syntax.Comparison) and all(operator in _INEQUALITIES for operator, _ in node.links):
        sides = pairwise([node.first, *(side for _, side in node.links)])
        for (operator, _), (left, right) in zip(node.links, sides, strict=True):
            for sign in _INEQUALITIES[operator]:
                greater, lesser = (left, right)[::sign]
                yield _inequality(program, greater, lesser, text, is_strict="=" not in operator)
    elif isinstance(node, syntax.Logic):
        options = [list(_conditions(program, operand, text)) for operand in node.operands]

        def any_holds(points: Floats) -> Floats:
            holds = np.zeros(len(points))
            for conditions in options:
                undecided = np.flatnonzero(holds == 0)
                holds[undecided[meeting(points[undecided], conditions)]] = 1
            return holds

        yield Condition(_formula(program, node, text)._replace(values=any_holds))
    else:
        yield Condition(_formula(program, node, text))


def _inequality(
    program: Program, greater: syntax.Expression, lesser: syntax.Expression, text: str, *, is_strict: bool
) -> Condition:
    difference = _formula(program, syntax.Arithmetic.at(greater.span, first=greater, steps=(("-", lesser),)), text)
    with headroom():
        limits = [limit for side in (greater, lesser) if (limit := shape_of(side, program.spec).constant) is not None]

    def are_equal(points: Floats) -> Bools:
        equation = syntax.Comparison.at(greater.span, first=greater, links=(("==", lesser),))
        ties = _formula(program, equation, text).values(points) != 0
        if 0 in limits and not difference.shape.is_linear:  # there is nothing to measure by
            return ties
        sizes = np.maximum(difference.sizes(points), np.abs(_formula(program, lesser, text).values(points)))
        return ties & (np.abs(difference.values(points)) <= EXACT_SHARE * sizes)

    def margin(points: Floats) -> Floats:
        values = difference.values(points)
        near = np.flatnonzero(np.abs(values) <= (2 * NOISE * max(1.0, abs(limits[0])) if limits else math.inf))
        if len(near := near[values[near] != 0]):
            values[near[are_equal(points[near])]] = 0.0
        return values

    def holds(points: Floats) -> Floats:
        return (margin(points) > 0 if is_strict else margin(points) >= 0).astype(float)

    is_linear = difference.shape.is_linear and not is_strict
    return Condition(Formula(text, holds, difference.shape.bent()), difference._replace(values=margin), is_linear)


def _items(given: Any, option: str) -> list[str]:
    """From `a=1,b`, a list of such items, or a mapping in which None stands for no number."""
    items: Any
    if isinstance(given, Mapping):
        items = [name if value is None else f"{name}={value}" for name, value in given.items()]
    else:
        items = str(given).strip("()[] ").split(",") if isinstance(given, str) or not np.iterable(given) else given
    items = [unicodedata.normalize("NFC", str(item)).strip() for item in items]
    if not items or not all(items):
        raise MomdpError(f"{option} takes a list with commas between its items, not {given!r}")
    return items


def _objective(program: Program, name: str, option: str) -> int:
    if (name := name.strip()) not in program.objectives:
        fix = nearest(name, program.objectives, f"the objectives are {', '.join(program.objectives)}")
        raise MomdpError(f"{option} names `{name}`, which is not an objective", fix)
    return program.objectives.index(name)


def _number(text: str, option: str) -> float:
    numerator, slash, denominator = text.partition("/")
    with suppress(ValueError, ZeroDivisionError):
        if math.isfinite(value := float(numerator) / (float(denominator) if slash else 1)):
            return value
    raise MomdpError(f"{option} has `{text.strip()}` where a number such as 0.5 belongs")


def _level(program: Program, item: str) -> Level:
    option = "--lexicographic"
    if not (match := _LEVEL.fullmatch(item)):
        raise MomdpError(f"{option} takes objectives with optional thresholds, such as `a>=0.9,b`, not `{item}`")
    name, operator, threshold = match.groups()
    objective = _objective(program, name, option)
    level, sign = objective_level(program, objective), program.signs[objective]
    if operator is None:
        return level
    enough, fitting = _number(threshold, option), ">=" if sign > 0 else "<="
    text = f"{level.score.text} {fitting} {number(enough)}"
    if operator not in (fitting, "=", ":"):
        sense = "maximised" if sign > 0 else "minimised"
        raise MomdpError(f"`{level.score.text}` is {sense}, and a threshold says what is good enough", f"write {text}")
    (reaches,) = _constraint(program, f"{level.score.text} {fitting} {enough!r}").conditions

    def values(points: Floats) -> Floats:
        """A point that misses the threshold by rounding alone is lifted to it."""
        scores = points[:, objective]
        return np.where(reaches.holds.values(points), scores.clip(sign * enough), scores)

    return Level(level.score._replace(text=text, values=values), sign * enough)


def _weighted(program: Program, given: Any) -> Formula:
    option, objectives = "--weights", program.objectives
    items, weights = _items(given, option), np.zeros(len(objectives))
    if all("=" in item for item in items):
        pairs = [item.split("=", 1) for item in items]
        places = [_objective(program, name, option) for name, _ in pairs]
        if len(set(places)) < len(places):
            raise MomdpError(f"{option} names `{objectives[max(places, key=places.count)]}` twice", "keep one")
        weights[places] = [_number(value, option) for _, value in pairs]
    elif len(items) == len(objectives):
        weights[:] = [_number(item, option) for item in items]
    else:
        example = ",".join(f"{name}=1" for name in objectives)
        raise MomdpError(
            f"{option} needs one number for each of {', '.join(objectives)}", f"give those, or names as in {example}"
        )
    if (weights < 0).any() or not weights.any():
        raise MomdpError(
            f"{option} must not be negative or all 0", "drop the sign: a minimised objective counts against by itself"
        )
    if weights.max() > _LARGEST_WEIGHT:
        raise MomdpError(f"{option} must be at most {_LARGEST_WEIGHT:g}", "scale them down: only their ratios matter")
    terms = zip(program.signs, weights, objectives, strict=True)
    text = " ".join(f"{'+' if sign > 0 else '-'} {number(weight)} * {name}" for sign, weight, name in terms if weight)
    return Formula(
        text[2:] if text[0] == "+" else f"-{text[2:]}", lambda points: points @ weights, Shape(True, False, True)
    )
