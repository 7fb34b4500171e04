"""A policy as a table in the spec's own names, cut down to what the policy can reach."""

from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from momdp_dsl.base.errors import LimitError
from momdp_dsl.base.spreadsheets import LOTTERY_HEADINGS
from momdp_dsl.base.text import number
from momdp_dsl.compiler.program import Program
from momdp_dsl.evaluation.chains import Walk, walk_controller
from momdp_dsl.evaluation.distributions import TooManyReturns, Unending, return_distribution
from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.kernels.rows import number_rows
from momdp_dsl.model.build import build_model
from momdp_dsl.model.model import END, Model
from momdp_dsl.policies.accruing import AccruingPolicy
from momdp_dsl.policies.controller import ControllerPolicy
from momdp_dsl.policies.lottery import tickets
from momdp_dsl.policies.policy import Policy

MAX_STATES, MAX_SITUATIONS = 2_000_000, 1_000_000


class PolicyTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    total_rows: int  # before `max_rows` cut them


def policy_table(program: Program, policy: Policy, max_rows: int | None = None) -> PolicyTable:
    """The rows come in the order in which an episode can first meet them. Raises LimitError if there are too many.

    Where the state alone decides, a row is a state and an action. Otherwise a front's policy has numbered rules, each
    naming the rule for every next state, and an ESR policy has the step and the reward accrued.
    """
    model = _model_of(program)
    if isinstance(policy, AccruingPolicy):
        return _of_accruing(model, policy, max_rows)
    walks = []
    for probability, part in tickets(policy):
        assert isinstance(part, ControllerPolicy)
        walks.append((probability, walk_controller(model, part)))
    has_memory = any(_first_of_each_state(walk.state[:, None], walk.action) is None for _, walk in walks)
    tables = [(_of_rules if has_memory else _of_walk)(model, walk, max_rows) for _, walk in walks]
    if len(tables) == 1:
        return tables[0]
    rows = [
        [str(place + 1), number(probability), *row]
        for place, ((probability, _), table) in enumerate(zip(walks, tables, strict=True))
        for row in table.rows
    ]
    total = sum(table.total_rows for table in tables)
    return PolicyTable([*LOTTERY_HEADINGS, *tables[0].header], rows[:max_rows], total)


@lru_cache(maxsize=1)
def _model_of(program: Program) -> Model:
    try:
        return build_model(program, max_states=MAX_STATES)
    except LimitError:
        raise _too_large(f"{program.name} is too large to enumerate") from None


def _too_large(why: str) -> LimitError:
    return LimitError(f"the policy has no table, as {why}", "watch it act with `momdp simulate --trace`")


def _state_header(program: Program) -> list[str]:
    return list(program.named_state(np.zeros_like(program.observation_sizes)))


def _state_cells(program: Program, observation: Ints) -> list[str]:
    return [_cell(value) for value in program.named_state(observation).values()]


def _cell(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_cell, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _first_of_each_state(states: Ints, actions: Ints) -> Ints | None:
    """Where each state first occurs, or None if some state has several actions."""
    numbers = number_rows(states)[1]
    first = np.unique(numbers, return_index=True)[1]
    return first if (actions == actions[first][numbers]).all() else None


def _of_states(program: Program, observations: Ints, actions: Ints, max_rows: int | None) -> PolicyTable | None:
    if (first := _first_of_each_state(observations, actions)) is None:
        return None
    rows = [[*_state_cells(program, observations[row]), program.actions[actions[row]]] for row in first[:max_rows]]
    return PolicyTable([*_state_header(program), "action"], rows, len(first))


def _of_walk(model: Model, walk: Walk, max_rows: int | None) -> PolicyTable:
    table = _of_states(model.program, model.observations[walk.state], walk.action, max_rows)
    assert table is not None
    return table


def _of_rules(model: Model, walk: Walk, max_rows: int | None) -> PolicyTable:
    program, header = model.program, _state_header(model.program)

    def links(rules: Ints) -> str:
        following = dict.fromkeys(rules[rules != END].tolist())
        places = (f"{program.describe(model.observations[walk.state[rule]])}: rule {rule + 1}" for rule in following)
        return "; ".join(places) or "end"

    rows = [["start", *[""] * len(header), "", links(walk.starts)]]
    for rule in range(len(walk.state))[:max_rows]:
        state = _state_cells(program, model.observations[walk.state[rule]])
        following = walk.successor[walk.successor_start[rule] : walk.successor_start[rule + 1]]
        rows.append([str(rule + 1), *state, program.actions[walk.action[rule]], links(following)])
    return PolicyTable(["rule", *header, "action", "then"], rows[:max_rows], len(walk.state) + 1)


class _Recorder(AccruingPolicy):
    """Notes each situation that the evaluator puts to a policy, and the answer."""

    def __init__(self, policy: AccruingPolicy) -> None:
        super().__init__(
            discount=policy.discount, entries=policy.entries, actions=policy.actions, objectives=policy.objectives
        )
        nothing = np.zeros(0, np.int64)
        self.policy, self.count = policy, 0
        self.notes = [(nothing.reshape(0, policy.entries), nothing, np.zeros((0, policy.objectives)), nothing)]

    def choose(self, observations: np.ndarray, steps: Ints, accrued: Floats, masks: Bools) -> Ints:
        self.count += len(steps)
        if self.count > MAX_SITUATIONS:
            raise TooManyReturns
        actions = self.policy.choose(observations, steps, accrued, masks)
        self.notes.append((observations, steps, accrued, actions))
        return actions


def _of_accruing(model: Model, policy: AccruingPolicy, max_rows: int | None) -> PolicyTable:
    program, recorder, returns = model.program, _Recorder(policy), None
    with suppress(TooManyReturns, Unending):
        returns = return_distribution(model, recorder)
    if returns is None:
        raise _too_large("it can meet too many pairs of a state and an accrued reward")
    observations, steps, accrued, actions = map(np.concatenate, zip(*recorder.notes, strict=True))
    if table := _of_states(program, observations, actions, max_rows):
        return table
    step = ["step"] if program.horizon is None else []  # with a horizon, the state has it as `now`
    rows = [
        [
            *_state_cells(program, observations[row]),
            *(str(steps[row]) for _ in step),
            *map(number, accrued[row] * program.signs),
            program.actions[actions[row]],
        ]
        for row in range(len(actions))[:max_rows]
    ]
    so_far = [f"{name} so far" for name in program.objectives]
    return PolicyTable([*_state_header(program), *step, *so_far, "action"], rows, len(actions))
