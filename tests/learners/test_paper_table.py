"""Cuadro 2 of the paper, and the corners of its Cuadro 3, by feeding the updates one step at a time."""

from types import SimpleNamespace

import numpy as np

from momdp_dsl.compiler.simulator import ENDED, RUNNING
from momdp_dsl.envs.world import Senses
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.learners.experience import START, new_experience, record, roomy_experience, state_numbers
from momdp_dsl.learners.pq.sets import compacted, new_sets, roomy_sets
from momdp_dsl.learners.pq.updates import give_columns, update

compiled_record = kernel(record)


class Table:
    """The table Q. States and actions are numbers, and a negative next state is terminal."""

    def __init__(self, stamped, confidence=0.3, limit=16):
        self.senses = Senses(np.zeros(1, np.int64), np.zeros(2), np.ones(2, np.bool_))
        self.experience = new_experience(SimpleNamespace(senses=self.senses, objectives=2, actions=2), 100)
        self.sets = new_sets(2, 2, stamped=stamped, step_size=0.5, confidence=confidence, limit=limit)

    def _record(self, choice, state):
        self.experience = roomy_experience(self.experience)
        self.sets = compacted(roomy_sets(self.sets, self.experience))  # compacting must change nothing
        self.experience.walk[0].choice = choice
        self.senses.observation[0] = state
        outcome = compiled_record(self.experience, self.senses, ENDED if state < 0 else RUNNING)
        if self.experience.outcomes[outcome].count == 1:
            give_columns(self.sets, self.experience, outcome)
        return outcome

    def step(self, state, action, reward, following):
        """Update Q(state, action), and return it."""
        self._record(START, state)
        choice = self.experience.choice_start[state_numbers(self.experience, np.array([[state]]))[0]] + action
        outcome = self._record(choice, following)
        update(self.sets, self.experience, outcome, np.array(reward, float), 1.0, False)
        span = self.sets.spans[choice]
        return sorted(map(tuple, self.sets.value[span.first : span.first + span.length].tolist()))


# Each row of Cuadro 2 updates the one cell that it lists: the step, the exhaustive column, the stamps column.
CUADRO_2 = [
    ((2, 0, (-1, 2), -4), [(-1, 2)], [(-1, 2)]),
    ((1, 0, (-1, 0), 2), [(-2, 2)], [(-2, 2)]),
    ((0, 0, (-1, 0), 1), [(-3, 2)], [(-3, 2)]),  # the paper misprints (-2, 2) in the stamps column
    ((1, 1, (-1, 0), 2), [(-2, 2)], [(-2, 2)]),
    ((3, 0, (-1, 1), -4), [(-1, 1)], [(-1, 1)]),
    ((1, 1, (0, 0), 3), [(-1.5, 1.5)], [(-1.5, 1.5), (-1, 1)]),
    ((0, 0, (-1, 0), 1), [(-3, 2), (-2.75, 1.75)], [(-3, 2), (-2.5, 1.5), (-2, 1)]),
    ((0, 0, (-1, 0), 1), [(-3, 2), (-2.875, 1.875), (-2.75, 1.75), (-2.625, 1.625)], [(-3, 2), (-2.5, 1.5), (-2, 1)]),
]


def test_exhaustive_column():
    table = Table(stamped=False)
    assert [table.step(*step) for step, _, _ in CUADRO_2] == [column for _, column, _ in CUADRO_2]


def test_stamps_column():
    table = Table(stamped=True)
    assert [table.step(*step) for step, _, _ in CUADRO_2] == [column for _, _, column in CUADRO_2]


def test_rewards_on_the_way_to_one_state_share_a_stamp():
    table = Table(stamped=True)
    table.step(0, 0, (4, 0), -1)
    assert table.step(0, 0, (0, 4), -1) == [(2, 2)]


def test_a_second_ending_is_mixed_in_but_not_copied():
    table = Table(stamped=True)
    table.step(0, 0, (4, 0), -1)
    assert table.step(0, 0, (0, 4), -2) == [(2, 2)]


def test_a_vector_goes_when_the_one_it_follows_has_gone():
    table = Table(stamped=True)
    table.step(1, 0, (1, 1), -1)
    assert table.step(0, 0, (10, 0), 1) == [(11, 1)]
    table.step(1, 1, (2, 2), -1)
    assert table.step(0, 0, (0, 0), 1) == [(2, 2)]


def test_dominance_waits_for_confidence():
    def after_a_new_successor(confidence):
        table = Table(stamped=True, confidence=confidence)
        table.step(1, 0, (0, 0), -1)
        table.step(2, 0, (4, 4), -1)
        table.step(0, 0, (0, 0), 1)
        return [table.step(0, 0, (0, 0), 2) for _ in range(3)]

    assert after_a_new_successor(0.0)[0] == [(4, 4)]
    # The mixed vector's first stamp has never been followed, so its confidence stays 0.
    assert after_a_new_successor(0.3) == [[(2, 2), (4, 4)], [(3, 3), (4, 4)], [(3.5, 3.5), (4, 4)]]


def test_dominance_applies_once_every_stamp_is_trusted():
    table = Table(stamped=True)
    table.step(1, 0, (0, 0), -1)
    table.step(2, 0, (4, 4), -1)
    table.step(0, 0, (0, 0), 1)
    table.step(0, 0, (0, 0), 1)  # the first stamp's confidence is now 0.5
    assert table.step(0, 0, (0, 0), 2) == [(2, 2), (4, 4)]
    assert table.step(0, 0, (0, 0), 2) == [(4, 4)]


def test_a_stamp_given_on_a_self_loop_lasts():
    table = Table(stamped=True)
    table.step(0, 0, (2, 0), -1)
    table.step(0, 0, (-2, 2), 0)  # (1, 1) from phase 2, and (0, 2) from phase 3; both follow (2, 0)'s heir
    assert table.sets.forward[table.sets.spans[1].first].any()


def test_an_update_that_would_pass_the_limit_is_not_made():
    table = Table(stamped=False, limit=3)
    *_, before, after = [table.step(*step) for step, _, _ in CUADRO_2]
    assert table.sets.status[0].overflow
    assert after == before
