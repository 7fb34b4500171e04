"""An experience with a horizon, sorted by place, action and step.

A *place* is an observation without its step, a *move* is an action in a place, and a *cell* is a move at one step.
"""

from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats, Ints, gather_runs, offsets
from momdp_dsl.kernels.rows import MISSING, number_rows
from momdp_dsl.learners.experience import START, Experience, choice_count, live_states
from momdp_dsl.learners.pq.counts import END, reward_moments
from momdp_dsl.learners.pq.eras import Cells

_COINS = 3  # random halves of the places, which show a change that leaves every variable's mean as it was


class Links(NamedTuple):
    cell: Ints
    place: Ints  # that it led to, or END
    times: Floats

    def only(self, rows: Bools) -> "Links":
        return Links(self.cell[rows], self.place[rows], self.times[rows])


class Moves:
    def __init__(self, experience: Experience, horizon: int) -> None:
        self.horizon, is_live = horizon, live_states(experience)
        observations = experience.states.rows[: len(is_live), :-1]
        step, place = observations[:, -1].copy(), np.full(len(is_live), END)
        # Places keep a column for the step, which is 0, so that a spec without variables has one too.
        self.places, place[is_live] = number_rows(np.pad(observations[is_live, :-1], ((0, 0), (0, 1))))

        choices, actions = experience.choices[START + 1 : choice_count(experience)], int(experience.walk[0].actions)
        keys, move = np.unique(place[choices["state"]] * actions + choices["action"], return_inverse=True)
        self.place, self.action = np.divmod(keys, actions)  # per move
        self._move_start = offsets(np.bincount(self.place))
        self._note_masks(place[is_live], step[is_live], move, step[choices["state"]])

        tried = np.flatnonzero(choices["visits"])
        tried = tried[np.lexsort((step[choices["state"][tried]], move[tried]))]
        mean, scatter = (moment[START + 1 + tried] for moment in reward_moments(experience))
        cells = Cells(move[tried], step[choices["state"][tried]], choices["visits"][tried].astype(float), mean, scatter)
        self.rewards = [cells._replace(mean=mean[:, [k]], scatter=scatter[:, [k]]) for k in range(mean.shape[1])]

        choice, target = experience.links.rows[: experience.links.size[0]].T
        cell_of = np.zeros(choice_count(experience), np.int64)
        cell_of[START + 1 + tried] = np.arange(len(tried))
        links = Links(cell_of[choice], place[target], experience.outcomes["count"][: len(choice)].astype(float))
        self.starts, self.links = links.only(choice == START), links.only(choice != START)
        self.destinations = self._with_destinations(cells)

    def offered(self, places: Ints, step: int) -> Ints:
        """The moves of some places. Where one was not seen at this step, it is taken to offer what it has at others.

        If an action has been seen to come and go with the step, it must also have been offered somewhere at this one.
        """

        def holds(keys: Ints, wanted: Ints) -> Bools:
            return find_sorted(keys, wanted * self.horizon + step) != MISSING

        moves = gather_runs(self._move_start, places)[1]
        guess = ~self._comes_and_goes[moves] | holds(self._actions_at, self.action[moves])
        return moves[np.where(holds(self._places_at, self.place[moves]), holds(self._moves_at, moves), guess)]

    def _note_masks(self, place: Ints, step_of_state: Ints, move: Ints, step_of_choice: Ints) -> None:
        self._places_at = np.sort(place * self.horizon + step_of_state)
        self._moves_at = np.sort(move * self.horizon + step_of_choice)
        self._actions_at = np.unique(self.action[move] * self.horizon + step_of_choice)
        was_withheld = np.bincount(move) < np.bincount(place)[self.place]
        self._comes_and_goes = np.bincount(self.action, was_withheld)[self.action] > 0

    def _with_destinations(self, cells: Cells) -> Cells:
        """As features: whether a step ends, each variable afterwards, and on which side of some coins it lands."""
        cell, place, times = self.links
        coins = np.random.default_rng(0).integers(2, size=(len(self.places), _COINS))
        features = np.pad(np.hstack([self.places[:, :-1], coins]), ((0, 1), (1, 0)))
        features[END, 0] = 1
        mean, scatter = np.empty((2, len(cells.move), features.shape[1]))
        for column, of_place in enumerate(features.T):
            values = of_place[place]
            mean[:, column] = np.bincount(cell, times * values) / cells.visits
            scatter[:, column] = np.bincount(cell, times * (values - mean[cell, column]) ** 2)
        return cells._replace(mean=mean, scatter=scatter)


def find_sorted(keys: Ints, wanted: Ints) -> Ints:
    """Each one's index among sorted keys, or MISSING."""
    indices = keys.searchsorted(wanted).clip(max=len(keys) - 1)
    return np.where(keys[indices] == wanted, indices, MISSING)
