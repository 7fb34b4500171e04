"""Collecting instructions and memory cells into the flat arrays that the interpreter runs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from momdp_dsl.base import limits
from momdp_dsl.compiler import instructions as ins
from momdp_dsl.compiler.liveness import kept_cells
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.language.diagnostics import Span, past_limit


@dataclass(frozen=True, eq=False)
class Machine:
    code: ins.Code
    memory: Floats  # as it is before any step; copy it to run
    kept_start: Ints  # instructions + 1
    kept: Ints  # for each draw, the cells besides the state and the rewards that later instructions need
    spans: tuple[Span, ...]  # per instruction
    # For a FAIL, its cause and fix. For a CATEGORICAL, the spans of the probabilities that are written out.
    details: dict[int, tuple[str, str] | tuple[Span | None, ...]]


class Label:
    """A place to jump to."""

    used = False
    at = 0


class Instruction(NamedTuple):
    opcode: int
    out: int | Label
    a: int
    b: int
    c: int
    span: Span
    block: range | None  # the cells that it may read or write through a handle, unless they are constant
    detail: tuple[str, str] | tuple[Span | None, ...] | None


Fragment = list[Instruction | Label]


class Assembler:
    """Instructions that cannot be reached are dropped as they come."""

    def __init__(self, lows: Sequence[int], highs: Sequence[int], objectives: int, actions: int) -> None:
        self.memory = [0.0] * ins.FIRST_ENTRY + [*lows, *[0.0] * objectives, *lows, *highs, *[0.0] * actions]
        self.memory[ins.ENTRY_COUNT], self.memory[ins.OBJECTIVE_COUNT] = len(lows), objectives
        self.memory[ins.WORK_LIMIT] = limits.WORK.value
        self.first_free = len(self.memory)
        self.code: Fragment = []
        self.reachable = True
        self.constants = {0.0: ins.ZERO}
        self.room = limits.INSTRUCTIONS.value + actions

    def cell(self, count: int = 1) -> int:
        """The first of some new cells."""
        self.memory += [0.0] * count
        return len(self.memory) - count

    def constant(self, number: float) -> int:
        if number not in self.constants:
            self.constants[number] = len(self.memory)
            self.memory.append(number)
        return self.constants[number]

    def constant_list(self, numbers: Sequence[float]) -> int:
        self.memory.append(len(numbers))
        self.memory += numbers
        return len(self.memory) - len(numbers)

    def emit(
        self,
        span: Span,
        opcode: int,
        out: int | Label = ins.ZERO,
        a: int = ins.ZERO,
        b: int = ins.ZERO,
        c: int = ins.ZERO,
        *,
        block: range | None = None,
        detail: tuple[str, str] | tuple[Span | None, ...] | None = None,
    ) -> None:
        if not self.reachable:
            return
        self.room -= 1
        if self.room < 0:
            raise past_limit(span, limits.INSTRUCTIONS, "with its rules and defs written out, the spec")
        if isinstance(out, Label):
            out.used = True
        self.code.append(Instruction(opcode, out, a, b, c, span, block, detail))
        self.reachable = opcode not in (ins.JUMP, ins.FAIL, ins.GO_ON, ins.FINISH)

    def jump_table(self, span: Span, labels: Sequence[Label]) -> None:
        if self.reachable:
            for label in labels:
                self.reachable = True
                self.emit(span, ins.JUMP, label)

    def place(self, label: Label) -> None:
        last = self.code[-1] if self.code else None
        if isinstance(last, Instruction) and last.opcode == ins.JUMP and last.out is label and not self._in_table():
            self.code.pop()
        self.code.append(label)
        self.reachable |= label.used

    def _in_table(self) -> bool:
        before = self.code[-2] if len(self.code) > 1 else None
        return isinstance(before, Instruction) and before.opcode in (ins.JUMP, ins.SWITCH)

    def redirect(self, temporary: int, target: int) -> bool:
        """Make the last instruction write to `target`, if it is what wrote `temporary`."""
        last = self.code[-1] if self.code else None
        if not isinstance(last, Instruction) or last.out != temporary or last.opcode == ins.STORE:
            return False
        self.code[-1] = last._replace(out=target)
        return True

    @contextmanager
    def writing(self, fragment: Fragment) -> Iterator[None]:
        """Collect instructions aside, to be put in place later or thrown away."""
        outer, self.code = self.code, fragment
        try:
            yield
        finally:
            self.code = outer

    def finish(self) -> Machine:
        instructions: list[Instruction] = []
        for item in self.code:
            if isinstance(item, Label):
                item.at = len(instructions)
            else:
                instructions.append(item)
        rows = [(i.opcode, i.out.at if isinstance(i.out, Label) else i.out, i.a, i.b, i.c) for i in instructions]
        kept_start, kept = kept_cells(
            rows, [item.block for item in instructions], self.first_free, instructions[0].span
        )
        return Machine(
            code=np.array(rows, np.uint32),
            memory=np.array(self.memory, np.float64),
            kept_start=kept_start,
            kept=kept,
            spans=tuple(item.span for item in instructions),
            details={at: item.detail for at, item in enumerate(instructions) if item.detail is not None},
        )
