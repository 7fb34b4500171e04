"""Compiling expressions that branch or loop on the state."""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress

from momdp_dsl.compiler import instructions as ins
from momdp_dsl.compiler.assembler import Fragment, Label
from momdp_dsl.compiler.storage import Halt, NeedsConstant, Storage
from momdp_dsl.compiler.values import Between, Cell, Items, is_constant, known_length
from momdp_dsl.language import operators as op
from momdp_dsl.language import syntax
from momdp_dsl.language.diagnostics import Span
from momdp_dsl.language.evaluator import AGGREGATES, Arm, Scope, Value, nothing_to_choose
from momdp_dsl.language.syntax import Expression

# Unrolled loops and actions compiled apart may copy code this often, or more if it needs their values as constants.
_MOST_COPIES = 128


class ExpressionCompiler(Storage):
    copies = 1

    def first_of(self, arms: Iterator[Arm], otherwise: Callable[[], Value], span: Span) -> Value:
        pending: list[tuple[Label, Callable[[], Value]]] = []
        with suppress(Halt):
            for condition, wanted, result in arms:
                if not is_constant(condition):
                    pending.append((Label(), result))
                    self.jump_on(condition, wanted, pending[-1][0], span)
                elif bool(condition) == wanted:
                    otherwise = result
                    break
        if not pending and self.assembler.reachable:
            return otherwise()
        return self._select([(Label(), otherwise), *pending], span)

    def _select(self, arms: list[tuple[Label, Callable[[], Value]]], span: Span) -> Value:
        """Compile the arms aside, since the cells for their common result depend on what they all give."""
        assembler, done = self.assembler, Label()
        compiled: list[tuple[Fragment, Value]] = []
        for label, result in arms:
            fragment: Fragment = []
            value = None
            with assembler.writing(fragment), suppress(Halt):
                assembler.place(label)
                value = result() if assembler.reachable else None
            compiled.append((fragment, value))
            assembler.reachable = False
        options = [value for _, value in compiled if value is not None]
        slot = self.slot(options, span) if options else None
        for fragment, value in compiled:
            assembler.code += fragment
            if value is not None:
                assembler.reachable = True
                self.move(slot, value, span)
                self.emit(span, ins.JUMP, done)
        assembler.place(done)
        if slot is None:
            raise Halt
        return slot

    def jump_on(self, condition: Value, truth: bool, label: Label, span: Span) -> None:
        if not is_constant(condition):
            self.emit(span, ins.JUMP_IF if truth else ins.JUMP_UNLESS, label, condition.address)
        elif bool(condition) == truth:
            self.emit(span, ins.JUMP, label)

    def jump_when(self, node: Expression, scope: Scope, truth: bool, label: Label) -> None:
        """Jump if the condition has that truth. Unlike its value, that needs no cell for `and`, `or` and `not`."""
        if not self.assembler.reachable:
            return
        settled = Label()
        with suppress(Halt):
            if isinstance(node, syntax.Unary) and node.operator == "not":
                self.jump_when(node.operand, scope, not truth, label)
            elif isinstance(node, syntax.Logic):
                settles = node.operator == "or"
                for operand in node.operands[:-1]:
                    self.jump_when(operand, scope, settles, label if settles == truth else settled)
                self.jump_when(node.operands[-1], scope, truth, label)
            else:
                self.jump_on(self.number(node, scope), truth, label, node.span)
        if settled.used:
            self.assembler.place(settled)

    def repeat(self, count: int | None, rolled: Callable[[], None], unrolled: Callable[[], None]) -> None:
        """Compile code that runs `count` times: once for each time if that is small, or if nothing else will do."""
        if count is None or count * self.copies > _MOST_COPIES:
            fragment: Fragment = []
            levels_left = self.levels_left
            try:
                with self.assembler.writing(fragment):
                    rolled()
                self.assembler.code += fragment
                return
            except NeedsConstant:
                if count is None:
                    raise
                self.assembler.reachable, self.levels_left = True, levels_left
        outer, self.copies = self.copies, self.copies * max(count, 1)
        try:
            unrolled()
        finally:
            self.copies = outer

    def each(self, items: Value, body: Callable[[Value], None], span: Span) -> None:
        def unrolled() -> None:
            for item in self.unpacked(items, span):
                if not self.assembler.reachable:
                    break
                self.spend(span)
                with suppress(Halt):
                    body(item)

        self.repeat(known_length(items), lambda: self._loop(items, body, span), unrolled)

    def _loop(self, items: Value, body: Callable[[Value], None], span: Span) -> None:
        if isinstance(items, range):
            items = Between(float(items.start), float(items.stop - 1))
        if isinstance(items, Items) and items.first is None and self.all_numbers(items):
            items = Items(items.items, self.block(items, span).start)
        is_range = isinstance(items, Between)
        low = items.low if is_range else 0.0
        high = items.high if is_range else self.operate(span, op.SUBTRACT, self.length(items, span), 1.0)
        again, done = Label(), Label()
        self.jump_on(self.operate(span, op.LESS, high, low), True, done, span)
        counter = self.compute(span, op.COPY, low)
        self.assembler.place(again)
        if self.assembler.reachable:
            with suppress(Halt):
                body(counter if is_range else self.item(items, counter, span))
        self.emit(span, ins.LOOP, again, counter.address, self.address(high, span))
        self.assembler.place(done)

    def _is_short(self, items: Value) -> bool:
        length = known_length(items)
        return length is not None and length * self.copies <= _MOST_COPIES

    def search(self, items: Value, test: Callable[[Value], Value], span: Span) -> Value:
        if self._is_short(items):
            return super().search(items, test, span)
        found, done = self.compute(span, op.COPY, 1.0), Label()
        self.each(items, lambda item: self.jump_on(test(item), True, done, span), span)
        self.move(found, 0.0, span)
        self.assembler.place(done)
        return self._unless_halted(found)

    def reduce(
        self, name: str, items: Value, term: Callable[[Value], Value], keep: Callable[[Value], Value] | None, span: Span
    ) -> Value:
        operation, total = AGGREGATES[name]
        cell: Cell | None = None  # replaces `total` once the state decides which items count
        seen: Value = 1.0

        def move_to_memory() -> Cell:
            nonlocal seen
            if total is not None:
                return self.compute(span, op.COPY, total)
            seen = self.compute(span, op.COPY, 0.0)
            return self.compute(span, op.COPY, sys.float_info.max * (1 if name == "min" else -1))

        def add(item: Value) -> None:
            nonlocal total, cell
            kept = 1.0 if keep is None else keep(item)
            if cell is None and is_constant(kept):
                if kept:
                    total = term(item) if total is None else self.operate(span, operation, total, term(item))
                return
            cell, skip = cell or move_to_memory(), Label()
            self.jump_on(kept, False, skip, span)
            if self.assembler.reachable:
                with suppress(Halt):
                    self.emit(span, operation, cell.address, cell.address, self.address(term(item), span))
                    if not is_constant(seen):
                        self.move(seen, 1.0, span)
            self.assembler.place(skip)

        if not self._is_short(items):
            cell = move_to_memory()
        self.each(items, add, span)
        self.require(seen if cell else total is not None, span, *nothing_to_choose(name))
        return self._unless_halted(cell or total)

    def _unless_halted(self, value: Value) -> Value:
        if not self.assembler.reachable:
            raise Halt
        return value
