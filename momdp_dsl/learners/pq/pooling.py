"""With a horizon: counts for each state and step, from all the steps that the data show to be alike.

Where a move leads and each of its rewards have eras of their own, so a price that changes daily leaves the dynamics
pooled.
"""

from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats, Ints, SmallInts, gather_runs, offsets
from momdp_dsl.kernels.rows import MISSING
from momdp_dsl.learners.experience import ENTRIES_PER_STATE, Experience
from momdp_dsl.learners.pq.counts import END, Counts, standard_errors
from momdp_dsl.learners.pq.eras import Cells, Eras, find_eras, sum_by
from momdp_dsl.learners.pq.moves import Links, Moves, find_sorted


class _Pools:
    """Sets of cells that share their counts. Each cell is in two: that of its era, or its own, and that of its move."""

    def __init__(self, cells: Cells, eras: Eras) -> None:
        self._eras, self._horizon = eras, len(eras.of_step)
        label = np.where(eras.is_apart, self._horizon + cells.step, eras.of_step[cells.step])
        keys = np.append(self._key(cells.move, label), self._key(cells.move, 2 * self._horizon))
        self._keys, pools = np.unique(keys, return_inverse=True)
        self.of_cell, self.visits = pools.reshape(2, -1), sum_by(pools, np.tile(cells.visits, 2))

    def at(self, moves: Ints, step: int) -> tuple[Ints, Bools]:
        """Each move's pool, and whether that is of steps like this one and not of all."""
        labels = self._eras.of_step[step], self._horizon + step, 2 * self._horizon
        era, own, whole = (find_sorted(self._keys, self._key(moves, label)) for label in labels)
        alike = np.maximum(era, own)
        return np.where(alike == MISSING, whole, alike), alike != MISSING

    def _key(self, moves: Ints, label: Ints | int) -> Ints:
        return moves * (2 * self._horizon + 1) + label


class _Rewards(_Pools):
    """In one objective."""

    @np.errstate(over="ignore")
    def __init__(self, cells: Cells, eras: Eras) -> None:
        super().__init__(cells, eras)
        pool, visits, values = self.of_cell.ravel(), np.tile(cells.visits, 2), np.tile(cells.mean[:, 0], 2)
        self.mean = np.empty(len(self.visits))
        self.mean[pool] = values  # measured from one of its own, a reward that never varies comes out without rounding
        self.mean += np.bincount(pool, visits * (values - self.mean[pool])) / self.visits
        scatter = np.tile(cells.scatter, (2, 1)) + (visits * (values - self.mean[pool]) ** 2)[:, None]
        self.error = standard_errors(sum_by(pool, scatter), self.visits)[:, 0]


class _Destinations(_Pools):
    """The last step's endings say nothing of where a move leads at other steps, and are left out."""

    def __init__(self, moves: Moves, eras: Eras) -> None:
        super().__init__(moves.destinations, eras)
        is_early, width = moves.destinations.step < moves.horizon - 1, len(moves.places) + 1
        cell, place, times = moves.links.only(is_early[moves.links.cell])
        keys, outcome = np.unique((self.of_cell[:, cell] * width + (place - END)).ravel(), return_inverse=True)
        self._start = offsets(np.bincount(keys // width, minlength=len(self.visits)))
        self._place, self._times = keys % width + END, np.bincount(outcome, np.tile(times, 2))
        self._is_tried = np.bincount(moves.destinations.move, minlength=len(moves.place)) > 0
        self._is_tried_early = np.bincount(moves.destinations.move, is_early, len(moves.place)) > 0

    def are_known(self, moves: Ints, step: int) -> Bools:
        return (self._is_tried if step == self._horizon - 1 else self._is_tried_early)[moves]

    def outcomes(self, pools: Ints, step: int) -> tuple[Ints, Ints, np.ndarray]:
        """How many each pool has, their places in ascending order, and how often each was seen."""
        if step == self._horizon - 1:
            return np.ones(len(pools), np.int64), np.full(len(pools), END), self.visits[pools]
        start, outcomes = gather_runs(self._start, pools)
        return np.diff(start), self._place[outcomes], self._times[outcomes]


class _Layer(NamedTuple):
    """One step's part of the `Counts`."""

    observations: Ints
    choices: Ints  # per state
    action: Ints
    reward: Floats
    error: Floats
    outcomes: Ints  # per choice
    target: np.ndarray  # places, until they are numbered
    times: Floats


class Pooling:
    """The experience must have a step in it."""

    def __init__(self, experience: Experience, horizon: int) -> None:
        self._moves, self._limit = Moves(experience, horizon), int(experience.walk[0].limit)
        self._eras = [find_eras(cells, horizon) for cells in (self._moves.destinations, *self._moves.rewards)]

    @property
    def is_step_free(self) -> bool:
        return all(eras.are_one for eras in self._eras)

    def counts(self) -> Counts | None:
        """Of every state that the pooled moves reach. None if those are more than the limit on states allows."""
        destinations = _Destinations(self._moves, self._eras[0])
        rewards = [_Rewards(*each) for each in zip(self._moves.rewards, self._eras[1:], strict=True)]
        places, root = self._numbered(self._root(self._moves.starts), 0)
        layers: list[_Layer] = []
        states = entries = unknown = 0
        while len(places):
            layer, lacking = self._layer(places, len(layers), destinations, rewards)
            states, entries = states + len(places), entries + len(layer.action) + len(layer.target)
            if states > self._limit or entries > ENTRIES_PER_STATE * self._limit:
                return None
            places, layer = self._numbered(layer, states)
            layers.append(layer)
            unknown += lacking
        seen, choices, action, mean, error, outcomes, target, times = map(
            np.concatenate, zip(*layers, root, strict=True)
        )
        choice_start, outcome_start = offsets(choices), offsets(outcomes)
        return Counts(seen, choice_start, action.astype(np.int32), mean, error, outcome_start, target, times, unknown)

    def _root(self, starts: Links) -> _Layer:
        order, nothing, one = np.argsort(starts.place), np.zeros((1, len(self._moves.rewards))), np.ones(1, np.int64)
        outcomes = len(order) * one, starts.place[order], starts.times[order]
        return _Layer(self._moves.places[:0], one, 0 * one, nothing, nothing, *outcomes)

    def _layer(
        self, places: Ints, step: int, destinations: _Destinations, rewards: list[_Rewards]
    ) -> tuple[_Layer, int]:
        """Also how many offered choices have no estimate from steps like this one, unless it is the last."""
        offered = self._moves.offered(places, step)
        moves = offered[destinations.are_known(offered, step)]
        pools, alike = map(np.array, zip(*(each.at(moves, step) for each in (destinations, *rewards)), strict=True))
        # Other steps stand in only for a state that would otherwise have no choice at all.
        is_alike, state = alike.all(axis=0), places.searchsorted(self._moves.place[moves])
        is_kept = is_alike | (np.bincount(state, is_alike)[state] == 0)
        (leading, *paying), observations = pools[:, is_kept], self._moves.places[places]
        observations[:, -1] = step
        layer = _Layer(
            observations,
            np.bincount(state[is_kept], minlength=len(places)),
            self._moves.action[moves[is_kept]],
            np.column_stack([each.mean[pool] for each, pool in zip(rewards, paying, strict=True)]),
            np.column_stack([each.error[pool] for each, pool in zip(rewards, paying, strict=True)]),
            *destinations.outcomes(leading, step),
        )
        return layer, 0 if step == self._moves.horizon - 1 else len(offered) - int(is_alike.sum())

    def _numbered(self, layer: _Layer, first: int) -> tuple[Ints, _Layer]:
        """The places that a layer leads to, and the layer with those as states that are numbered from `first`."""
        is_reached = np.zeros(len(self._moves.places) + 1, np.bool_)
        is_reached[layer.target] = True
        numbers: SmallInts = np.append(first + offsets(is_reached)[:-2], END).astype(np.int32)
        return np.flatnonzero(is_reached[:-1]), layer._replace(target=numbers[layer.target])
