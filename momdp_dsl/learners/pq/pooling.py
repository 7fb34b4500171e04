"""With a horizon: counts for each state and step, from all the steps that the data show to be alike.

A *place* is an observation without its step. Where a move leads and each of its rewards have eras of their own, so a
price that changes daily leaves the dynamics pooled. Masks are never pooled where they have been seen.
"""

from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats, Ints, gather_runs, offsets
from momdp_dsl.kernels.rows import MISSING, number_rows
from momdp_dsl.learners.experience import ENTRIES_PER_STATE, START, Experience, choice_count, live_states
from momdp_dsl.learners.pq.counts import END, Counts, reward_moments, standard_errors
from momdp_dsl.learners.pq.eras import Cells, Eras, find_eras, sum_by

_COINS = 3  # random halves of the places, which show a change that leaves every variable's mean as it was


def _find(keys: Ints, wanted: Ints) -> Ints:
    """Each one's place among sorted keys, or MISSING."""
    places = keys.searchsorted(wanted).clip(max=len(keys) - 1)
    return np.where(keys[places] == wanted, places, MISSING)


class _Pools:
    """Sets of cells that share their counts. Each cell is in two: that of its era, or its own, and that of its move."""

    def __init__(self, cells: Cells, eras: Eras) -> None:
        self._eras, self._horizon = eras, len(eras.of_step)
        label = np.where(eras.is_apart, self._horizon + cells.step, eras.of_step[cells.step])
        keys = np.append(self._key(cells.move, label), self._key(cells.move, 2 * self._horizon))
        self._keys, pools = np.unique(keys, return_inverse=True)
        self.count, self.of_cell = len(self._keys), pools.reshape(2, -1)

    def at(self, moves: Ints, step: int) -> tuple[Ints, Bools]:
        """Each move's pool, and whether that is of steps like this one and not of all."""
        labels = self._eras.of_step[step], self._horizon + step, 2 * self._horizon
        era, own, whole = (_find(self._keys, self._key(moves, label)) for label in labels)
        alike = np.maximum(era, own)
        return np.where(alike == MISSING, whole, alike), alike != MISSING

    def _key(self, moves: Ints, label: Ints | int) -> Ints:
        return moves * (2 * self._horizon + 1) + label


class _Rewards(NamedTuple):
    """In one objective."""

    pools: _Pools
    mean: Floats
    error: Floats


class _Masks:
    """Where a place was not seen at a step, it is taken to offer what it has offered at others. If an action has been
    seen to come and go with the step, it must also have been offered somewhere at this one.
    """

    def __init__(self, state_keys: Ints, move: Ints, step: Ints, moves: Ints, horizon: int) -> None:
        self._horizon, self._moves = horizon, moves
        self._seen, self._offered = np.sort(state_keys), np.sort(move * horizon + step)
        self._at_step = np.unique(moves[move, 1] * horizon + step)
        is_fickle = np.bincount(move) < np.bincount(state_keys // horizon)[moves[:, 0]]
        self._is_fickle = np.bincount(moves[:, 1], is_fickle)[moves[:, 1]] > 0

    def offer(self, moves: Ints, step: int) -> Bools:
        def holds(keys: Ints, wanted: Ints) -> Bools:
            return _find(keys, wanted * self._horizon + step) != MISSING

        place, action = self._moves[moves].T
        guess = ~self._is_fickle[moves] | holds(self._at_step, action)
        return np.where(holds(self._seen, place), holds(self._offered, moves), guess)


class Pooling:
    """The experience must have a step in it."""

    def __init__(self, experience: Experience, horizon: int) -> None:
        self._horizon, self._limit = horizon, int(experience.walk[0].limit)
        is_live, rows = live_states(experience), experience.states.rows[: experience.states.size[0]]
        place, step = np.full(len(rows), END), rows[:, -2]
        self._places, place[is_live] = number_rows(rows[is_live, :-2] if rows.shape[1] > 2 else rows[is_live, -1:])
        self._width = rows.shape[1] - 2

        choices = experience.choices[START + 1 : choice_count(experience)]
        actions, state = int(experience.walk[0].actions), choices["state"]
        keys, move = np.unique(place[state] * actions + choices["action"], return_inverse=True)
        self._moves = np.column_stack(np.divmod(keys, actions))  # a place and an action
        self._masks = _Masks((place * horizon + step)[is_live], move, step[state], self._moves, horizon)
        # The last step's endings say nothing of where a move leads at other steps.
        self._is_tried = [
            np.bincount(move, choices["visits"] * (step[state] < end)) > 0 for end in (horizon - 1, horizon)
        ]

        tried = np.flatnonzero(choices["visits"])
        tried = tried[np.lexsort((step[state[tried]], move[tried]))]
        blank = np.zeros((len(tried), 0))
        cells = Cells(move[tried], step[state[tried]], choices["visits"][tried].astype(float), blank, blank)
        mean, scatter = (moment[1 + tried] for moment in reward_moments(experience))
        by_objective = [cells._replace(mean=mean[:, [k]], scatter=scatter[:, [k]]) for k in range(mean.shape[1])]

        choice, target = experience.links.rows[: experience.links.size[0]].T
        count, is_start = experience.outcomes["count"][: len(choice)].astype(float), choice == START
        cell_of = np.zeros(choice_count(experience), np.int64)
        cell_of[1 + tried] = np.arange(len(tried))
        self._starts = place[target[is_start]], count[is_start]
        self._links = cell_of[choice[~is_start]], place[target[~is_start]], count[~is_start]
        self._cells = [self._with_destinations(cells), *by_objective]
        self._eras = [find_eras(each, horizon) for each in self._cells]

    @property
    def is_step_free(self) -> bool:
        return all(eras.are_one for eras in self._eras)

    def counts(self) -> Counts | None:
        """Of every state that the pooled moves reach. None if those are more than the limit on states allows."""
        ways, *paying = (_Pools(*each) for each in zip(self._cells, self._eras, strict=True))
        rewards = [_pooled_rewards(*each) for each in zip(self._cells[1:], paying, strict=True)]
        outcome_start, destination, count = self._pooled_links(ways)
        visits = sum_by(ways.of_cell.ravel(), np.tile(self._cells[0].visits, 2))
        move_start = offsets(np.bincount(self._moves[:, 0], minlength=len(self._places)))

        states = entries = unknown = 0
        places, start_target = _numbered(self._starts[0], 0, len(self._places))
        layers = []
        for step in range(self._horizon):
            is_last, moves = step == self._horizon - 1, gather_runs(move_start, places)[1]
            offered = moves[self._masks.offer(moves, step)]
            moves = offered[self._is_tried[is_last][offered]]
            pools, alike = map(np.array, zip(*(each.at(moves, step) for each in (ways, *paying)), strict=True))
            # Other steps stand in only for a state that would otherwise have no choice at all.
            is_alike, state = alike.all(axis=0), places.searchsorted(self._moves[moves, 0])
            is_kept = is_alike | (np.bincount(state, is_alike)[state] == 0)
            moves, state, pools = moves[is_kept], state[is_kept], pools[:, is_kept]
            unknown += 0 if is_last else len(offered) - int(is_alike.sum())

            first, outcomes = gather_runs(outcome_start, np.full(len(moves), ways.count) if is_last else pools[0])
            states, entries = states + len(places), entries + len(moves) + len(outcomes)
            if states > self._limit or entries > ENTRIES_PER_STATE * self._limit:
                return None
            following, target = _numbered(destination[outcomes], states, len(self._places))
            layers.append(
                (
                    np.column_stack([self._places[places, : self._width], np.full(len(places), step)]),
                    np.bincount(state, minlength=len(places)),
                    self._moves[moves, 1],
                    np.column_stack([each.mean[pool] for each, pool in zip(rewards, pools[1:], strict=True)]),
                    np.column_stack([each.error[pool] for each, pool in zip(rewards, pools[1:], strict=True)]),
                    np.diff(first),
                    target,
                    visits[pools[0]] if is_last else count[outcomes],
                )
            )
            if len(places := following) == 0:
                break
        order, nothing = np.argsort(start_target), np.zeros((1, len(rewards)))
        root = layers[0][0][:0], [1], [0], nothing, nothing, [len(order)], start_target[order], self._starts[1][order]
        seen, sizes, action, mean, error, fan, target, count = map(np.concatenate, zip(*layers, root, strict=True))
        return Counts(seen, offsets(sizes), action.astype(np.int32), mean, error, offsets(fan), target, count, unknown)

    def _with_destinations(self, cells: Cells) -> Cells:
        """As features: whether a step ends, each variable afterwards, and on which side of some coins it lands."""
        cell, place, count = self._links
        coins = np.random.default_rng(0).integers(2, size=(len(self._places), _COINS))
        features = np.pad(np.hstack([self._places, coins]), ((0, 1), (1, 0)))
        features[END, 0] = 1
        mean, scatter = np.empty((2, len(cells.move), features.shape[1]))
        for column, of_place in enumerate(features.T):
            values = of_place[place]
            mean[:, column] = np.bincount(cell, count * values) / cells.visits
            scatter[:, column] = np.bincount(cell, count * (values - mean[cell, column]) ** 2)
        return cells._replace(mean=mean, scatter=scatter)

    def _pooled_links(self, pools: _Pools) -> tuple[Ints, Ints, Floats]:
        """Where each pool's outcomes start, their places in ascending order, and their counts. A further pool ends."""
        is_early, width = self._cells[0].step[self._links[0]] < self._horizon - 1, len(self._places) + 1
        cell, place, count = (column[is_early] for column in self._links)
        keys = np.append(pools.of_cell[:, cell] * width + (place - END), pools.count * width)
        keys, outcome = np.unique(keys, return_inverse=True)
        pool, destination = np.divmod(keys, width)
        return offsets(np.bincount(pool)), destination + END, sum_by(outcome, np.append([count, count], 1))


@np.errstate(over="ignore")
def _pooled_rewards(cells: Cells, pools: _Pools) -> _Rewards:
    pool, count, values = pools.of_cell.ravel(), np.tile(cells.visits, 2), np.tile(cells.mean[:, 0], 2)
    total, mean = sum_by(pool, count), np.empty(pools.count)
    mean[pool] = values  # measured from one of its own, a reward that never varies comes out without rounding
    mean += np.bincount(pool, count * (values - mean[pool])) / total
    scatter = sum_by(pool, np.tile(cells.scatter, (2, 1)) + (count * (values - mean[pool]) ** 2)[:, None])
    return _Rewards(pools, mean, standard_errors(scatter, total)[:, 0])


def _numbered(targets: Ints, first: int, places: int) -> tuple[Ints, np.ndarray]:
    """The places among some targets, and the targets as states that are numbered from `first`."""
    is_reached = np.zeros(places + 1, np.bool_)
    is_reached[targets] = True
    numbers = np.append(first + offsets(is_reached)[:places], END).astype(np.int32)
    return np.flatnonzero(is_reached[:places]), numbers[targets]
