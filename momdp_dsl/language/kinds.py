"""Finding wrong types without running anything, in code that runs and code that does not.

Parameters have no declared type, so what is done with them is checked when the compiler inlines the call.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from momdp_dsl.language import syntax
from momdp_dsl.language.evaluator import AGGREGATES, SEARCHES, incomparable, wrong_length, wrong_type
from momdp_dsl.language.spec import Spec
from momdp_dsl.language.syntax import Block, Expression


class Kind(NamedTuple):
    name: str | None  # None where it is not known
    item: "Kind | None" = None
    length: int | None = None


UNKNOWN, NUMBER, STRING = Kind(None), Kind("a number"), Kind("a string")
_DEPTH = 3  # to which constant lists are looked into
_SAMPLE = 1000  # a longer constant list is not looked into
Scope = Mapping[str, Kind]


def check_kinds(spec: Spec, constants: Mapping[str, Any]) -> None:
    checker = _Checker(spec, constants)
    for definition in spec.definitions:
        checker.kind(definition.value, dict.fromkeys(definition.parameters, UNKNOWN))
    for condition in (*spec.terminal, *(utility.value for utility in spec.utilities)):
        checker.number(condition, {})
    for rule in spec.rules:
        checker.block(rule.body, dict.fromkeys(rule.parameters, UNKNOWN))
    for action in spec.actions:
        parameters = {name: NUMBER for name, _ in action.parameters}
        checker.number(action.guard, parameters)
        checker.block(action.body, parameters)
    checker.block(spec.start, {})
    checker.block(spec.final, {})


def _common(kinds: list[Kind]) -> Kind:
    if not kinds or any(kind.name != kinds[0].name for kind in kinds):
        return UNKNOWN
    return kinds[0] if len(set(kinds)) == 1 else Kind(kinds[0].name)


def _of_constant(value: Any, depth: int = _DEPTH) -> Kind:
    if not isinstance(value, tuple):
        return STRING if isinstance(value, str) else NUMBER
    items = {id(item): item for item in value}.values() if depth and len(value) <= _SAMPLE else ()
    return Kind("a list", _common([_of_constant(item, depth - 1) for item in items]), len(value))


def _item(kind: Kind) -> Kind:
    return STRING if kind.name == STRING.name else kind.item or UNKNOWN


class _Checker:
    def __init__(self, spec: Spec, constants: Mapping[str, Any]) -> None:
        self.objectives = [objective.name for objective in spec.objectives]
        self.names = {name: _of_constant(value) for name, value in constants.items()}
        self.names |= dict.fromkeys([*self.objectives, "now"], NUMBER)
        self.names |= {item.name: NUMBER if item.length is None else Kind("a list", NUMBER) for item in spec.variables}
        self.definitions = {definition.name for definition in spec.definitions}

    def number(self, node: Expression | None, scope: Scope) -> Kind:
        if node is not None:
            self._need_number(self.kind(node, scope), node)
        return NUMBER

    def _need_number(self, kind: Kind, node: syntax.Node) -> None:
        if kind.name not in (None, NUMBER.name):
            raise wrong_type(node.span, "a number", str(kind.name))

    def sequence(self, node: Expression | syntax.Range, scope: Scope) -> Kind:
        if isinstance(node, syntax.Range):
            self.number(node.low, scope)
            return Kind("a list", self.number(node.high, scope))
        kind = self.kind(node, scope)
        if kind == NUMBER:
            raise wrong_type(node.span, "a list", "a number")
        return kind

    def kind(self, node: Expression, scope: Scope) -> Kind:
        match node:
            case syntax.Literal():
                return _of_constant(node.value)
            case syntax.Name():
                return scope.get(node.name) or self.names.get(node.name, UNKNOWN)
            case syntax.ListOf():
                return Kind("a list", _common([self.kind(item, scope) for item in node.items]), len(node.items))
            case syntax.Comprehension():
                inner = {**scope, node.variable: _item(self.sequence(node.over, scope))}
                self.number(node.condition, inner)
                return Kind("a list", self.kind(node.element, inner))
            case syntax.Conditional():
                for test, _ in node.choices:
                    self.number(test, scope)
                return _common([self.kind(then, scope) for _, then in (*node.choices, (None, node.otherwise))])
            case syntax.Index():
                self.number(node.index, scope)
                return _item(self.sequence(node.sequence, scope))
            case syntax.Call():
                return self._call(node, scope)
            case syntax.Comparison():
                self._comparison(node, scope)
            case syntax.Unary():
                self.number(node.operand, scope)
            case syntax.Arithmetic():
                for operand in (node.first, *(operand for _, operand in node.steps)):
                    self.number(operand, scope)
            case syntax.Logic():
                for operand in node.operands:
                    self.number(operand, scope)
        return NUMBER

    def _call(self, call: syntax.Call, scope: Scope) -> Kind:
        name = call.function
        takes_list = len(call.arguments) == 1 and name in (*AGGREGATES, *SEARCHES, "categorical")
        for argument in call.arguments:
            if name in self.definitions:
                self.kind(argument, scope)
            elif name == "len":
                self.sequence(argument, scope)
            elif takes_list:
                self._need_number(_item(self.sequence(argument, scope)), argument)
            else:
                self.number(argument, scope)
        return UNKNOWN if name in self.definitions else NUMBER

    def _comparison(self, node: syntax.Comparison, scope: Scope) -> None:
        left_node, left = node.first, self.kind(node.first, scope)
        for sign, right_node in node.links:
            right = (self.sequence if "in" in sign else self.kind)(right_node, scope)
            other = _item(right) if "in" in sign else right
            if sign[0] in "<>":
                self._need_number(left, left_node)
                self._need_number(right, right_node)
            elif left.name and other.name and (left == NUMBER) != (other == NUMBER):
                raise incomparable(left_node.span.to(right_node.span), left.name, other.name)
            left_node, left = right_node, right

    def block(self, block: Block, outer: Scope) -> None:
        scope = dict(outer)
        for statement in block:
            match statement:
                case syntax.Let():
                    scope[statement.name] = self.kind(statement.value, scope)
                case syntax.Assign():
                    self._assign(statement, scope)
                case syntax.Reward():
                    self._reward(statement.vector, scope)
                case syntax.If() | syntax.Chance():
                    for test, body in statement.arms:
                        self.number(test, scope)
                        self.block(body, scope)
                case syntax.For():
                    self.block(
                        statement.body, {**scope, statement.variable: _item(self.sequence(statement.over, scope))}
                    )
                case syntax.Call():
                    for argument in statement.arguments:
                        self.kind(argument, scope)
                case syntax.Assert():
                    self.number(statement.condition, scope)

    def _assign(self, statement: syntax.Assign, scope: Scope) -> None:
        name = syntax.Name.at(statement.span, name=statement.target)
        target = self.kind(name, scope) if statement.index is None else _item(self.sequence(name, scope))
        self.number(statement.index, scope)
        if statement.operator != "=":
            self._need_number(target, name)
        if target == NUMBER or statement.operator != "=":
            self.number(statement.value, scope)
        else:
            (self.kind if target == UNKNOWN else self.sequence)(statement.value, scope)

    def _reward(self, vector: Expression, scope: Scope) -> None:
        kind = (self.kind if len(self.objectives) == 1 else self.sequence)(vector, scope)
        self._need_number(_item(kind), vector)
        if kind.length not in (None, len(self.objectives)):
            raise wrong_length(vector.span, kind.length or 0, self.objectives)
