"""Utilities: functions of the return, run by the same interpreter as steps."""

import unicodedata
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.text import nearest
from momdp_dsl.compiler import instructions as ins
from momdp_dsl.compiler.assembler import Assembler, Machine
from momdp_dsl.compiler.control import ExpressionCompiler
from momdp_dsl.compiler.faults import instruction_error
from momdp_dsl.compiler.machine import FAILURE, execute
from momdp_dsl.compiler.program import Program
from momdp_dsl.compiler.storage import Halt
from momdp_dsl.compiler.values import Cell
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.jit import inline, kernel
from momdp_dsl.language import syntax
from momdp_dsl.language.diagnostics import error
from momdp_dsl.language.headroom import headroom
from momdp_dsl.language.names import Names
from momdp_dsl.language.operators import show
from momdp_dsl.language.parser import parse_expression

_WORK_PER_SLICE = 20_000_000


@dataclass(frozen=True, eq=False)
class Utility:
    """Its memory has the return, in the user's signs, as the state, and the utility as the one reward."""

    name: str  # as declared, or the expression
    objectives: tuple[str, ...]
    signs: Floats
    machine: Machine

    def __call__(self, returns: ArrayLike) -> Floats:
        """The utility of each row of `returns`, in which every objective is maximised."""
        return self._of_rows(returns, False)

    def where_defined(self, returns: ArrayLike) -> Floats:
        """As calling it, but NaN for a row that has no utility."""
        return self._of_rows(returns, True)

    def _of_rows(self, returns: ArrayLike, forgiving: bool) -> Floats:
        rows = np.require(returns, np.float64, ["C", "W"])
        if rows.ndim != 2 or rows.shape[1] != len(self.objectives):
            raise ValueError(f"returns must have the shape (n, {len(self.objectives)}), not {rows.shape}")
        utilities, memory, done = np.empty(len(rows)), self.machine.memory.copy(), 0
        while done < len(rows):
            count, failed = _evaluate(self.machine.code, memory, self.signs, rows[done:], forgiving, utilities[done:])
            done += count
            if failed:
                found = instruction_error(self.machine, memory)
                amounts = zip(self.objectives, rows[done] * self.signs, strict=True)
                culprit = ", ".join(f"{name}={show(amount)}" for name, amount in amounts)
                raise type(found)(found.diagnostic.noting(f"in the utility `{self.name}`, for the return {culprit}"))
        return utilities


@inline
def utility_in(code: ins.Code, memory: Floats, objectives: int) -> float:
    """Of the return that stands in the memory's entries, in the user's signs. NaN if it has none."""
    memory[ins.WORK_LEFT] = memory[ins.WORK_LIMIT]
    return np.nan if execute(code, memory, 0) == FAILURE else memory[ins.FIRST_ENTRY + objectives]


@kernel
def _evaluate(
    code: ins.Code, memory: Floats, signs: Floats, returns: Floats, forgiving: bool, utilities: Floats
) -> tuple[int, bool]:
    """Fill in utilities for a moment. Gives how many, and whether the next one failed."""
    work = 0.0
    for row in range(len(returns)):
        for objective in range(len(signs)):
            memory[np.uint32(ins.FIRST_ENTRY + objective)] = returns[row, objective] * signs[objective]
        utilities[row] = utility_in(code, memory, len(signs))
        if np.isnan(utilities[row]) and not forgiving:
            return row, True
        work += len(code) + memory[ins.WORK_LIMIT] - memory[ins.WORK_LEFT]
        if work > _WORK_PER_SLICE:
            return row + 1, False
    return len(returns), False


def compile_utility(program: Program, name_or_expression: str | None = None) -> Utility:
    """A declared utility, or one written out. With None, the spec's only one."""
    spec, count = program.spec, len(program.objectives)
    with headroom():
        name, node = _choose(program, name_or_expression)
        assembler = Assembler([0] * count, [0] * count, 1, 0)
        returns = {objective: Cell(ins.FIRST_ENTRY + index) for index, objective in enumerate(program.objectives)}
        compiler = ExpressionCompiler(assembler, spec.meaning.constants, spec.definitions)
        with suppress(Halt):
            compiler.move(Cell(ins.FIRST_ENTRY + count), compiler.number(node, returns), node.span)
        assembler.emit(node.span, ins.FINISH)
    return Utility(name, program.objectives, program.signs, assembler.finish())


def _choose(program: Program, wanted: str | None) -> tuple[str, syntax.Expression]:
    declared = {str(utility.name): utility.value for utility in program.spec.utilities}
    example = f"min({', '.join(program.objectives)})" if len(program.objectives) > 1 else program.objectives[0]
    if wanted is None:
        if len(declared) == 1:
            return next(iter(declared.items()))
        if declared:
            raise MomdpError("the spec has several utilities", f"choose with --utility one of: {', '.join(declared)}")
        raise MomdpError("the spec has no utility", f'add `utility u = {example}`, or pass --utility "{example}"')
    name = unicodedata.normalize("NFC", wanted.strip())
    if name in declared:
        return name, declared[name]
    node = parse_expression(name, "--utility")
    if isinstance(node, syntax.Name) and name not in program.objectives:
        fix = nearest(name, [*declared, *program.objectives], f"name a declared one, or write one such as `{example}`")
        raise error(node.span, f"unknown utility `{name}`", fix)
    Names(program.spec).check_utility(node)
    return name, node
