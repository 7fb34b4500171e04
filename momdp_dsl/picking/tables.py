"""A policy as a table in the spec's own names, cut down to what the policy can reach."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from momdp_dsl.base.errors import LimitError
from momdp_dsl.base.spreadsheets import LOTTERY_HEADINGS
from momdp_dsl.base.text import number
from momdp_dsl.compiler.program import Program
from momdp_dsl.evaluation.chains import Chain, chain_of, first_places
from momdp_dsl.evaluation.distributions import TooManyReturns, return_distribution
from momdp_dsl.evaluation.evaluator import tickets_in
from momdp_dsl.evaluation.expected import Unending
from momdp_dsl.kernels.arrays import Ints, SmallInts
from momdp_dsl.kernels.rows import number_rows
from momdp_dsl.model.compiled import CompiledSpec
from momdp_dsl.model.model import END, Model
from momdp_dsl.policies.policy import BatchPolicy, Policy, Situations

MAX_SITUATIONS = 1_000_000


class PolicyTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    total_rows: int  # before `max_rows` cut them


def policy_table(compiled: CompiledSpec, policy: Policy, max_rows: int | None = None) -> PolicyTable:
    """The rows come in the order in which an episode can first meet them. Raises LimitError if there are too many.

    Where the state alone decides, a row is a state and an action. Otherwise a front's policy has numbered rules, each
    naming the rule for every next state, and an ESR policy has the step and the reward accrued.
    """
    if (model := compiled.model_if_small) is None:
        raise _too_large(f"{compiled.program.name} is too large to enumerate")
    drawn = tickets_in(compiled.program, policy)
    if drawn[0][1].sees_accrued:
        return _of_accruing(model, drawn[0][1], max_rows)
    chains = [chain_of(model, part) for _, part in drawn]
    has_memory = any(chain.needs_memory for chain in chains)
    tables = [(_of_rules if has_memory else _of_chain)(chain, max_rows) for chain in chains]
    if len(tables) == 1:
        return tables[0]
    rows = [
        [str(place + 1), number(probability), *row]
        for place, ((probability, _), table) in enumerate(zip(drawn, tables, strict=True))
        for row in table.rows
    ]
    total = sum(table.total_rows for table in tables)
    return PolicyTable([*LOTTERY_HEADINGS, *tables[0].header], rows[:max_rows], total)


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


def _of_states(program: Program, observations: Ints, actions: Ints, max_rows: int | None) -> PolicyTable | None:
    """None if some state has several actions."""
    numbers = number_rows(observations)[1]
    first = first_places(numbers)
    if (actions != actions[first][numbers]).any():
        return None
    rows = [[*_state_cells(program, observations[row]), program.actions[actions[row]]] for row in first[:max_rows]]
    return PolicyTable([*_state_header(program), "action"], rows, len(first))


def _of_chain(chain: Chain, max_rows: int | None) -> PolicyTable:
    table = _of_states(chain.program, chain.observations, chain.action.astype(np.int64), max_rows)
    assert table is not None
    return table


def _of_rules(chain: Chain, max_rows: int | None) -> PolicyTable:
    program, header = chain.program, _state_header(chain.program)

    def links(rules: SmallInts) -> str:
        following = dict.fromkeys(rules[rules != END].tolist())
        return (
            "; ".join(f"{program.describe(chain.observations[rule])}: rule {rule + 1}" for rule in following) or "end"
        )

    rows = [["start", *[""] * len(header), "", links(chain.start_target)]]
    for rule in range(chain.states)[:max_rows]:
        state = _state_cells(program, chain.observations[rule])
        following = chain.target[chain.outcome_start[rule] : chain.outcome_start[rule + 1]]
        rows.append([str(rule + 1), *state, program.actions[chain.action[rule]], links(following)])
    return PolicyTable(["rule", *header, "action", "then"], rows[:max_rows], chain.states + 1)


class _Recorder(BatchPolicy):
    """Notes each situation that the evaluator puts to a policy, and the answer."""

    sees_accrued = True

    def __init__(self, policy: BatchPolicy, model: Model) -> None:
        nothing = np.zeros(0, np.int64)
        self.policy, self.count = policy, 0
        self.notes = [(model.observations[:0], nothing, model.reward_rows[:0], nothing)]

    def step(self, memory: Ints, seen: Situations) -> tuple[Ints, Ints]:
        self.count += len(memory)
        if self.count > MAX_SITUATIONS:
            raise TooManyReturns
        actions, memory = self.policy.step(memory, seen)
        self.notes.append((seen.observations, seen.steps, seen.rewards, actions))
        return actions, memory


def _of_accruing(model: Model, policy: BatchPolicy, max_rows: int | None) -> PolicyTable:
    program, recorder, returns = model.program, _Recorder(policy, model), None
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
