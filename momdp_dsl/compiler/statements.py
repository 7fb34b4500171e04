"""Compiling statements. Rules are written out where they are called, with their constant arguments folded in."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress

from momdp_dsl.compiler import instructions as ins
from momdp_dsl.compiler.assembler import Assembler, Label
from momdp_dsl.compiler.control import ExpressionCompiler
from momdp_dsl.compiler.storage import Halt, needs_constant
from momdp_dsl.compiler.values import NOTHING, NUMBER, Cell, Handle, Items, cells, is_constant
from momdp_dsl.language import decimals, syntax
from momdp_dsl.language import operators as op
from momdp_dsl.language.diagnostics import Span, error
from momdp_dsl.language.evaluator import Scope, Value, wrong_type
from momdp_dsl.language.spec import Spec
from momdp_dsl.language.syntax import Block, Expression

_NEARLY_CERTAIN = 0.99  # above this, 1 minus a float has lost two digits


class StatementCompiler(ExpressionCompiler):
    def __init__(self, assembler: Assembler, spec: Spec) -> None:
        super().__init__(assembler, dict(spec.meaning.constants), spec.definitions)
        self.allowance += len(spec.source)
        self.rules = {rule.name: rule for rule in spec.rules}
        self.constants = {constant.name for constant in spec.constants}
        self.ended = Label()  # where `end` goes
        self.branches: dict[int, tuple[int, Span]] = {}  # by place in the text: the cell that is set when it runs
        self.assignments: dict[str, dict[int, Span]] = {}  # per variable, by place in the text
        self._assigned: dict[int, frozenset[str]] = {}
        address = ins.FIRST_ENTRY
        for variable in spec.meaning.variables:
            count = len(variable.initial)
            self.names[variable.name] = cells(address, count, True) if variable.is_array else Cell(address, True)
            address += count
        first_reward = ins.FIRST_ENTRY + int(assembler.memory[ins.ENTRY_COUNT])
        self.names["now"] = Cell(first_reward - 1)
        self.rewards = {
            objective.name: (first_reward + index, objective.sense == "maximize")
            for index, objective in enumerate(spec.objectives)
        }

    def run(self, block: Block, outer: Scope, parameters: Iterable[tuple[str, Value]] = ()) -> None:
        if not self.assembler.reachable:
            return
        scope = dict(outer)
        with suppress(Halt):
            for name, value in parameters:
                scope[name] = self._local(name, value, block)
            for statement in block:
                if not self.assembler.reachable:
                    break
                self.spend(statement.span)
                self.descend(statement.span)
                try:
                    self._statement(statement, scope, block)
                finally:
                    self.levels_left += 1

    def _local(self, name: str, value: Value, block: Block) -> Value:
        """A local that its block never assigns needs no cells of its own, and may stay a constant."""
        if not block:
            return value
        if id(block) not in self._assigned:
            targets = (node.target for node in syntax.walk(block) if isinstance(node, syntax.Assign))
            self._assigned[id(block)] = frozenset(targets)
        return (self.stored if name in self._assigned[id(block)] else self.frozen)(value, block[0].span)

    def _statement(self, statement: syntax.Statement, scope: dict[str, Value], block: Block) -> None:
        span = statement.span
        match statement:
            case syntax.Let():
                scope[statement.name] = self._local(statement.name, self._right_side(statement, scope), block)
            case syntax.Assign():
                self._assign(statement, scope)
            case syntax.Reward():
                vector = self.vector(self.value(statement.vector, scope), statement.vector.span, list(self.rewards))
                for objective, amount in zip(self.rewards, vector, strict=True):
                    self._reward(objective, amount, True, span)
            case syntax.If():
                self._if(statement, scope)
            case syntax.Chance():
                self._chance(statement, scope)
            case syntax.For():
                items = self.frozen(self.iterable(statement.over, scope), span)
                self.each(items, lambda item: self.run(statement.body, scope, [(statement.variable, item)]), span)
            case syntax.Call():
                rule = self.rules[statement.function]
                arguments = [self.value(argument, scope) for argument in statement.arguments]
                self.run(rule.body, {}, zip(rule.parameters, arguments, strict=True))
            case syntax.End():
                self.emit(span, ins.JUMP, self.ended)
            case syntax.Assert():
                fix = "mend the step that leads here, or the assertion"
                self.require(self.number(statement.condition, scope), statement.condition.span, "assertion failed", fix)

    def _right_side(self, statement: syntax.Let | syntax.Assign, scope: Scope) -> Value:
        if statement.operator == "~" and isinstance(statement.value, syntax.Call):
            return self._draw(statement.value, scope)
        return (self.number if "=" in statement.operator[1:] else self.value)(statement.value, scope)

    def _reward(self, objective: str, amount: Value, adds: bool, span: Span) -> None:
        cell, maximised = self.rewards[objective]
        if amount != 0:
            self.emit(span, op.ADD if adds == maximised else op.SUBTRACT, cell, cell, self.address(amount, span))

    def _assign(self, statement: syntax.Assign, scope: Scope) -> None:
        name, span, value_span = statement.target, statement.span, statement.value.span
        first_new_cell = len(self.assembler.memory)
        value = self._right_side(statement, scope)
        if name in self.rewards:
            self._reward(name, value, statement.operator == "+=", span)
            return
        if name not in scope:
            self.assignments.setdefault(name, {})[span.start] = span
        target = scope[name] if name in scope else self.names[name]
        index, index_span = None, statement.index.span if statement.index else span
        if statement.index is not None:
            index = self.number(statement.index, scope)
            self._check_has_items(target, statement)
            if is_constant(index):
                target, index = self.item(target, index, index_span), None
        if statement.operator in ("+=", "-="):
            old = self.as_number(target if index is None else self.item(target, index, index_span), span)
            value = self.operate(span, op.BINARY[statement.operator[0]], old, value)
        if index is not None:
            self._store(target, index, value, index_span, value_span)
        elif not isinstance(target, Cell):
            self.move(target, self.frozen(value, span), value_span)
        elif not (
            isinstance(value, Cell)
            and value.address >= first_new_cell
            and self.assembler.redirect(value.address, target.address)
        ):
            self.move(target, value, value_span)

    def _check_has_items(self, target: Value, statement: syntax.Assign) -> None:
        if not isinstance(self.as_sequence(target, statement.span), Items):
            if self.kind(target) == "a list":
                raise needs_constant(statement.span)
            raise error(statement.span, "the characters of a string cannot be assigned", "use a list of strings")

    def _store(self, target: Items, index: Cell, value: Value, index_span: Span, value_span: Span) -> None:
        if target.first is not None:
            block = self.block(target, index_span)
            operands = self.as_number(value, value_span), float(block.start), index, float(len(block))
            self.emit(index_span, ins.STORE, *(self.address(operand, index_span) for operand in operands), block=block)
            return
        position, value = self.checked_index(index, len(target.items), index_span), self.frozen(value, value_span)
        for place, item in enumerate(target.items):
            skip = Label()
            self.jump_on(self.operate(index_span, op.EQUAL, position, float(place)), False, skip, index_span)
            self.move(item, value, value_span)
            self.assembler.place(skip)

    # Branches

    def _if(self, statement: syntax.If, scope: Scope) -> None:
        done, tests = Label(), [test for test, _ in statement.cases]
        is_switch = self._names_a_constant(tests)
        for test, body in statement.cases:
            later = Label()
            self.jump_when(test, scope, False, later)
            self._branch(body, scope, is_switch)
            self.emit(statement.span, ins.JUMP, done)
            self.assembler.place(later)
        self._branch(statement.otherwise, scope, is_switch)
        self.assembler.place(done)

    def _chance(self, statement: syntax.Chance, scope: Scope) -> None:
        written = [node for node, _ in statement.arms if node is not None]
        chances = [self.number(node, scope) for node in written]
        spans: list[Span | None] = [node.span for node in written]
        if len(written) < len(statement.arms):
            chances.append(self._remainder(chances, statement.span))
            spans.append(None)
        chances = list(map(_as_written, chances))
        drawn = self._categorical(self.packed(chances), spans, statement.span)
        labels, done = [Label() for _ in chances], Label()
        if is_constant(drawn):
            self.emit(statement.span, ins.JUMP, labels[int(drawn)])
        else:
            self.emit(statement.span, ins.SWITCH, ins.ZERO, drawn.address)
            possible = [not is_constant(chance) or chance > 0 for chance in chances]
            self.assembler.jump_table(
                statement.span, [to if may else done for to, may in zip(labels, possible, strict=True)]
            )
        is_switch = self._names_a_constant(written)
        for label, (_, body) in zip(labels, statement.arms, strict=True):
            self.assembler.place(label)
            self._branch(body, scope, is_switch)
            self.emit(statement.span, ins.JUMP, done)
        self.assembler.place(done)

    def _names_a_constant(self, nodes: Sequence[Expression]) -> bool:
        return any(isinstance(node, syntax.Name) and node.name in self.constants for node in syntax.walk(*nodes))

    def _branch(self, body: Block, scope: Scope, is_switch: bool) -> None:
        """Run a branch and note that it ran. One that a constant switches off is meant to be so, and is not noted."""
        if body and (self.assembler.reachable or not is_switch):
            span = body[0].span
            if span.start not in self.branches:
                self.branches[span.start] = self.assembler.cell(), span
            self.emit(span, op.COPY, self.branches[span.start][0], self.assembler.constant(1.0))
            self.run(body, scope)

    # Draws

    def _draw(self, call: syntax.Call, scope: Scope) -> Value:
        first, last, span = call.arguments[0], call.arguments[-1], call.span
        if call.function == "bernoulli":
            chance = self.number(first, scope)
            chances = [self._remainder([chance], span), _as_written(chance)]
            return self._categorical(self.packed(chances), [None, first.span], span)
        if call.function == "categorical":
            return self._categorical(_as_written(self.sequence(first, scope)), [], first.span)
        if call.function == "uniform":
            return self.compute(span, ins.UNIFORM, self.whole(first, scope), self.whole(last, scope))
        if call.function == "binomial":
            return self._binomial(self.whole(first, scope), self.number(last, scope), span)
        return self.compute(span, ins.POISSON, _as_written(self.number(first, scope)), self.whole(last, scope))

    def _binomial(self, trials: Value, chance: Value, span: Span) -> Value:
        if is_constant(chance) and _NEARLY_CERTAIN < chance <= 1:
            failure = decimals.remainder([chance]) or max(1 - _as_written(chance), 0.0)
            return self.operate(span, op.SUBTRACT, trials, self.compute(span, ins.BINOMIAL, trials, failure))
        return self.compute(span, ins.BINOMIAL, trials, _as_written(chance))

    def _remainder(self, chances: list[Value], span: Span) -> Value:
        if all(map(is_constant, chances)):
            return decimals.remainder(chances)
        total = self.reduce("sum", self.packed(chances), lambda chance: chance, None, span)
        return self.operate(span, op.LEFTOVER, total)

    def _categorical(self, chances: Value, spans: Sequence[Span | None], span: Span) -> Value:
        """`spans` has None for the probability that takes what is left, and may be empty."""
        block = None
        if isinstance(chances, Items):
            block = self.block(Items(tuple(self.as_number(item, span) for item in chances.items), chances.first), span)
        elif self.shape(chances, span).child() not in (NUMBER, NOTHING):
            raise wrong_type(span, "a number", "a list of lists or strings")
        elif not isinstance(chances, Handle) and not math.isnan(op.total_probability(chances, 0, len(chances))):
            possible = [index for index, chance in enumerate(chances) if chance > 0]
            if len(possible) == 1:
                return float(possible[0])
        operands = chances if block is None else float(block.start), self.length(chances, span)
        out = self.assembler.cell()
        addresses = (self.address(operand, span) for operand in operands)
        self.emit(span, ins.CATEGORICAL, out, *addresses, block=block, detail=tuple(spans))
        return Cell(out)


def _as_written(chances: Value) -> Value:
    """A probability, or a list of them, without the noise that folding left in its constants."""
    if isinstance(chances, Items) and chances.first is None:
        return Items(tuple(map(decimals.probability, chances.items)))
    if isinstance(chances, tuple) and decimals.Folded in map(type, chances):
        return tuple(map(decimals.probability, chances))
    return decimals.probability(chances)
