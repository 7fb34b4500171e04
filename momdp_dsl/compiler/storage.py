"""Putting values in memory: constant lists, locals, and copies."""

from collections.abc import Sequence
from typing import NoReturn

from momdp_dsl.base.text import counted
from momdp_dsl.compiler import instructions as ins
from momdp_dsl.compiler import values
from momdp_dsl.compiler.assembler import Assembler, Label
from momdp_dsl.compiler.values import Between, Cell, Handle, Items, Shape, is_constant, known_length
from momdp_dsl.language import operators as op
from momdp_dsl.language.diagnostics import Span, SpecError, diagnose, error
from momdp_dsl.language.evaluator import Evaluator, Value
from momdp_dsl.language.spec import Definition


class Halt(Exception):
    """The expression being compiled has no value, because its code has failed for certain."""


class NeedsConstant(SpecError):
    """An error that unrolling a loop, or compiling each action apart, may remove."""


def needs_constant(span: Span, cause: str = "the length of a list may not depend on the state") -> NeedsConstant:
    fix = "use lists of one fixed length and kind, or `sum`, `any` or `for` over the items"
    return NeedsConstant(diagnose(span, cause, fix))


class Storage(Evaluator):
    """The evaluator's primitives for values that live in memory."""

    def __init__(self, assembler: Assembler, names: dict[str, Value], definitions: Sequence[Definition]) -> None:
        super().__init__(names, definitions)
        self.assembler = assembler
        self.emit = assembler.emit
        # By identity, because hashing a nested list can take exponential time. Holding each list keeps its id taken.
        self.pool: dict[int | str, tuple[int, Shape, Value]] = {}

    def fail(self, span: Span, cause: str, fix: str) -> NoReturn:
        self.emit(span, ins.FAIL, detail=(cause, fix))
        raise Halt

    def require(self, condition: Value, span: Span, cause: str, fix: str) -> None:
        if is_constant(condition):
            if not condition:
                self.fail(span, cause, fix)
            return
        holds = Label()
        self.emit(span, ins.JUMP_IF, holds, condition.address)
        self.emit(span, ins.FAIL, detail=(cause, fix))
        self.assembler.place(holds)

    def kind(self, value: Value) -> str:
        if isinstance(value, Handle):
            return value.shape.kind
        return "a list" if isinstance(value, Items) else super().kind(value)

    def known(self, number: Value, span: Span) -> float:
        if not is_constant(number):
            raise needs_constant(span)
        return float(number)

    def operate(self, span: Span, operation: int, a: Value, b: Value = 0.0, c: Value = 0.0) -> Value:
        if Cell not in (type(a), type(b), type(c)):
            return super().operate(span, operation, a, b, c)
        if (operation, b) in ((op.ADD, 0), (op.SUBTRACT, 0), (op.MULTIPLY, 1), (op.DIVIDE, 1)):
            return a
        if (operation, a) in ((op.ADD, 0), (op.MULTIPLY, 1)):
            return b
        return self.compute(span, operation, a, b, c)

    def compute(self, span: Span, opcode: int, *operands: Value, block: range | None = None) -> Cell:
        out = self.assembler.cell()
        self.emit(span, opcode, out, *(self.address(operand, span) for operand in operands), block=block)
        return Cell(out)

    def address(self, value: Value, span: Span) -> int:
        """Of a cell that holds the number, or the handle."""
        if isinstance(value, Cell | Handle):
            return value.address
        return self.assembler.constant(float(self._pooled(value, span)[0] if isinstance(value, str | tuple) else value))

    def shape(self, value: Value, span: Span) -> Shape:
        return value.shape if isinstance(value, Handle) else self._pooled(value, span)[1]

    def _pooled(self, constant: str | tuple[Value, ...], span: Span) -> tuple[int, Shape, Value]:
        key = constant if isinstance(constant, str) else id(constant)
        if key in self.pool:
            return self.pool[key]
        if isinstance(constant, str) and len(constant) == 1:
            handle = self.assembler.constant_list([len(self.assembler.memory) + 1])  # its only item is itself
            shape = values.CHARACTER
        else:
            self.descend(span)
            items = [self._pooled(i, span) if isinstance(i, str | tuple) else (i, values.NUMBER) for i in constant]
            self.levels_left += 1
            handle = self.assembler.constant_list([item[0] for item in items])
            is_text = isinstance(constant, str)
            shape = Shape("a string", len(items)) if is_text else values.list_shape([item[1] for item in items])
        self.pool[key] = handle, shape, constant
        return self.pool[key]

    def span_of(self, low: Value, high: Value) -> Value:
        if is_constant(low) and is_constant(high):
            return super().span_of(low, high)
        return Between(low, high)

    def packed(self, items: list[Value]) -> Value:
        return tuple(items) if all(map(is_constant, items)) else Items(tuple(items))

    def unpacked(self, sequence: Value, span: Span) -> Sequence[Value]:
        if is_constant(sequence):
            return super().unpacked(sequence, span)
        if isinstance(sequence, Items):
            return sequence.items
        length = known_length(sequence)
        if length is None:
            raise needs_constant(span)
        return [self.item(sequence, float(index), span) for index in range(length)]

    def sized(self, sequence: Value, length: int, span: Span, fix: str) -> Value:
        """The sequence with its length known: if it was not, it must be `length` when the code is run."""
        if known_length(sequence) is not None:
            return sequence
        fits = self.operate(span, op.EQUAL, self.length(sequence, span), float(length))
        self.require(fits, span, f"this list has the wrong length: it needs {counted(length, 'item')}", fix)
        return Handle(sequence.address, Shape(sequence.shape.kind, length, sequence.shape.item), sequence.mutable)

    def vector(self, value: Value, span: Span, objectives: Sequence[str]) -> list[Value]:
        if isinstance(value, Handle):
            value = self.sized(value, len(objectives), span, f"give one number for each of: {', '.join(objectives)}")
        return super().vector(value, span, objectives)

    def length(self, sequence: Value, span: Span) -> Value:
        length = known_length(sequence)
        return self.compute(span, ins.LENGTH, sequence) if length is None else float(length)

    def same_text(self, left: Value, right: Value, span: Span) -> Value:
        if is_constant(left) and is_constant(right):
            return super().same_text(left, right, span)
        return self.compute(span, op.EQUAL, left, right)  # equal strings share one handle

    def item(self, sequence: Value, index: Value, span: Span) -> Value:
        if is_constant(index) and not isinstance(sequence, Handle):
            return super().item(sequence.items if isinstance(sequence, Items) else sequence, index, span)
        if isinstance(sequence, Items):
            return self._item_of_items(sequence, index, span)
        shape = self.shape(sequence, span).child(round(index) if is_constant(index) else None)
        if shape.kind == values.MIXED.kind:
            raise needs_constant(span, "this list mixes numbers with lists or strings, so its index must be constant")
        item = self.compute(span, ins.ITEM, sequence, index, self.length(sequence, span))
        if shape.kind == values.NOTHING.kind:
            self.fail(span, *op.explain_index(0, 0))  # never reached: the list is empty, so ITEM has failed
        return item if shape.kind == "a number" else Handle(item.address, shape)

    def _item_of_items(self, sequence: Items, index: Cell, span: Span) -> Value:
        if self.all_numbers(sequence):
            block = self.block(sequence, span)
            return self.compute(span, ins.ITEM, float(block.start), index, float(len(block)), block=block)
        position = self.checked_index(index, len(sequence.items), span)
        arms = (
            (self.operate(span, op.EQUAL, position, float(place)), True, lambda item=item: item)
            for place, item in enumerate(sequence.items[:-1])
        )
        return self.first_of(arms, lambda: sequence.items[-1], span)

    def checked_index(self, index: Cell, length: int, span: Span) -> Value:
        return self.item(tuple(map(float, range(length))), index, span)

    def all_numbers(self, sequence: Items) -> bool:
        return sequence.first is not None or all(self.kind(item) == "a number" for item in sequence.items)

    def block(self, numbers: Items, span: Span) -> range:
        """Consecutive cells that hold the numbers."""
        first = numbers.first
        if first is None:
            first = self.assembler.cell(len(numbers.items))
            for offset, number in enumerate(numbers.items):
                if is_constant(number):
                    self.assembler.memory[first + offset] = number
                else:
                    self.emit(span, op.COPY, first + offset, number.address)
        return range(first, first + len(numbers.items))

    def frozen(self, value: Value, span: Span) -> Value:
        """The value as it is now, safe from later assignments."""
        if isinstance(value, Between):
            return Between(self.frozen(value.low, span), self.frozen(value.high, span))
        if isinstance(value, Items):
            if value.first is not None and value.items and value.items[0].mutable:
                return self.stored(value, span, mutable=False)
            self.spend(span, len(value.items))
            return Items(tuple(self.frozen(item, span) for item in value.items), value.first)
        if is_constant(value) or not value.mutable:
            return value
        copy = self.compute(span, op.COPY, value)
        return Handle(copy.address, value.shape) if isinstance(value, Handle) else copy

    def stored(self, value: Value, span: Span, mutable: bool = True) -> Value:
        """New cells that hold the value."""
        slot = self.slot([value], span, mutable)
        self.move(slot, value, span)
        return slot

    def slot(self, options: Sequence[Value], span: Span, mutable: bool = False) -> Value:
        """New cells that can hold any of the options."""
        self.spend(span)
        kinds = {self.kind(option) for option in options}
        if kinds == {"a number"}:
            return Cell(self.assembler.cell(), mutable)
        if "a number" in kinds:
            raise needs_constant(span, "this is a number in some states, and a list or a string in others")
        lengths = {known_length(option) for option in options}
        if not any(isinstance(option, Items) for option in options):
            shape = values.joined(self.shape(option, span) for option in options)
            if not mutable:
                return Handle(self.assembler.cell(), shape)
            if shape.kind == "a string" or shape.length is None:
                return Handle(self.assembler.cell(), shape.of_any_length(), mutable)
        length = lengths.pop()
        if lengths or length is None:
            raise needs_constant(span)
        columns = [[self._preview(option, index, span) for option in options] for index in range(length)]
        if all(self.kind(item) == "a number" for column in columns for item in column):
            return values.cells(self.assembler.cell(length), length, mutable)
        self.descend(span)
        items = tuple(self.slot(column, span, mutable) for column in columns)
        self.levels_left += 1
        return Items(items)

    def _preview(self, sequence: Value, index: int, span: Span) -> Value:
        """A value of the same kind as an item, without the code that fetches it."""
        if not isinstance(sequence, Handle):
            return self.item(sequence, float(index), span)
        shape = sequence.shape.child(index)
        return Handle(ins.ZERO, shape) if shape.kind in ("a list", "a string") else 0.0

    def move(self, slot: Value, value: Value, span: Span) -> None:
        if isinstance(slot, Cell):
            source = self.address(self.as_number(value, span), span)
            if source != slot.address:
                self.emit(span, op.COPY, slot.address, source)
            return
        self.as_sequence(value, span)
        if isinstance(slot, Handle):
            if isinstance(value, Items) or values.join(slot.shape, self.shape(value, span)) != slot.shape:
                cause = f"this is not of the kind that the local was made with, {slot.shape.kind} of constants"
                raise error(span, cause, "give it a local of its own, with `let`")
            self.emit(span, op.COPY, slot.address, self.address(value, span))
            return
        fix = "a list keeps the length that it was made with"
        items = self.unpacked(self.sized(value, len(slot.items), span, fix), span)
        if len(items) != len(slot.items):
            raise error(span, f"this list has {counted(len(items), 'item')}, but {len(slot.items)} are needed", fix)
        for target, item in zip(slot.items, items, strict=True):
            self.move(target, item, span)
