"""Evaluating expressions.

`Evaluator` handles constants. The compiler extends it to values that depend on the state by overriding the
primitives at the end of the class, so what an expression means is written once, in terms of those.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

from momdp_dsl.base import limits
from momdp_dsl.base.text import counted
from momdp_dsl.language import decimals, syntax
from momdp_dsl.language import operators as op
from momdp_dsl.language.diagnostics import Span, SpecError, error, past_limit
from momdp_dsl.language.headroom import CALL_DEPTH_PER_NESTING
from momdp_dsl.language.slips import comma_fix
from momdp_dsl.language.spec import Definition
from momdp_dsl.language.syntax import Expression

Value = Any  # a float or bool, a str, a tuple of values, or one of the compiler's
Scope = Mapping[str, Value]
Arm = tuple[Value, bool, Callable[[], Value]]  # a condition, the truth that takes the arm, and the arm's value

# Each gives its operation and the value over no items, which `min` and `max` lack.
AGGREGATES = {"sum": (op.ADD, 0.0), "prod": (op.MULTIPLY, 1.0), "min": (op.MIN, None), "max": (op.MAX, None)}
SEARCHES = {"any": True, "all": False}  # the truth that ends the search


def kind_of(constant: Value) -> str:
    return "a string" if isinstance(constant, str) else "a list" if isinstance(constant, tuple) else "a number"


def wrong_type(span: Span, wanted: str, found: str) -> SpecError:
    if wanted == "a number":
        fix = comma_fix(span, "lists and strings have no arithmetic or truth: index it, or use `len`, `sum` or `==`")
    else:
        fix = "write a list, such as `(1, 2)`; a list of one is `[1]`"
    return error(span, f"expected {wanted}, but this is {found}", fix)


def wrong_length(span: Span, length: int, objectives: Sequence[str]) -> SpecError:
    cause = f"this vector has {counted(length, 'number')}, but the spec has {counted(len(objectives), 'objective')}"
    return error(span, cause, comma_fix(span, f"give one number for each of: {', '.join(objectives)}"))


def incomparable(span: Span, left: str, right: str) -> SpecError:
    return error(
        span, f"cannot compare {left} with {right}", "compare numbers with numbers, and lists or strings alike"
    )


def nothing_to_choose(name: str) -> tuple[str, str]:
    return f"`{name}` of no items has no value", "make sure that there is at least one"


class Evaluator:
    def __init__(self, names: dict[str, Value], definitions: Sequence[Definition]) -> None:
        self.names = names
        self.definitions = {definition.name: definition for definition in definitions}
        self.allowance = limits.FOLDING.value
        self.longest_list = limits.LIST_LENGTH.value
        self.levels_left = limits.NESTING.value * CALL_DEPTH_PER_NESTING

    def spend(self, span: Span, operations: int = 1) -> None:
        self.allowance -= operations
        if self.allowance < 0:
            raise past_limit(span, limits.FOLDING, "working this out")

    def descend(self, span: Span) -> None:
        self.levels_left -= 1
        if self.levels_left < 0:
            raise past_limit(
                span, limits.NESTING, f"this chain of rules, defs or lists, at {CALL_DEPTH_PER_NESTING} to a level,"
            )

    def value(self, node: Expression, scope: Scope) -> Value:
        self.spend(node.span)
        kind = type(node)
        if kind is syntax.Literal:
            return node.value  # type: ignore[union-attr]
        self.descend(node.span)
        try:
            return _METHODS[kind](self, node, scope)
        finally:
            self.levels_left += 1

    def number(self, node: Expression, scope: Scope) -> Value:
        return self.as_number(self.value(node, scope), node.span)

    def whole(self, node: Expression, scope: Scope) -> Value:
        return self.operate(node.span, op.WHOLE, self.number(node, scope))

    def sequence(self, node: Expression, scope: Scope) -> Value:
        return self.as_sequence(self.value(node, scope), node.span)

    def as_number(self, value: Value, span: Span) -> Value:
        if type(value) is float:
            return value
        if self.kind(value) != "a number":
            raise wrong_type(span, "a number", self.kind(value))
        return float(value) if isinstance(value, bool) else value

    def as_sequence(self, value: Value, span: Span) -> Value:
        if self.kind(value) == "a number":
            raise wrong_type(span, "a list", "a number")
        return value

    def vector(self, value: Value, span: Span, objectives: Sequence[str]) -> list[Value]:
        """One number per objective. With one objective, `(1)` will do."""
        if type(value) is tuple and len(value) == len(objectives) and set(map(type, value)) == {float}:
            return list(value)
        if len(objectives) == 1 and self.kind(value) == "a number":
            return [self.as_number(value, span)]
        items = self.unpacked(self.as_sequence(value, span), span)
        if len(items) != len(objectives):
            raise wrong_length(span, len(items), objectives)
        return [self.as_number(item, span) for item in items]

    def _name(self, node: syntax.Name, scope: Scope) -> Value:
        if node.name in scope:
            return scope[node.name]
        if node.name in self.definitions:
            return self.value(self.definitions[node.name].value, {})
        return self.names[node.name]

    def _list(self, node: syntax.ListOf, scope: Scope) -> Value:
        return self.packed([self.value(item, scope) for item in node.items])

    def _comprehension(self, node: syntax.Comprehension, scope: Scope) -> Value:
        items = []
        for item in self.unpacked(self.iterable(node.over, scope), node.over.span):
            inner = {**scope, node.variable: item}
            if node.condition is None or self.known(self.number(node.condition, inner), node.condition.span):
                items.append(self.value(node.element, inner))
        return self.packed(items)

    def _unary(self, node: syntax.Unary, scope: Scope) -> Value:
        operand = self.number(node.operand, scope)
        if node.operator == "not":
            return self.operate(node.span, op.NOT, operand)
        return self.operate(node.span, op.BINARY[node.operator], 0.0, operand)

    def _arithmetic(self, node: syntax.Arithmetic, scope: Scope) -> Value:
        result = self.number(node.first, scope)
        for sign, operand in node.steps:
            span = node.first.span.to(operand.span)
            result = self.operate(span, op.BINARY[sign], result, self.number(operand, scope))
        return result

    def _comparison(self, node: syntax.Comparison, scope: Scope) -> Value:
        links = self.links(node, scope)
        earlier = ((next(links), False, lambda: 0.0) for _ in node.links[1:])
        return self.first_of(earlier, lambda: next(links), node.span)

    def links(self, node: syntax.Comparison, scope: Scope) -> Iterator[Value]:
        """Whether each link of a chain holds. An operand is evaluated once, and only when its link is asked for."""
        left_node, left = node.first, self.value(node.first, scope)
        for sign, right_node in node.links:
            right, span = self.value(right_node, scope), left_node.span.to(right_node.span)
            if sign in ("in", "not in"):
                found = self._contains(self.as_sequence(right, right_node.span), left, span)
                yield found if sign == "in" else self.operate(span, op.NOT, found)
            elif sign == "!=" and self.kind(left) == self.kind(right) == "a number":
                yield self.operate(span, op.UNEQUAL, self.as_number(left, span), self.as_number(right, span))
            elif sign in ("==", "!="):
                same = self.equal(left, right, span)
                yield same if sign == "==" else self.operate(span, op.NOT, same)
            else:
                pair = [self.as_number(left, left_node.span), self.as_number(right, right_node.span)]
                yield self.operate(span, op.AT_MOST if "=" in sign else op.LESS, *pair[:: -1 if ">" in sign else 1])
            left_node, left = right_node, right

    def _contains(self, sequence: Value, wanted: Value, span: Span) -> Value:
        if isinstance(wanted, str) and len(wanted) != 1 and self.kind(sequence) == "a string":
            raise error(span, "`in` looks for one character of a string", "look for one character, or in a list")
        return self.search(sequence, lambda item: self.equal(wanted, item, span), span)

    def equal(self, left: Value, right: Value, span: Span) -> Value:
        self.spend(span)
        kinds = self.kind(left), self.kind(right)
        if kinds == ("a number", "a number"):
            return self.operate(span, op.EQUAL, self.as_number(left, span), self.as_number(right, span))
        if "a number" in kinds:
            raise incomparable(span, *kinds)
        if kinds == ("a string", "a string"):
            return self.same_text(left, right, span)

        def differ_at(index: Value) -> Value:
            same = self.equal(self.item(left, index, span), self.item(right, index, span), span)
            return self.operate(span, op.NOT, same)

        def same_items() -> Value:
            known = next((length for length in lengths if isinstance(length, float)), lengths[0])
            indices = self.span_of(0.0, self.operate(span, op.SUBTRACT, known, 1.0))
            return self.operate(span, op.NOT, self.search(indices, differ_at, span))

        lengths = self.length(left, span), self.length(right, span)
        self.descend(span)
        try:
            return self.first_of(iter([(self.operate(span, op.EQUAL, *lengths), False, lambda: 0.0)]), same_items, span)
        finally:
            self.levels_left += 1

    def _logic(self, node: syntax.Logic, scope: Scope) -> Value:
        values = (self.number(operand, scope) for operand in node.operands[:-1])
        arms = ((value, node.operator == "or", partial(_itself, value)) for value in values)
        return self.first_of(arms, lambda: self.number(node.operands[-1], scope), node.span)

    def _conditional(self, node: syntax.Conditional, scope: Scope) -> Value:
        arms = ((self.number(test, scope), True, partial(self.value, then, scope)) for test, then in node.choices)
        return self.first_of(arms, lambda: self.value(node.otherwise, scope), node.span)

    def _index(self, node: syntax.Index, scope: Scope) -> Value:
        return self.item(self.sequence(node.sequence, scope), self.number(node.index, scope), node.index.span)

    def _call(self, node: syntax.Call, scope: Scope) -> Value:
        name, arguments = node.function, node.arguments
        if name in self.definitions:
            definition = self.definitions[name]
            values = [self.value(argument, scope) for argument in arguments]
            return self.value(definition.value, dict(zip(definition.parameters, values, strict=True)))
        if name in op.FUNCTIONS:
            return self.operate(
                node.span, op.FUNCTIONS[name], *(self.number(argument, scope) for argument in arguments)
            )
        if name == "len":
            return self.length(self.sequence(arguments[0], scope), node.span)
        if len(arguments) > 1:
            numbers = self.packed([self.number(argument, scope) for argument in arguments])
            return self.reduce(name, numbers, _itself, None, node.span)
        return self._aggregate(name, arguments[0], scope, node.span)

    def _aggregate(self, name: str, over: Expression, scope: Scope, span: Span) -> Value:
        keep: Callable[[Value], Value] | None = None
        if isinstance(over, syntax.Comprehension):
            items = self.iterable(over.over, scope)
            term = partial(self._number_for, over.element, scope, over.variable)
            if over.condition is not None:
                keep = partial(self._number_for, over.condition, scope, over.variable)
        else:
            items, term = self.sequence(over, scope), partial(self.as_number, span=over.span)
        if name in AGGREGATES:
            return self.reduce(name, items, term, keep, span)

        def settles(item: Value) -> Value:
            skipped = iter([(keep(item), False, lambda: 0.0)] if keep else [])
            return self.first_of(skipped, lambda: self._unless(SEARCHES[name], term(item), span), span)

        return self._unless(SEARCHES[name], self.search(items, settles, span), span)

    def _unless(self, keep: bool, truth: Value, span: Span) -> Value:
        return truth if keep else self.operate(span, op.NOT, truth)

    def _number_for(self, node: Expression, scope: Scope, variable: str, item: Value) -> Value:
        return self.number(node, {**scope, variable: item})

    def iterable(self, over: syntax.Range | Expression, scope: Scope) -> Value:
        if isinstance(over, syntax.Range):
            return self.span_of(self.whole(over.low, scope), self.whole(over.high, scope))
        return self.sequence(over, scope)

    # The primitives

    def fail(self, span: Span, cause: str, fix: str) -> NoReturn:
        """An error that matters only if this code is run."""
        raise error(span, cause, fix)

    def kind(self, value: Value) -> str:
        return kind_of(value)

    def known(self, number: Value, span: Span) -> float:
        """A number that the length of a list rests on."""
        return float(number)

    def operate(self, span: Span, operation: int, a: Value, b: Value = 0.0, c: Value = 0.0) -> Value:
        result = op.fold(operation, a, b, c)
        if not math.isfinite(result):
            self.fail(span, *op.explain(operation, a, b, c))
        return decimals.with_decimal(result, operation, a, b)

    def first_of(self, arms: Iterator[Arm], otherwise: Callable[[], Value], span: Span) -> Value:
        for condition, wanted, result in arms:
            if bool(condition) == wanted:
                return result()
        return otherwise()

    def span_of(self, low: Value, high: Value) -> Value:
        return range(int(low), int(high) + 1)

    def packed(self, items: list[Value]) -> Value:
        return tuple(items)

    def unpacked(self, sequence: Value, span: Span) -> Sequence[Value]:
        if len(sequence) > self.longest_list:
            raise past_limit(span, limits.LIST_LENGTH, f"a list of {len(sequence):,}")
        return list(map(float, sequence)) if isinstance(sequence, range) else sequence

    def length(self, sequence: Value, span: Span) -> Value:
        return float(len(sequence))

    def item(self, sequence: Value, index: Value, span: Span) -> Value:
        return sequence[self.position(index, len(sequence), span)]

    def position(self, index: float, length: int, span: Span) -> int:
        position = index if index.is_integer() else op.whole(index)
        if not 0 <= position < length:
            self.fail(span, *op.explain_index(index, length))
        return int(position)

    def same_text(self, left: Value, right: Value, span: Span) -> Value:
        return float(left == right)

    def search(self, items: Value, test: Callable[[Value], Value], span: Span) -> Value:
        """Whether the test holds for some item. It stops at the first."""
        arms = ((test(item), True, lambda: 1.0) for item in self._counted(items, span))
        return self.first_of(arms, lambda: 0.0, span)

    def reduce(
        self, name: str, items: Value, term: Callable[[Value], Value], keep: Callable[[Value], Value] | None, span: Span
    ) -> Value:
        operation, result = AGGREGATES[name]
        for item in self._counted(items, span):
            if keep is None or keep(item):
                result = term(item) if result is None else self.operate(span, operation, result, term(item))
        return self.fail(span, *nothing_to_choose(name)) if result is None else result

    def _counted(self, items: Value, span: Span) -> Iterator[Value]:
        for item in self.unpacked(items, span):
            self.spend(span)
            yield item


def _itself(value: Value) -> Value:
    return value


_METHODS: dict[type, Callable[[Evaluator, Any, Scope], Value]] = {
    syntax.Name: Evaluator._name,
    syntax.ListOf: Evaluator._list,
    syntax.Comprehension: Evaluator._comprehension,
    syntax.Unary: Evaluator._unary,
    syntax.Arithmetic: Evaluator._arithmetic,
    syntax.Comparison: Evaluator._comparison,
    syntax.Logic: Evaluator._logic,
    syntax.Conditional: Evaluator._conditional,
    syntax.Index: Evaluator._index,
    syntax.Call: Evaluator._call,
}
