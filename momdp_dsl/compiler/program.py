"""A compiled spec: what solvers, learners and environments need to know of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from momdp_dsl.compiler.assembler import Machine
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.language.diagnostics import Diagnostic, Span
from momdp_dsl.language.meaning import Expectation, StateVariable
from momdp_dsl.language.spec import Spec

Named = int | bool | str
Observation = Ints | Sequence[int]


@dataclass(frozen=True, eq=False)
class ActionFamily:
    """The actions of one declaration, or all of a table's."""

    actions: range
    assignments: dict[str, tuple[Span, ...]]  # per variable, the statements that may assign it


@dataclass(frozen=True, eq=False)
class Program:
    spec: Spec
    name: str
    objectives: tuple[str, ...]
    signs: Floats  # +1 where maximised, -1 where minimised
    discount: float
    horizon: int | None
    actions: tuple[str, ...]
    observation_sizes: Ints  # with a horizon, the step count comes last; with nothing to observe, one entry of size 1
    reference: Floats | None  # in the user's signs
    expectations: tuple[Expectation, ...]
    utility_names: tuple[str, ...]
    warnings: tuple[Diagnostic, ...]  # those that need no model
    variables: tuple[StateVariable, ...]  # a table has one, called `state`
    machine: Machine
    families: tuple[ActionFamily, ...]
    start_assignments: dict[str, tuple[Span, ...]]
    branches: tuple[tuple[int, Span], ...]  # the memory cell that is set when each runs

    def named_state(self, observation: Observation) -> dict[str, Named | list[Named]]:
        """Each variable's value, members by name, and `now` if there is a horizon."""
        state: dict[str, Named | list[Named]] = {}
        for variable, numbers in self._values(observation):
            named = [variable.domain.named(number) for number in numbers]
            state[variable.name] = named if variable.is_array else named[0]
        return state if self.horizon is None else state | {"now": int(observation[-1])}

    def describe(self, observation: Observation) -> str:
        """Such as `row=2, wear=[0, 1], now=3`, or a table's `home`."""
        parts = []
        for variable, numbers in self._values(observation):
            shown = ", ".join(map(variable.domain.show, numbers))
            shown = f"[{shown}]" if variable.is_array else shown
            parts.append(shown if self.spec.table else f"{variable.name}={shown}")
        if self.horizon is not None:
            parts.append(f"now={observation[-1]}")
        return ", ".join(parts) or "the only state"

    def _values(self, observation: Observation) -> Iterator[tuple[StateVariable, list[int]]]:
        first = 0
        for variable in self.variables:
            entries = observation[first : first + len(variable.initial)]
            yield variable, [int(entry) + variable.domain.low for entry in entries]
            first += len(entries)
