"""The routines of the table form. The rows become constant lists, so the code is the same few instructions for any."""

from itertools import accumulate

from momdp_dsl.compiler import instructions as ins
from momdp_dsl.compiler.assembler import Assembler, Label
from momdp_dsl.compiler.program import ActionFamily
from momdp_dsl.compiler.routines import NO_ACTION, Routines
from momdp_dsl.compiler.values import NUMBER, Cell, Handle, Shape
from momdp_dsl.language import operators as op
from momdp_dsl.language.evaluator import Value
from momdp_dsl.language.spec import Spec

_STATE = Cell(ins.FIRST_ENTRY, mutable=True)
_NUMBERS = Shape("a list", None, NUMBER)


class TableRoutines(Routines):
    def __init__(self, assembler: Assembler, spec: Spec, action_count: int) -> None:
        super().__init__(assembler, spec, action_count)
        assert spec.table is not None
        assert spec.meaning.table is not None
        self.table, self.state_count = spec.meaning.table, len(spec.table.states)
        self.families.append(ActionFamily(range(action_count), {}))
        offered: list[list[int]] = [[] for _ in range(self.state_count)]
        for state, action in sorted(self.table.rows):
            offered[state].append(action)
        self.rows = [self.table.rows[state, action] for state, actions in enumerate(offered) for action in actions]
        self.offered = tuple(map(assembler.constant_list, offered))
        self.first_rows = _starts([len(actions) for actions in offered])

    def _look_up(self, numbers: tuple[float, ...], index: Value) -> Cell:
        handle = float(self.assembler.constant_list(numbers))
        return self.compute(self.top, ins.ITEM, handle, index, float(len(numbers)))

    def _look_up_list(self, handles: tuple[int, ...], index: Value) -> Handle:
        return Handle(self._look_up(handles, index).address, _NUMBERS)

    def start(self) -> None:
        drawn = self._categorical(tuple(self.table.start.probabilities), [], self.top)
        self.move(_STATE, self._look_up(tuple(self.table.start.targets), drawn), self.top)

    def jump_if_terminal(self, label: Label) -> None:
        flags = tuple(state in self.table.terminal for state in range(self.state_count))
        self.jump_on(self._look_up(flags, _STATE), True, label, self.top)

    def guards(self) -> None:
        self.each(self._look_up_list(self.offered, _STATE), lambda action: self.offer(action, 1.0, self.top), self.top)

    def no_action(self) -> None:
        self.emit(self.top, ins.FAIL, detail=(NO_ACTION, "add a row for it, or add it to `terminal`"))

    def actions(self) -> None:
        top, rows = self.top, self.rows
        for entry in self.entries[ins.FIRST_ACTION :]:
            self.assembler.place(entry)
        offered = self._look_up_list(self.offered, _STATE)
        action = self.operate(top, op.SUBTRACT, Cell(ins.ROUTINE), float(ins.FIRST_ACTION))
        place = self.compute(top, ins.FIND, offered, action, self.length(offered, top))
        outcome = self.operate(top, op.ADD, self._look_up(self.first_rows, _STATE), place)
        if any(len(row.targets) > 1 for row in rows):
            chances = self._look_up_list(
                tuple(self.assembler.constant_list(row.probabilities) for row in rows), outcome
            )
            first = self._look_up(_starts([len(row.targets) for row in rows]), outcome)
            outcome = self.operate(top, op.ADD, first, self._categorical(chances, [], top))
        self.move(_STATE, self._look_up(tuple(target for row in rows for target in row.targets), outcome), top)
        for index, objective in enumerate(self.rewards):
            amounts = tuple(reward[index] for row in rows for reward in row.rewards)
            self._reward(objective, self._look_up(amounts, outcome), True, top)
        self.emit(top, ins.JUMP, self.stepped)


def _starts(sizes: list[int]) -> tuple[int, ...]:
    return tuple(accumulate(sizes, initial=0))
