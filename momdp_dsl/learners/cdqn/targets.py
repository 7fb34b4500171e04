"""Temporal-difference targets, along paths through the outcomes seen.

An action's one-step target is the mean, over its outcomes, of the moved distribution of the best action after each. Its
worth is the mean of those actions' values, and its error is that worth less the value of its own situation. Adding the
errors further along a path to a worth makes it an n-step return.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats, Ints, offsets
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.kernels.rows import MISSING
from momdp_dsl.learners.cdqn.batches import Batch
from momdp_dsl.learners.cdqn.network import Network
from momdp_dsl.learners.cdqn.outcomes import END, Outcomes
from momdp_dsl.learners.cdqn.supports import Backup, Support
from momdp_dsl.learners.features import Singles, situations_of, steps_and_accrued
from momdp_dsl.policies.accruing import accrue

# From features, standardised scores and masks: each row's best action, and that action's distribution
Greedy = Callable[[Singles, Singles, Bools], tuple[Ints, Singles]]

SITUATION_WORK = 6  # valuing a situation costs about as much as this many more actions

_LONGEST_PATH = 8
_LEAST_CARRIED = 0.1  # paths stop once so little of their errors would get back to their starts
_SURE = 0.9  # an outcome with this probability adds next to no noise
_MOST_ACTIONS = 5  # that get targets in one situation
_NUDGE = 1e-3  # of an objective's size, for a slope


class Valued(NamedTuple):
    """Situations, and what the networks make of them."""

    situations: Floats
    places: Ints
    features: Singles
    scores: Floats
    standardised: Singles
    units: Floats  # of the standardised scores, in utility
    actions: Ints  # the greedy ones
    distributions: Singles

    def part(self, rows: Ints) -> "Valued":
        return Valued._make(column[rows] for column in self)


class Step(NamedTuple):
    """One-step targets in some situations, and the outcomes after which the episode goes on."""

    batch: Batch
    units: Floats  # per situation
    rows: Ints  # per target, its situation
    errors: Floats  # per target, in utility
    targets: Ints  # per outcome
    weights: Floats
    after: Valued

    def raised(self, rises: Floats) -> Batch:
        """With `rises` added to the worths. None can pass the score of the best atom, or of the worst."""
        low, high = self.batch.scores.min(axis=1)[self.rows], self.batch.scores.max(axis=1)[self.rows]
        worths = (self.batch.worths + rises / self.units[self.rows]).clip(low, high)
        return self.batch._replace(worths=worths.astype(np.float32))


class Paths:
    def __init__(
        self,
        network: Network,
        support: Support,
        greedy: Greedy,
        outcomes: Outcomes,
        capped: bool,
        random: np.random.Generator,
    ) -> None:
        self._network, self._support, self._greedy = network, support, greedy
        self._outcomes, self._capped, self._random = outcomes, capped, random
        self.work = 0  # in actions valued

    def ahead(self, situations: Floats, last_step: int, trace: float) -> list[Batch]:
        """Along greedy paths from `situations`. One ends at `last_step`, or where its action was never tried.

        All actions of a situation are raised alike, so the luck of a path does not change which looks best. Over an
        outcome that was not sure, only the share `trace` of an error goes back.
        """
        here = self._valued(*self._known(situations)[1:])
        stages: list[tuple[Step, np.ndarray, Ints, Floats]] = []
        carried = np.ones(len(here.places))
        while len(carried) and carried.mean() >= _LEAST_CARRIED and len(stages) < _LONGEST_PATH:
            step = self._step(here, here.actions)
            is_greedy = step.batch.actions == here.actions[step.rows]
            errors = np.bincount(step.rows, step.errors * is_greedy, len(carried))
            odds = step.weights * is_greedy[step.targets] * (self._split(step.after.situations)[0] < last_step)
            parents, shares, followed = self._one_each(step.rows[step.targets], odds, len(carried))
            shares *= np.where(step.weights[followed] > _SURE, 1.0, trace)
            stages.append((step, errors, parents, shares))
            here, carried = step.after.part(followed), carried[parents] * shares

        batches, later = [], np.zeros(len(carried))
        for step, errors, parents, shares in reversed(stages):
            rises = np.zeros(len(errors))
            rises[parents] = shares * later
            later = errors + rises
            batches.append(step.raised(rises[step.rows]))
        return batches

    def back(self, situations: Floats, actions: Ints) -> list[Batch]:
        """Along one episode, whatever the network thinks of its actions, so good news crosses it at once.

        An error goes back by the probability of the outcome, so it does no harm that the episode was a lucky one.
        """
        known, situations, places = self._known(situations)
        here, actions = self._valued(situations, places), actions[known]
        step = self._step(here, actions)
        is_taken, sources = step.batch.actions == actions[step.rows], step.rows[step.targets]
        is_rival = (step.batch.actions == here.actions[step.rows]) & ~is_taken
        happened = (step.after.situations == np.roll(situations, -1, axis=0)[sources]).all(axis=1)
        chances = np.bincount(sources, step.weights * happened * is_taken[step.targets], len(places))
        taken, rival = (np.bincount(step.rows, step.errors * kind, len(places)) for kind in (is_taken, is_rival))
        rises, later = np.zeros(len(places)), 0.0
        for row in reversed(range(len(places))):
            rises[row] = chances[row] * later
            later = max(taken[row] + rises[row], rival[row], 0.0)
        batch = step.raised(rises[step.rows] * is_taken)
        # These rises can span all the atoms, too far for the error in value to pull a distribution soon.
        return [
            batch._replace(
                distributions=self._support.with_worths(batch.distributions, batch.scores[step.rows], batch.worths)
            )
        ]

    def _known(self, situations: Floats) -> tuple[Bools, Floats, Ints]:
        """Which situations have a place that is not forgotten, those situations, and their places."""
        places = self._outcomes.places_of(situations)
        known = places != MISSING
        return known, situations[known], places[known]

    def _split(self, situations: Floats) -> tuple[Floats, Floats]:
        return steps_and_accrued(situations, self._network.atoms.shape[1])

    def _valued(self, situations: Floats, places: Ints) -> Valued:
        features, scores = self._network.encoder(situations), self._network.scores(situations)
        (shapes, units), masks = standardised(scores), self._outcomes.masks[places]
        self.work += SITUATION_WORK * len(masks) + int(np.count_nonzero(masks))
        return Valued(situations, places, features, scores, shapes, units, *self._greedy(features, shapes, masks))

    def _step(self, here: Valued, wanted: Ints) -> Step:
        network, count, runs = self._network, len(here.places), self._outcomes.runs(here.places)
        rows, actions = self._some_tried(runs, here.actions, wanted)
        drawn = self._outcomes.draw(runs[rows, actions], runs[rows, actions + 1], self._random.random(count)[rows])
        sources, live = rows[drawn.owners], drawn.places != END
        steps, accrued = (column[sources] for column in self._split(here.situations))
        accrued = accrue(accrued, network.discount ** steps[:, None] * drawn.rewards)

        places = drawn.places[live]
        after = self._valued(situations_of(self._outcomes.observations(places), steps[live] + 1, accrued[live]), places)
        probabilities, scores = np.zeros((2, len(live), len(network.atoms)))
        probabilities[live], scores[live] = after.distributions, after.scores
        if not live.all():
            probabilities[~live, 0], scores[~live] = 1.0, network.scorer(accrued[~live], np.zeros((~live).sum()))
        backup = Backup(drawn.rewards, network.discount * live, probabilities, scores, here.scores[sources])
        distributions = np.zeros((len(rows), len(network.atoms)), np.float32)
        _mix(self._support.project(backup), drawn.owners, drawn.weights, distributions)

        # The projection keeps the mean score, but for whatever passes the best atom.
        if self._capped:
            gains = np.vecdot(distributions, (here.standardised - here.standardised[:, :1])[rows]) * here.units[rows]
        else:
            over_first_atom = np.vecdot(probabilities, scores - here.scores[sources, :1])
            gains = np.bincount(drawn.owners, drawn.weights * over_first_atom, len(rows))
        worths = here.standardised[rows, 0] + (gains - self._worth_of_luck(here, rows, drawn.luck)) / here.units[rows]
        errors = (worths - np.vecdot(here.distributions, here.standardised)[rows]) * here.units[rows]
        starts = offsets(np.bincount(rows, minlength=count))
        batch = Batch(here.features, here.standardised, starts, actions, distributions, worths)
        return Step(batch, here.units, rows, errors, drawn.owners[live], drawn.weights[live], after)

    def _worth_of_luck(self, here: Valued, rows: Ints, luck: Floats) -> Floats:
        """A control variate. It is linear in the luck of the draws, so its mean is 0."""
        network, worths, (steps, accrued) = self._network, np.zeros(len(rows)), self._split(here.situations)
        weights = network.discount**steps
        for objective in np.flatnonzero(luck.any(axis=0)):
            nudge = np.zeros(luck.shape[1])
            nudge[objective] = _NUDGE * np.abs(network.atoms[:, objective]).max() or _NUDGE
            gains = network.scorer(accrued + weights[:, None] * nudge, weights) - here.scores
            worths += np.vecdot(gains, here.distributions)[rows] * luck[:, objective] / nudge[objective]
        return worths

    def _some_tried(self, runs: Ints, *wanted: Ints) -> tuple[Ints, Ints]:
        """Pairs of a row and an action that has outcomes: the wanted ones, and the rest or a few of them."""
        tried = runs[:, 1:] > runs[:, :-1]
        if tried.shape[1] > _MOST_ACTIONS:
            ranks = self._random.random(tried.shape)
            for actions in wanted:
                ranks[np.arange(len(ranks)), actions] -= 1
            ranks[~tried] = np.inf
            tried &= ranks <= np.partition(ranks, _MOST_ACTIONS - 1, axis=1)[:, _MOST_ACTIONS - 1, None]
        rows, actions = tried.nonzero()
        return rows, actions

    def _one_each(self, rows: Ints, odds: Floats, count: int) -> tuple[Ints, Floats, Ints]:
        """The rows whose outcomes have any odds, the sum of those, and one of their outcomes drawn by them."""
        sums = np.bincount(rows, odds, count).astype(np.float64)
        parents = np.flatnonzero(sums)
        with np.errstate(divide="ignore"):
            order = np.lexsort((self._random.exponential(size=len(odds)) / odds, rows))
        return parents, sums[parents], order[rows.searchsorted(parents)]


def standardised(scores: Floats) -> tuple[Singles, Floats]:
    """Each row with mean 0 and variance 1, so that the utility's scale does not matter, and the rows' units."""
    shapes, units = np.empty(scores.shape, np.float32), np.empty(len(scores))
    _standardise(scores, shapes, units)
    return shapes, units


@kernel
def _standardise(scores: Floats, shapes: Singles, units: Floats) -> None:
    for row in range(len(scores)):
        mean = squares = 0.0
        for score in scores[row]:
            mean += score - scores[row, 0]
        mean = scores[row, 0] + mean / scores.shape[1]
        for score in scores[row]:
            squares += (score - mean) ** 2
        units[row] = np.sqrt(squares / scores.shape[1]) if squares > 0 else 1.0
        for atom in range(scores.shape[1]):
            shapes[row, atom] = (scores[row, atom] - mean) / units[row]


@kernel
def _mix(distributions: Floats, owners: Ints, weights: Floats, mixtures: Singles) -> None:
    for row in range(len(owners)):
        for atom in range(distributions.shape[1]):
            mixtures[owners[row], atom] += weights[row] * distributions[row, atom]
