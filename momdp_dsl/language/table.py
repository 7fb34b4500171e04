"""Checking a table, and turning its names and expressions into numbers."""

import math
from collections.abc import Sequence

from momdp_dsl.base import limits
from momdp_dsl.base.text import nearest
from momdp_dsl.language import decimals
from momdp_dsl.language import operators as op
from momdp_dsl.language.diagnostics import Span, error, past_limit, where
from momdp_dsl.language.evaluator import Evaluator
from momdp_dsl.language.meaning import NumberedTable, Outcomes
from momdp_dsl.language.names import distinct
from momdp_dsl.language.spec import Outcome, Row, Table


def number_table(table: Table, evaluator: Evaluator, objectives: Sequence[str]) -> NumberedTable:
    states, actions = distinct(table.states, "state"), distinct(table.actions, "action")
    if len(actions) > limits.ACTIONS.value:
        raise past_limit(where(table.actions[0]), limits.ACTIONS, "the table")
    reader = _OutcomeReader(states, evaluator, objectives)
    terminal = frozenset(_number(name, states, "state") for name in distinct(table.terminal, "terminal state"))
    start = reader.read(table.start, table.span)
    rows: dict[tuple[int, int], Outcomes] = {}
    for row in table.rows:
        pair = _number(row.state, states, "state"), _number(row.action, actions, "action")
        if pair[0] in terminal:
            fix = f"remove the row, or take `{row.state}` out of `terminal`"
            raise error(row.span, f"this is a row for the terminal state `{row.state}`", fix)
        if pair in rows:
            raise _second_row(row, table)
        rows[pair] = reader.read(row.outcomes, row.span)
    return NumberedTable(start, terminal, rows)


def _second_row(row: Row, table: Table) -> Exception:
    first = next(other for other in table.rows if (other.state, other.action) == (row.state, row.action))
    cause = f"two rows for `{row.state}, {row.action}`; the first is on line {first.span.line}"
    return error(row.span, cause, "join them into one row, with `|` between the outcomes")


def _number(name: str, numbers: dict[str, int], kind: str) -> int:
    if name not in numbers:
        raise error(where(name), f"unknown {kind} `{name}`", nearest(name, numbers, f"add it to `{kind}s`"))
    return numbers[name]


class _OutcomeReader:
    def __init__(self, states: dict[str, int], evaluator: Evaluator, objectives: Sequence[str]) -> None:
        self.states, self.evaluator, self.objectives = states, evaluator, objectives
        # Rows share the nodes of equal expressions, so each is evaluated once.
        self.chances: dict[int, float] = {}
        self.rewards = {id(None): [0.0] * len(objectives)}

    def read(self, outcomes: Sequence[Outcome], span: Span) -> Outcomes:
        written = [self._chance(outcome) for outcome in outcomes if outcome.probability is not None]
        chances = list(map(decimals.probability, written))
        if len(written) < len(outcomes):
            chances.append(decimals.remainder(written))
        total = op.total_probability(chances, 0, len(chances))
        if math.isnan(total):
            index, cause, fix = op.explain_probabilities(written)
            raise error(span if index is None else outcomes[index].span, cause, fix)
        kept = Outcomes([], [], [])
        for outcome, chance in zip(outcomes, chances, strict=True):
            target, reward = _number(outcome.target, self.states, "state"), self._reward(outcome)
            if chance > 0:
                kept.targets.append(target)
                kept.probabilities.append(chance / total)
                kept.rewards.append(reward)
        return kept

    def _chance(self, outcome: Outcome) -> float:
        node = outcome.probability
        if node is not None and id(node) not in self.chances:
            self.chances[id(node)] = self.evaluator.number(node, {})
        return self.chances[id(node)]

    def _reward(self, outcome: Outcome) -> list[float]:
        node = outcome.reward
        if node is not None and id(node) not in self.rewards:
            self.rewards[id(node)] = self.evaluator.vector(self.evaluator.value(node, {}), node.span, self.objectives)
        return self.rewards[id(node)]
