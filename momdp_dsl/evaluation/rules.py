"""A user's own rule, a plain function from the named state to an action's name, as a policy."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.text import nearest, printable
from momdp_dsl.compiler.program import Program
from momdp_dsl.kernels.arrays import Ints
from momdp_dsl.policies.policy import BatchPolicy, Situations

Rule = Callable[[Any], Any]

_REMEMBERED_STATES = 1 << 18
_SHOWN_ACTIONS = 12


class _State(dict[str, Any]):
    """A program's state: `state["stock"]` or `state.stock`."""

    def __init__(self, variables: dict[str, Any]) -> None:
        super().__init__(variables)
        vars(self).update(variables)  # so that a variable called `items` hides the method

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"the state has no `{name}`; it has {', '.join(self)}")


class _TableState(str):
    """A table's state is its name. It also reads as a program's would, with one variable called `state`."""

    named = _State({})

    def __getattr__(self, name: str) -> Any:
        return getattr(self.named, name)

    def __getitem__(self, key: Any) -> Any:
        return self.named[key] if isinstance(key, str) else super().__getitem__(key)


class RulePolicy(BatchPolicy):
    """The rule is asked once about each state that it meets, so its answer must depend on the state alone."""

    def __init__(self, program: Program, rule: Rule) -> None:
        self.program, self.rule = program, rule
        self._numbers = {name: number for number, name in enumerate(program.actions)}
        self._without_spaces = {name.replace(" ", ""): number for name, number in self._numbers.items()}
        self._action_in = lru_cache(_REMEMBERED_STATES)(self._ask)

    def step(self, memory: Ints, seen: Situations) -> tuple[Ints, Ints]:
        observations, masks = seen.observations, seen.masks
        actions = np.array([self._action_in(tuple(row)) for row in observations.tolist()], np.int64)
        for row in np.flatnonzero(~masks[np.arange(len(actions)), actions]):
            offered = self._listed(np.flatnonzero(masks[row]))
            chosen = f"`{self.program.actions[actions[row]]}`, which is not offered there"
            raise self._refusal(observations[row], chosen, f"choose one of: {offered}")
        return actions, memory

    def _ask(self, observation: tuple[int, ...]) -> int:
        state: Any = _State(self.program.named_state(observation))
        if self.program.spec.table:
            named, state = state, _TableState(state["state"])
            state.named = named
        try:
            answer = self.rule(state)
        except Exception as problem:
            problem.add_note(printable(f"The rule was asked about the state {self.program.describe(observation)}."))
            raise
        name = str(answer)
        number = self._numbers.get(name, self._without_spaces.get(name.replace(" ", "")))
        if number is None:
            fix = nearest(name, self.program.actions, f"return one of: {self._listed(np.arange(len(self._numbers)))}")
            raise self._refusal(observation, f"{answer!r:.80}, which is not an action's name", fix)
        return number

    def _listed(self, actions: Ints) -> str:
        names = ", ".join(self.program.actions[action] for action in actions[:_SHOWN_ACTIONS])
        return f"{names}, ..." if len(actions) > _SHOWN_ACTIONS else names

    def _refusal(self, observation: Any, chosen: str, fix: str) -> MomdpError:
        return MomdpError(printable(f"in the state {self.program.describe(observation)}, the rule chose {chosen}"), fix)
