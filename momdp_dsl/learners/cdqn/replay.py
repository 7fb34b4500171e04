"""What is kept of the episodes: the outcomes of their steps, situations to learn in, and returns for the atoms."""

import math
from typing import NamedTuple

import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.compiler.utility import Utility
from momdp_dsl.envs.world import World
from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.kernels.rows import number_rows
from momdp_dsl.learners.cdqn.acting import GREEDY, SCOUT, SOFTMAX
from momdp_dsl.learners.cdqn.outcomes import Outcomes
from momdp_dsl.learners.cdqn.scouting import place_entries
from momdp_dsl.learners.features import steps_and_accrued
from momdp_dsl.learners.memo import bits
from momdp_dsl.learners.rollouts import NO_ACTION, Rollouts
from momdp_dsl.learners.scores import RECENT_EPISODES, where_defined

_MOST_ROWS, _MOST_BYTES = 30_000, 1 << 26  # of each log
_ROUNDS_KEPT = 10  # in a log, at least


class Episode(NamedTuple):
    utility: float  # NaN if it has none
    leader: int
    to_come: Floats  # the return from each step on
    situations: Floats
    actions: Ints


class Log:
    """The latest situations of one kind of episode, and the latest returns to come."""

    def __init__(self, world: World, random: np.random.Generator) -> None:
        columns = len(world.senses.observation) + 1 + world.objectives
        self.situations, self.to_come = np.zeros((0, columns)), np.zeros((0, world.objectives))
        self._most, self._random = max(_ROUNDS_KEPT, min(_MOST_ROWS, _MOST_BYTES // (8 * columns))), random
        self._world, self._odds = world, np.zeros(0)

    def add_situations(self, situations: Floats, rows: Ints) -> None:
        if len(rows):
            self.situations, self._odds = self._extended(self.situations, situations, rows), np.zeros(0)

    def add_returns(self, to_come: Floats, rows: Ints) -> None:
        self.to_come = self._extended(self.to_come, to_come, rows)

    def draw(self, count: int) -> Floats:
        """Places by the root of their discounted visits, so that one which is hard to reach is not drowned."""
        if not len(self._odds):
            steps, _ = steps_and_accrued(self.situations, self._world.objectives)
            weights = np.maximum(self._world.discount**steps, 1e-12)
            _, places = number_rows(bits(self.situations[:, : place_entries(self._world)]))
            self._odds = np.cumsum(weights / np.sqrt(np.bincount(places, weights))[places])
        return self.situations[self._odds.searchsorted(self._random.random(count) * self._odds[-1])]

    def _extended(self, kept: Floats, new: Floats, rows: Ints) -> Floats:
        if len(rows) > (most := self._most // _ROUNDS_KEPT):
            rows = self._random.choice(rows, most, replace=False)
        return np.concatenate([kept[max(0, len(kept) + len(rows) - self._most) :], new[rows]])


class Replay:
    def __init__(self, world: World, utility: Utility, random: np.random.Generator) -> None:
        self.outcomes = Outcomes(world, random)
        self.guided, self.scouted = Log(world, random), Log(world, random)
        none = Episode(math.nan, SOFTMAX, self.guided.to_come, self.guided.situations, np.zeros(0, np.int64))
        self.best = self.worst = none
        self.greedy: Episode | None = None  # if one that did not explore began and finished in the latest round
        self.recent = self.guided.to_come  # the returns of the latest episodes that the network led
        self._starts = self.guided.situations, self.outcomes.masks
        self._world, self._utility, self._random = world, utility, random
        self._starts_vary = False
        self._taken = 0  # rows of the rollouts

    def take_in(self, rollouts: Rollouts, leaders: Ints) -> int:
        """Learn of the new rows. Gives the first that is still needed, which the caller makes row 0."""
        walk, first = rollouts.walk[0], max(self._taken - 1, 0)  # the last row taken had yet to get its action
        size, self._starts, self.greedy = int(walk.rows), self.starts(rollouts), None
        self._starts_vary |= bool(np.ptp(self._starts[0], axis=0).any())
        self.outcomes.count(rollouts, slice(first, size))
        for log, rows in self._by_log(rollouts, leaders, first, size):
            log.add_situations(rollouts.situations, rows)
        lasts = np.flatnonzero(rollouts.actions[: size - walk.live] == NO_ACTION)
        if len(lasts):
            self._take_in_episodes(rollouts, leaders, lasts)
        needed = int(lasts[-1]) + 1 if len(lasts) else 0
        self._taken = size - needed
        return needed

    def starts(self, rollouts: Rollouts) -> tuple[Floats, Bools]:
        """The first situations of the latest episodes, and their masks."""
        steps, _ = steps_and_accrued(rollouts.situations[self._taken : rollouts.walk[0].rows], self._world.objectives)
        rows = self._taken + np.flatnonzero(steps == 0)[-RECENT_EPISODES:]
        situations, masks = (
            np.vstack([self._starts[0], rollouts.situations[rows]]),
            np.vstack([self._starts[1], rollouts.masks[rows]]),
        )
        return situations[-RECENT_EPISODES:], masks[-RECENT_EPISODES:]

    @property
    def has_seen_chance(self) -> bool:
        return self.outcomes.vary or self._starts_vary

    def returns_to_come(self, rollouts: Rollouts) -> tuple[Floats, Floats]:
        """Of the network's episodes, and of the scouts'. The running episode counts only while it is the only one."""
        if len(self.guided.to_come) or len(self.scouted.to_come):
            return self.guided.to_come, self.scouted.to_come
        return self._to_come(rollouts, np.array([rollouts.walk[0].rows - 1]))[:-1], self.scouted.to_come

    @property
    def situations(self) -> Floats:
        return np.concatenate([self.guided.situations, self.scouted.situations])

    def draw(self, count: int, scouts_share: float) -> Floats:
        """Situations to learn in."""
        shares = len(self.guided.situations) and 1 - scouts_share, len(self.scouted.situations) and scouts_share
        scouted = int(self._random.binomial(count, shares[1] / sum(shares)))
        parts = (self.guided, count - scouted), (self.scouted, scouted)
        return np.concatenate([log.draw(size) for log, size in parts if size])

    def _by_log(self, rollouts: Rollouts, leaders: Ints, first: int, end: int) -> list[tuple[Log, Ints]]:
        """Each log, with its rows among these that have an action."""
        rows = first + np.flatnonzero(rollouts.actions[first:end] != NO_ACTION)
        return [(self.guided, rows[leaders[rows] != SCOUT]), (self.scouted, rows[leaders[rows] == SCOUT])]

    def _take_in_episodes(self, rollouts: Rollouts, leaders: Ints, lasts: Ints) -> None:
        _, accrued = steps_and_accrued(rollouts.situations[lasts], self._world.objectives)
        # These returns really happened, unlike the sums that atoms make, so a utility that fails on one is an error.
        real = accrued[rollouts.ended[lasts]]
        if len(faulty := real[~np.isfinite(self._utility(real))]):
            raise MomdpError(f"the utility is not a finite number for the return {faulty[0].tolist()}")
        self.recent = np.concatenate([self.recent, accrued[leaders[lasts] != SCOUT]])[-RECENT_EPISODES:]

        to_come, firsts = self._to_come(rollouts, lasts), np.concatenate([[0], lasts[:-1] + 1])
        for log, rows in self._by_log(rollouts, leaders, 0, len(to_come)):
            log.add_returns(to_come, rows)
        utilities = where_defined(self._utility, to_come[firsts])

        def episode(index: int) -> Episode:
            rows = slice(firsts[index], lasts[index])
            parts = to_come[rows].copy(), rollouts.situations[rows].copy(), rollouts.actions[rows].copy()
            return Episode(float(utilities[index]), int(leaders[rows.start]), *parts)

        def better(holder: Episode, sign: int) -> Episode:
            signed = np.where(np.isnan(utilities), -np.inf, sign * utilities)
            is_kept = signed.max() == -np.inf or sign * holder.utility >= signed.max()
            return holder if is_kept else episode(int(signed.argmax()))

        self.best, self.worst = better(self.best, 1), better(self.worst, -1)
        for index in np.flatnonzero((leaders[lasts] == GREEDY) & (firsts >= self._taken)).tolist():
            is_whole = rollouts.ended[lasts[index]] or self._world.discount < 1
            self.greedy = episode(index) if is_whole else episode(index)._replace(utility=math.nan)

    def _to_come(self, rollouts: Rollouts, lasts: Ints) -> Floats:
        """For each row up to the last of `lasts`. With a discount, a cut episode goes on at its mean reward."""
        to_come, firsts = rollouts.rewards[: lasts[-1] + 1].copy(), np.concatenate([[0], lasts[:-1] + 1])
        to_come[lasts] = 0.0
        if (discount := self._world.discount) < 1:
            means = np.add.reduceat(to_come, firsts) / np.maximum(lasts - firsts, 1)[:, None]
            to_come[lasts] = means / (1 - discount) * ~rollouts.ended[lasts, None]
        discounts = np.full(len(to_come), discount)
        discounts[lasts] = 0.0
        _sum_backwards(to_come, discounts)
        return to_come


@kernel
def _sum_backwards(rewards: Floats, discounts: Floats) -> None:
    for step in range(len(rewards) - 2, -1, -1):
        for objective in range(rewards.shape[1]):
            rewards[step, objective] += discounts[step] * rewards[step + 1, objective]
