"""Putting a failed instruction into words. Its operands are still in memory."""

from collections.abc import Sequence
from typing import cast

from momdp_dsl.base import limits
from momdp_dsl.compiler import instructions as ins
from momdp_dsl.compiler.assembler import Machine
from momdp_dsl.compiler.program import Program
from momdp_dsl.compiler.routines import NO_ACTION
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.language import operators as op
from momdp_dsl.language.diagnostics import Span, SpecError, error, past_limit, where
from momdp_dsl.language.meaning import outside_domain

Step = tuple[Ints, int]  # an observation, and the action taken there
_PATH_ENDS = 6  # steps shown at each end of a long path


def instruction_error(machine: Machine, memory: Floats) -> SpecError:
    at = int(memory[ins.FAILED_AT])
    opcode, span = int(machine.code[at, ins.OPCODE]), machine.spans[at]
    a, b, c = memory[machine.code[at, ins.A :]].tolist()
    if memory[ins.WORK_LEFT] < 0 and (opcode == ins.LOOP or opcode >= ins.GO_ON):
        return past_limit(span, limits.WORK, "running this")
    if opcode < ins.ITEM:
        return error(span, *op.explain(opcode, a, b, c))
    if opcode in (ins.ITEM, ins.STORE):
        return error(span, *op.explain_index(b, int(c)))
    if opcode == ins.FAIL:
        return error(span, *cast(tuple[str, str], machine.details[at]))
    if opcode == ins.CATEGORICAL:
        spans = cast(tuple[Span | None, ...], machine.details[at]) or (span,) * int(b)
        written = [(chance, place) for chance, place in zip(memory[int(a) :], spans, strict=False) if place is not None]
        index, cause, fix = op.explain_probabilities([float(chance) for chance, _ in written])
        return error(span if index is None else written[index][1], cause, fix)
    if opcode == ins.UNIFORM:
        return error(span, f"`uniform({op.show(a)}, {op.show(b)})` has nothing to draw", "keep `lo` at most `hi`")
    if opcode == ins.BINOMIAL and a >= 0:
        return error(span, *op.explain_probabilities([b])[1:])
    name = "n" if opcode == ins.BINOMIAL else "rate" if a < 0 else "max"
    return error(span, f"this distribution's `{name}` is {op.show(a if a < 0 else b)}", "keep it at least 0")


def step_error(program: Program, memory: Floats) -> SpecError:
    at = int(memory[ins.FAILED_AT])
    if program.machine.code[at, ins.OPCODE] == ins.SETTLE:
        return _outside_domain(program, memory)
    found = instruction_error(program.machine, memory)
    if program.spec.table is not None and found.diagnostic.cause == NO_ACTION:
        state = program.spec.table.states[int(memory[ins.FIRST_ENTRY])]
        return error(where(state), NO_ACTION, found.diagnostic.fix)
    return found


def _outside_domain(program: Program, memory: Floats) -> SpecError:
    entries = ((variable, index) for variable in program.variables for index in range(len(variable.initial)))
    variable, index, value = next(
        (variable, index, value)
        for (variable, index), value in zip(entries, memory[ins.FIRST_ENTRY :].tolist(), strict=False)
        if not variable.domain.low <= op.whole(value) <= variable.domain.high
    )
    action = int(memory[ins.ROUTINE]) - ins.FIRST_ACTION
    assigners = next((family.assignments for family in program.families if action in family.actions), None)
    spans = (program.start_assignments if assigners is None else assigners)[variable.name]
    name = f"{variable.name}[{index}]" if variable.is_array else variable.name
    cause = f"when {'`start`' if action < 0 else 'the step'} finishes, {outside_domain(name, value, variable.domain)}"
    fix = "keep it in range with `clamp`, `min` or a guard, or widen the domain"
    fix = "round it with `floor`, `ceil`, `round` or `//`" if "whole" in cause else fix
    if len(spans) == 1:
        return error(spans[0], cause, fix)
    lines = ", ".join(map(str, sorted({span.line for span in spans})))
    return SpecError(error(variable.span, cause, fix).diagnostic.noting(f"assigned on line: {lines}"))


def situated(found: SpecError, program: Program, routine: int, state: Ints, path: Sequence[Step] | None) -> SpecError:
    """The error with its state, its action and the path from the start, if that is known."""
    if routine == ins.START:
        return type(found)(found.diagnostic.noting("at the start of an episode"))
    notes = [f"state: {program.describe(state)}"]
    if routine >= ins.FIRST_ACTION:
        notes.append(f"action: {program.actions[routine - ins.FIRST_ACTION]}")
    if path:
        notes.append("shortest path from the start:")
        hidden = len(path) - 2 * _PATH_ENDS
        shown = [*path[:_PATH_ENDS], None, *path[-_PATH_ENDS:]] if hidden > 1 else path
        notes += [
            f"  {program.describe(step[0])}: {program.actions[step[1]]}" if step else f"  ... {hidden:,} more steps"
            for step in shown
        ]
    elif path is not None:
        notes.append("shortest path from the start: none needed, an episode can start here")
    return type(found)(found.diagnostic.noting(*notes))
