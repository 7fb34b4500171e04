"""The routines of a spec: what both forms share, and those of the program form."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial

from momdp_dsl.compiler import instructions as ins
from momdp_dsl.compiler.assembler import Assembler, Label
from momdp_dsl.compiler.program import ActionFamily
from momdp_dsl.compiler.statements import StatementCompiler
from momdp_dsl.compiler.values import Cell
from momdp_dsl.language import operators as op
from momdp_dsl.language.diagnostics import Span
from momdp_dsl.language.evaluator import Value
from momdp_dsl.language.meaning import Domain
from momdp_dsl.language.spec import Action, Spec

NO_ACTION = "this state is not terminal, and offers no action"


class Routines(StatementCompiler, ABC):
    def __init__(self, assembler: Assembler, spec: Spec, action_count: int) -> None:
        super().__init__(assembler, spec)
        self.spec, self.top = spec, spec.span
        self.entries = [Label() for _ in range(ins.FIRST_ACTION + action_count)]
        self.stepped = Label()  # where an action's body goes on
        self.families: list[ActionFamily] = []
        self.start_assignments: dict[str, tuple[Span, ...]] = {}

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def guards(self) -> None: ...

    @abstractmethod
    def no_action(self) -> None:
        """Fail, in a state that offers nothing."""

    @abstractmethod
    def actions(self) -> None:
        """Place each action's entry, and end each body by jumping to `stepped`."""

    @abstractmethod
    def jump_if_terminal(self, label: Label) -> None: ...

    def compile(self) -> None:
        place, top = self.assembler.place, self.top
        self.assembler.jump_table(top, self.entries)
        place(self.entries[ins.START])
        self._begin_episode()
        place(self.entries[ins.GUARDS])
        self.guards()
        offered = Label()
        self.emit(top, ins.JUMP_IF, offered, ins.OFFERED_COUNT)
        self.no_action()
        place(offered)
        self.emit(top, ins.GO_ON)
        self.actions()
        self._finish_step()

    def _begin_episode(self) -> None:
        terminal = Label()
        if self.spec.horizon is not None:
            self.move(self.names["now"], 0.0, self.top)
        self.start()
        self.start_assignments = self.take_assignments()
        self.emit(self.top, ins.SETTLE)
        self.jump_if_terminal(terminal)
        self.emit(self.top, ins.GO_ON)
        self.assembler.place(terminal)
        self.emit(self.top, ins.FINISH)

    def _finish_step(self) -> None:
        place, top, horizon, last = self.assembler.place, self.top, self.spec.meaning.horizon, Label()
        place(self.stepped)
        self.emit(top, ins.SETTLE)
        self.jump_if_terminal(last)
        if horizon is not None:
            self.jump_on(self.operate(top, op.EQUAL, self.names["now"], horizon - 1.0), True, last, top)
        self._count_step(ins.GO_ON)
        place(self.ended)
        self.emit(top, ins.SETTLE)
        place(last)
        self.run(self.spec.final, {})
        self._count_step(ins.FINISH)

    def _count_step(self, stop: int) -> None:
        if self.spec.horizon is not None:
            now = self.names["now"].address
            self.emit(self.top, op.ADD, now, now, self.assembler.constant(1.0))
        self.emit(self.top, stop)

    def take_assignments(self) -> dict[str, tuple[Span, ...]]:
        found, self.assignments = self.assignments, {}
        return {str(name): tuple(spans.values()) for name, spans in found.items()}

    def offer(self, first: Value, count: float, span: Span) -> None:
        self.emit(span, ins.OFFER, ins.ZERO, self.address(first, span), self.address(count, span))


class ProgramRoutines(Routines):
    def start(self) -> None:
        numbers = [number for variable in self.spec.meaning.variables for number in variable.initial]
        first = float(ins.FIRST_ENTRY)
        if numbers:
            self._loop(range(len(numbers)), partial(self._set_entry, first, tuple(numbers)), self.top)
        self.run(self.spec.start, {})

    def _set_entry(self, first: float, numbers: tuple[float, ...], entry: Value) -> None:
        operands = self.item(numbers, entry, self.top), first, entry, float(len(numbers))
        self.emit(self.top, ins.STORE, *(self.address(operand, self.top) for operand in operands))

    def jump_if_terminal(self, label: Label) -> None:
        for condition in self.spec.terminal:
            self.jump_when(condition, {}, True, label)

    def _families(self) -> list[tuple[Action, tuple[Domain, ...], range]]:
        families, first = [], 0
        for action, domains in zip(self.spec.actions, self.spec.meaning.parameters, strict=True):
            families.append((action, domains, range(first, first + math.prod(domain.size for domain in domains))))
            first = families[-1][2].stop
        return families

    def guards(self) -> None:
        waiting = range(0)  # actions without a guard are offered in one go
        for action, domains, numbers in self._families():
            if action.guard is None:
                waiting = range(waiting.start if waiting else numbers.start, numbers.stop)
                continue
            self._offer_all(waiting)
            waiting = range(0)
            self.each(numbers, partial(self._guard, action, domains, numbers.start), action.span)
        self._offer_all(waiting)

    def _offer_all(self, actions: range) -> None:
        if actions:
            self.offer(float(actions.start), float(len(actions)), self.top)

    def _guard(self, action: Action, domains: Sequence[Domain], first: int, number: Value) -> None:
        assert action.guard is not None
        skip = Label()
        self.jump_when(action.guard, dict(self._arguments(action, domains, number, first)), False, skip)
        self.offer(number, 1.0, action.span)
        self.assembler.place(skip)

    def _arguments(
        self, action: Action, domains: Sequence[Domain], number: Value, first: int
    ) -> list[tuple[str, Value]]:
        """The parameters of the action that comes `number - first` into its family; the last one changes fastest."""
        span, arguments = action.span, []
        rest = self.operate(span, op.SUBTRACT, number, float(first))
        for index, ((name, _), domain) in reversed(list(enumerate(zip(action.parameters, domains, strict=True)))):
            offset = self.operate(span, op.MODULO, rest, float(domain.size)) if index else rest
            arguments.append((name, self.operate(span, op.ADD, offset, float(domain.low))))
            if index:
                rest = self.operate(span, op.FLOOR_DIVIDE, rest, float(domain.size))
        return arguments

    def no_action(self) -> None:
        guard = next((action.guard.span for action in self.spec.actions if action.guard), self.top)
        fix = "loosen a guard, add an action without one, or end the episode there with `terminal when`"
        self.emit(guard, ins.FAIL, detail=(NO_ACTION, fix))

    def actions(self) -> None:
        for action, domains, numbers in self._families():
            routines = range(ins.FIRST_ACTION + numbers.start, ins.FIRST_ACTION + numbers.stop)
            body = partial(self._body, action, domains, routines)
            self.repeat(len(routines), partial(body, routines, Cell(ins.ROUTINE)), partial(self._apart, body, routines))
            self.families.append(ActionFamily(numbers, self.take_assignments()))

    def _apart(self, body: Callable[[Sequence[int], Value], None], routines: range) -> None:
        for routine in routines:
            body([routine], float(routine))

    def _body(
        self, action: Action, domains: Sequence[Domain], family: range, routines: Sequence[int], number: Value
    ) -> None:
        for routine in routines:
            self.assembler.place(self.entries[routine])
        self.run(action.body, {}, self._arguments(action, domains, number, family.start))
        self.emit(action.span, ins.JUMP, self.stepped)
