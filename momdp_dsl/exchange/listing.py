"""A problem as a flat list of outcomes between named states: what all exchange formats go through."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from momdp_dsl.base import limits
from momdp_dsl.compiler.program import Program
from momdp_dsl.kernels.arrays import Bools, Floats, Ints, gather_runs, owners
from momdp_dsl.kernels.rows import number_rows
from momdp_dsl.language import syntax
from momdp_dsl.language.meaning import NumberedTable
from momdp_dsl.model.model import END, Model

END_NAME = "end"


@dataclass(frozen=True, eq=False)
class Listing:
    """Outcomes are sorted by state and then by action. A state without outcomes is terminal."""

    objectives: list[str]
    senses: list[str]  # maximize or minimize
    discount: float
    horizon: int | None
    states: list[str]
    actions: list[str]
    start: Floats  # per state
    state: Ints  # per outcome, as are the rest
    action: Ints
    next_state: Ints
    probability: Floats
    reward: Floats  # outcomes x objectives, in the user's signs

    @property
    def terminal(self) -> Bools:
        return np.bincount(self.state, minlength=len(self.states)) == 0

    @property
    def choice_start(self) -> Ints:
        """Where the outcomes of each pair of a state and an action begin, and where the last pair's end."""
        pair = self.state * len(self.actions) + self.action
        return np.flatnonzero(np.diff(pair, prepend=-1, append=-2)) if len(pair) else np.zeros(1, np.int64)

    @property
    def expected_reward(self) -> Floats:
        """Per pair of a state and an action."""
        return np.add.reduceat(self.reward * self.probability[:, None], self.choice_start[:-1])

    def with_outcomes(self, chosen: Ints | Bools) -> "Listing":
        fields = ("state", "action", "next_state", "probability", "reward")
        return replace(self, **{field: getattr(self, field)[chosen] for field in fields})


def listing_of(model: Model) -> Listing:
    """A table as it was written. For a program, its reachable states and one more, `end`, for all of its endings."""
    program, table = model.program, model.program.spec.meaning.table
    if table is not None:
        return _of_table(program, table)
    if program.horizon is None or _depends_on_time(program):
        return unfolded_listing(model)
    # States are numbered breadth first, so each one's first copy is its earliest. That copy shows where its actions
    # lead, unless it is in the last step; then the state is never reached sooner, and its outcomes may as well end.
    _, folded = number_rows(model.observations[:, :-1])
    _, earliest = np.unique(folded, return_index=True)
    return _of_copies(model, replace(program, horizon=None), earliest, folded)


def unfolded_listing(model: Model) -> Listing:
    """The model's own states, which with a horizon include the step count, and `end`."""
    every = np.arange(len(model.observations))
    return _of_copies(model, model.program, every, every)


def _depends_on_time(program: Program) -> bool:
    spec = program.spec
    code = syntax.walk((spec.definitions, spec.rules, spec.actions))
    return bool(spec.final) or any(isinstance(node, syntax.Name) and node.name == "now" for node in code)


def _of_copies(model: Model, namer: Program, kept: Ints, numbers: Ints) -> Listing:
    """`numbers` gives each of the model's states its place in the listing, and `kept` one model state per place."""
    listed = int(np.diff(model.outcome_start[model.choice_start])[kept].sum())
    if listed * 8 * (4 + len(model.program.objectives)) > limits.MEMORY.value * 10**6:
        raise limits.MEMORY.error(f"a list of the model's {listed:,} outcomes")
    names = [namer.describe(observation) for observation in model.observations[kept].tolist()]
    if END in model.target or END in model.start_target:
        names.append(END_NAME)
    numbers = np.append(numbers, len(kept))  # END indexes the last place
    choice_start, choices = gather_runs(model.choice_start, kept)
    outcome_start, outcomes = gather_runs(model.outcome_start, choices)
    choice = owners(outcome_start)
    return Listing(
        **_settings(model.program),
        states=names,
        start=np.bincount(numbers[model.start_target], model.start_probability, len(names)).astype(float),
        state=owners(choice_start)[choice],
        action=model.action[choices[choice]].astype(np.int64),
        next_state=numbers[model.target[outcomes]],
        probability=model.probability[outcomes],
        reward=model.rewards_of(outcomes) * model.program.signs + 0.0,
    )


def _of_table(program: Program, table: NumberedTable) -> Listing:
    names = [str(name) for name in program.variables[0].domain.labels]
    pairs = sorted(table.rows)
    rows = [table.rows[pair] for pair in pairs]
    state, action = np.repeat(np.array(pairs, np.int64).reshape(-1, 2), [len(row.targets) for row in rows], axis=0).T
    return Listing(
        **_settings(program),
        states=names,
        start=np.bincount(table.start.targets, table.start.probabilities, len(names)).astype(float),
        state=state,
        action=action,
        next_state=np.array([target for row in rows for target in row.targets], np.int64),
        probability=np.array([chance for row in rows for chance in row.probabilities], float),
        reward=np.array([reward for row in rows for reward in row.rewards], float).reshape(-1, len(program.signs)),
    )


def _settings(program: Program) -> dict[str, Any]:
    return {
        "objectives": list(program.objectives),
        "senses": [objective.sense for objective in program.spec.objectives],
        "discount": program.discount,
        "horizon": program.horizon,
        "actions": list(program.actions),
    }
