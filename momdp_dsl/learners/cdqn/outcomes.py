"""How often each outcome has followed each action in each observation.

A place is an observation, and a choice is a place with an action. What a choice does depends on neither the reward
accrued nor the step, unless the observation has it. So its outcomes serve every situation at that place. Unlike a
tabular learner's `Experience`, this keeps each distinct reward: a utility needs more of them than their mean.
"""

from typing import NamedTuple

import numpy as np

from momdp_dsl.envs.world import World
from momdp_dsl.kernels.arrays import Floats, Ints, grown
from momdp_dsl.kernels.rows import MISSING, add_rows, find_rows, new_table, with_room
from momdp_dsl.learners.cdqn.strata import stratified
from momdp_dsl.learners.memo import bits
from momdp_dsl.learners.rollouts import NO_ACTION, Rollouts

END = MISSING  # the place after a step that ended the episode

_MOST_OUTCOMES, _MOST_BYTES = 2_000_000, 1 << 28
_RANK_BITS = 28  # of a sorting key; the choice has the rest


class Drawn(NamedTuple):
    """Outcomes of some choices, choice after choice. Each choice's weights add up to 1."""

    owners: Ints  # each one's choice, by its position among those asked for
    weights: Floats
    rewards: Floats
    places: Ints
    luck: Floats  # per choice: by how much the mean reward of those drawn passes that of them all


class Ranking(NamedTuple):
    """The outcomes in order of choice, and then of a number that is close for those that are alike."""

    keys: Ints
    numbers: Ints  # in the table
    positions: Floats  # that number: the sum of the rewards, the next observation and the ending, each in its units
    rewards: Floats


class Outcomes:
    def __init__(self, world: World, random: np.random.Generator) -> None:
        self._actions, self._entries, self._random = world.actions, len(world.senses.observation), random
        self._places, self.masks = new_table(self._entries), np.zeros((0, world.actions), np.bool_)
        self._table, self._counts = new_table(2 + world.objectives), np.zeros(0, np.int64)  # choice, place, reward
        outcome_bytes = 8 * (self._entries + world.objectives + 8) + world.actions
        self._most = max(2, min(_MOST_OUTCOMES, _MOST_BYTES // outcome_bytes))
        self._units = np.zeros(world.objectives + self._entries + 1)  # each one's spread when it first had any
        self._ranking = Ranking(self._counts, self._counts, np.zeros(0), np.zeros((0, world.objectives)))
        self._ranked_counts = np.zeros(0)
        self.vary = False  # some choice has had two outcomes

    def __len__(self) -> int:
        return int(self._table.size[0])

    def count(self, rollouts: Rollouts, rows: slice) -> None:
        """A truncated step that hid the next mask is left out: there is no telling which action is best after it."""
        masks, ended = rollouts.masks[rows], rollouts.ended[rows]
        shown = np.count_nonzero(masks, axis=1) > 0
        live, places = np.flatnonzero(shown & ~ended), np.full(len(masks), END)
        self._places = with_room(self._places, len(live))
        places[live] = add_rows(self._places, bits(rollouts.situations[rows][live, : self._entries]))
        self.masks = grown(self.masks, len(self._places.rows))
        self.masks[places[live]] = masks[live]

        actions = rollouts.actions[rows]
        steps = np.flatnonzero((actions[:-1] != NO_ACTION) & shown[1:])
        choices, rewards = places[steps] * self._actions + actions[steps], rollouts.rewards[rows][steps]
        self._add(np.column_stack([choices, places[steps + 1], bits(rewards)]), 1)
        while len(self) > self._most:
            self._forget_half()
        self._ranked_counts = self._counts[self._ranking.numbers].astype(np.float64)

    def places_of(self, situations: Floats) -> Ints:
        """MISSING where there is none."""
        return find_rows(self._places, bits(situations[:, : self._entries]))

    def observations(self, places: Ints) -> Floats:
        return self._places.rows[places].view(np.float64)

    def runs(self, places: Ints) -> Ints:
        """Places x (actions + 1): where each choice's outcomes start. An untried choice has none."""
        return self._ranking.keys.searchsorted(
            (places[:, None] * self._actions + np.arange(self._actions + 1)) << _RANK_BITS
        )

    def draw(self, firsts: Ints, ends: Ints, tickets: Floats) -> Drawn:
        """An unbiased stand-in for each run's outcomes. Runs with one ticket, from [0, 1), have like luck."""
        ranking = self._ranking
        runs = np.column_stack([firsts, ends])
        owners, chosen, weights, luck = stratified(
            runs, tickets, self._ranked_counts, ranking.positions, ranking.rewards
        )
        return Drawn(owners, weights, ranking.rewards[chosen], self._table.rows[ranking.numbers[chosen], 1], luck)

    def _add(self, rows: Ints, counts: Ints | int) -> None:
        known = len(self)
        self._table = with_room(self._table, len(rows))
        self._counts = grown(self._counts, len(self._table.rows))
        np.add.at(self._counts, add_rows(self._table, rows), counts)
        if len(self) > known:
            self._rank_from(known)

    def _rank_from(self, first: int) -> None:
        rows = self._table.rows[first : len(self)]
        ended, rewards = rows[:, 1] == END, rows[:, 2:].view(np.float64)
        places = np.where(ended, rows[:, 0] // self._actions, rows[:, 1])
        traits = np.column_stack([rewards, self.observations(places), ended])
        self._units = np.where(self._units > 0, self._units, (traits - traits[0]).std(axis=0))
        positions = (traits / np.where(self._units > 0, self._units, np.inf)).sum(axis=1)
        # The leading bits of floats are in their order, once those of the negative ones are reversed.
        leading = bits(positions) >> (64 - _RANK_BITS)
        ranks = np.where(leading < 0, ~leading, leading + (1 << _RANK_BITS - 1))
        new = Ranking(rows[:, 0] << _RANK_BITS | ranks, first + np.arange(len(rows)), positions, rewards)
        order = new.keys.argsort(kind="stable")
        at = self._ranking.keys.searchsorted(new.keys[order])
        self._ranking = Ranking(
            *(np.insert(old, at, part[order], 0) for old, part in zip(self._ranking, new, strict=True))
        )
        self.vary = self.vary or not np.diff(self._ranking.keys >> _RANK_BITS).all()

    def _forget_half(self) -> None:
        """Each step counted is kept with probability 1/2, which leaves the frequencies unbiased."""
        counts = self._random.binomial(self._counts[: len(self)], 0.5)
        rows, counts = self._table.rows[: len(self)][counts > 0], counts[counts > 0]
        (sources, actions), targets = np.divmod(rows[:, 0], self._actions), rows[:, 1]
        kept = np.union1d(sources, targets[targets != END])
        rows[:, 0] = kept.searchsorted(sources) * self._actions + actions
        rows[:, 1] = np.where(targets == END, END, kept.searchsorted(targets))
        observations, self.masks = self._places.rows[kept], self.masks[kept]
        self._places = new_table(self._entries, len(kept))
        add_rows(self._places, observations)
        self._table, self._counts = new_table(rows.shape[1]), self._counts[:0]
        self._ranking = Ranking._make(part[:0] for part in self._ranking)
        self._add(rows, counts)
