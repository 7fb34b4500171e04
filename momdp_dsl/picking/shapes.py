"""What the text of a formula proves about it: whether it is linear, and whether it rises as the objectives improve.

The rules are sound and not complete. A product of two objectives, for one, rises only where both are positive, and a
front says nothing about the signs of the returns beneath it.
"""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

from momdp_dsl.language import syntax
from momdp_dsl.language.evaluator import Evaluator
from momdp_dsl.language.operators import BINARY, fold
from momdp_dsl.language.spec import Spec
from momdp_dsl.language.syntax import Expression

_RISING_FUNCTIONS = {"min", "max", "sum", "clamp", "sqrt", "exp", "log", "floor", "ceil", "round"}


class Shape(NamedTuple):
    """Of a formula, as any objective improves. A constant neither rises nor falls."""

    may_rise: bool
    may_fall: bool
    is_linear: bool
    constant: float | None = None

    def times(self, factor: float) -> "Shape":
        rise, fall = (self.may_rise, self.may_fall) if factor >= 0 else (self.may_fall, self.may_rise)
        return Shape(rise, fall, self.is_linear)

    def bent(self) -> "Shape":
        """After a function that never falls."""
        return Shape(self.may_rise, self.may_fall, not (self.may_rise or self.may_fall))


UNKNOWN = Shape(True, True, False)


def shape_of(node: Expression, spec: Spec) -> Shape:
    """The formula must have compiled."""
    better = Shape(True, False, True)
    objectives = {str(item.name): better.times(1 if item.sense == "maximize" else -1) for item in spec.objectives}
    return _Prover(spec, objectives).shape(node, objectives)


def _sum(shapes: Iterable[Shape]) -> Shape:
    rise, fall, linear, _ = zip(Shape(False, False, True), *shapes, strict=True)
    return Shape(any(rise), any(fall), all(linear))


def _is_truth(node: Expression) -> bool:
    if isinstance(node, syntax.Logic):
        return all(map(_is_truth, node.operands))
    return isinstance(node, syntax.Comparison) or (isinstance(node, syntax.Unary) and node.operator == "not")


def _operated(left: Shape, operator: str, right: Shape) -> Shape:
    if left.constant is not None and right.constant is not None:
        return Shape(False, False, True, fold(BINARY[operator], left.constant, right.constant))
    if operator in "+-":
        return _sum([left, right.times(1 if operator == "+" else -1)])
    if (number := right.constant) is not None:
        if operator in ("*", "/"):
            return left.times(number)
        if operator == "//":
            return left.times(number).bent()
        if operator == "**" and number > 0 and number % 2 != 0:
            return left.bent()
    elif (number := left.constant) is not None:
        if operator == "*":
            return right.times(number)
        if operator == "**" and number > 0:
            return right.times(number - 1).bent()
    return UNKNOWN


class _Prover:
    def __init__(self, spec: Spec, objectives: Mapping[str, Shape]) -> None:
        self.objectives, self.definitions = objectives, {str(item.name): item for item in spec.definitions}
        self.evaluator = Evaluator(spec.meaning.constants, spec.definitions)

    def shape(self, node: Expression, scope: Mapping[str, Shape]) -> Shape:
        if isinstance(node, syntax.Name | syntax.Call) and (named := self._named(node, scope)):
            return named
        if not any(self._may_vary(part, scope) for part in syntax.walk(node)):
            return self._constant(node)
        match node:
            case syntax.Unary() if node.operator != "not":
                return _operated(Shape(False, False, True, 0.0), node.operator, self.shape(node.operand, scope))
            case syntax.Unary() if _is_truth(node.operand):
                return self.shape(node.operand, scope).times(-1)
            case syntax.Arithmetic():
                shape = self.shape(node.first, scope)
                for operator, operand in node.steps:
                    shape = _operated(shape, operator, self.shape(operand, scope))
                return shape
            case syntax.Comparison() if all(operator[0] in "<>" for operator, _ in node.links):
                sides = [self.shape(side, scope) for side in (node.first, *(side for _, side in node.links))]
                links = zip(pairwise(sides), node.links, strict=True)
                return _sum(
                    _operated(a, "-", b).times(1 if link[0] == ">" else -1) for (a, b), (link, _) in links
                ).bent()
            case syntax.Logic() if _is_truth(node):
                return _sum(self.shape(operand, scope) for operand in node.operands)
            case syntax.Call() if node.function in _RISING_FUNCTIONS:
                items = node.arguments[0].items if isinstance(node.arguments[0], syntax.ListOf) else node.arguments
                total = _sum(self.shape(item, scope) for item in items)
                return total if node.function == "sum" else total.bent()
        return UNKNOWN

    def _named(self, node: syntax.Name | syntax.Call, scope: Mapping[str, Shape]) -> Shape | None:
        """Of an objective, a parameter or a def."""
        name, arguments = (node.name, ()) if isinstance(node, syntax.Name) else (node.function, node.arguments)
        if isinstance(node, syntax.Name) and name in scope:
            return scope[name]
        if (definition := self.definitions.get(name)) is None:
            return None
        given = zip(definition.parameters, (self.shape(argument, scope) for argument in arguments), strict=True)
        return self.shape(definition.value, {**self.objectives, **dict(given)})

    def _may_vary(self, node: syntax.Node, scope: Mapping[str, Shape]) -> bool:
        name = node.name if isinstance(node, syntax.Name) else getattr(node, "function", None)
        return name in scope or name in self.definitions

    def _constant(self, node: Expression) -> Shape:
        value = self.evaluator.value(node, {})
        return Shape(False, False, True, float(value) if isinstance(value, int | float) else None)
