"""Multi-objective categorical actor-critic (Reymond, Hayes, Steckelmacher, Roijers and Nowé).

The critic gives a situation a distribution of the return still to come, on a grid of atoms z. The situation is worth

    the sum over z of probability(z) * u(accrued + discount^t * z)

and an action's advantage is the worth some steps later, less the worth before it. The critic learns, by cross-entropy,
the rewards of those steps plus the discounted later distribution, put back onto the grid.
"""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from momdp_dsl.compiler.utility import Utility
from momdp_dsl.envs.world import World
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.kernels.rows import float_keys, number_rows
from momdp_dsl.learners.baselines.gradient import Batch, GradientLearner, GradientOptions
from momdp_dsl.learners.baselines.perceptron import Adam, Layers, backward, forward, log_softmax, new_layers
from momdp_dsl.learners.cdqn.options import GRID_ATOMS
from momdp_dsl.learners.cdqn.supports import Grid, check_size, nearest_atoms
from momdp_dsl.learners.features import Encoder, Singles, steps_and_accrued
from momdp_dsl.learners.projection import onto_grid
from momdp_dsl.learners.rollouts import NO_ACTION
from momdp_dsl.learners.scores import RECENT_EPISODES, Scorer, bounds_around
from momdp_dsl.results.distribution import Distribution

_USUAL_GRID = 1000  # atoms in all, at most


class MocacOptions(GradientOptions):
    atoms: int | None = Field(
        None,
        ge=2,
        le=10**6,
        description=f"Atoms per objective. By default {GRID_ATOMS}, or as many as keep the grid to {_USUAL_GRID:,}.",
    )
    lookahead: int = Field(5, ge=1, le=10**6, description="Steps of real rewards before the critic takes over.")


class _Critic(NamedTuple):
    encoder: Encoder
    adam: Adam
    grid: Grid
    scorer: Scorer


class MocacLearner(GradientLearner):
    def __init__(self, world: World, utility: Utility, options: MocacOptions) -> None:
        objectives = world.objectives
        count = options.atoms or max(2, min(GRID_ATOMS, int(_USUAL_GRID ** (1 / objectives) + 1e-9)))
        check_size(count**objectives, f"a grid of {count}^{objectives} = ", "use fewer --atoms, or --algo cdqn")
        super().__init__(world, utility, options, count**objectives)
        self.method, self._lookahead = f"a critic with {count} atoms per objective", options.lookahead
        self._returns, self._utilities = np.zeros((0, objectives)), np.zeros(0)  # the least and the most of each
        self._starts = self.rollouts.situations[:0]
        grid, layers = Grid(count, *np.zeros((2, objectives))), new_layers(self.encoder, options.width, 1, self.random)
        # The critic is only ever replaced whole, so that Ctrl-C cannot leave it half updated.
        self._critic = _Critic(self.encoder, Adam(layers), grid, Scorer(utility, grid.atoms))

    def _update(self, batch: Batch) -> None:
        rollouts, rows, discount = self.rollouts, len(batch.kinds), self.world.discount
        self._to_come = np.zeros((rows, self.world.objectives))
        _sum_backwards(rollouts.rewards, rollouts.actions, discount, self._to_come)
        firsts, returns = np.append(0, batch.lasts[:-1] + 1), [self._returns, self._to_come[batch.acting]]
        if discount < 1:  # the grid needs room for what follows a cut, which is taken to be more of the same
            unseen = np.where(rollouts.ended[batch.lasts], 0.0, discount ** (batch.lasts - firsts))
            returns.append(self._to_come[firsts] / (1 - unseen[:, None]))
        self._returns = _extremes(np.concatenate(returns))
        self._utilities = _extremes(np.append(self._utilities, batch.utilities))
        self._starts = np.concatenate([self._starts, rollouts.situations[firsts]])[-RECENT_EPISODES:]
        super()._update(batch)

    def _advantages(self, batch: Batch, features: Singles, learning_rate: float) -> Floats:
        (_, adam, grid, _), discount, acting = self._critic, self.world.discount, batch.acting
        hidden, masses, worths = self._judge(batch.situations, features)
        later = np.minimum(acting + self._lookahead, batch.lasts[batch.episode])
        ended, before, after = self.rollouts.ended[later], batch.kinds[acting], batch.kinds[later]
        discounts = np.where(ended, 0.0, discount ** (later - acting))
        rewards = self._to_come[acting] - discounts[:, None] * self._to_come[later]

        # Steps that have the same target share its projection.
        _, alike = number_rows(np.column_stack([after * ~ended, float_keys(np.column_stack([discounts, rewards]))]))
        first = np.unique(alike, return_index=True)[1]
        targets = onto_grid(grid.low, grid.high, grid.sizes, rewards[first], discounts[first], masses[after[first]])
        slopes = np.zeros_like(masses)
        _add_differences(targets, alike, masses, before, slopes)
        adam.climb(backward(adam.layers, features, hidden, slopes / self.options.batch_size), learning_rate)
        return np.where(ended, batch.utilities[batch.episode], worths[after]) - worths[before]

    def _judge(self, situations: Floats, features: Singles) -> tuple[Singles, Singles, Floats]:
        """The critic's hidden units, its distributions, and what the situations are worth by them."""
        hidden, logits = forward(self._critic.adam.layers, features)
        masses = np.exp(log_softmax(logits))
        steps, accrued = steps_and_accrued(situations, self.world.objectives)
        scores = self._critic.scorer(accrued, self.world.discount**steps)
        return hidden, masses, np.vecdot(masses, scores) / masses.sum(axis=1, dtype=np.float64)

    def _review(self, batch: Batch) -> None:
        """Fit the grid, too, to the returns seen. A new atom starts as the nearest old one was."""
        super()._review(batch)
        encoder, adam, old, scorer = self._critic
        grid, bounds = old.covering(self._returns, self._returns), bounds_around(self._utilities)
        if grid is not old:
            outputs = adam.layers.outputs.take(nearest_atoms(grid.atoms, old.atoms)[0], axis=1)
            adam = Adam(Layers(adam.layers.inputs, outputs))
        if grid is not old or bounds != scorer.bounds:
            self._critic = _Critic(encoder, adam, grid, Scorer(self.utility, grid.atoms, bounds))

    def _change_inputs(self, encoder: Encoder) -> None:
        adam = Adam(self._carried(self._critic.adam.layers, encoder))
        self._critic = self._critic._replace(encoder=encoder, adam=adam)
        super()._change_inputs(encoder)

    def _belief(self) -> tuple[float, Distribution | None]:
        """What the critic makes of the recent starts. It judges the actor as it explores."""
        if self.updates == 0:
            return math.nan, None
        _, masses, worths = self._judge(self._starts, self._critic.encoder(self._starts))
        mean = masses.mean(axis=0, dtype=np.float64)
        return float(worths.mean()), Distribution(self._critic.grid.atoms, mean / mean.sum())


def _extremes(values: Floats) -> Floats:
    return np.array([np.fmin.reduce(values), np.fmax.reduce(values)])


@kernel
def _sum_backwards(rewards: Floats, actions: Ints, discount: float, to_come: Floats) -> None:
    for row in range(len(to_come) - 1, -1, -1):
        if actions[row] != NO_ACTION:
            for objective in range(rewards.shape[1]):
                to_come[row, objective] = rewards[row, objective] + discount * to_come[row + 1, objective]


@kernel
def _add_differences(targets: Singles, alike: Ints, masses: Singles, before: Ints, slopes: Singles) -> None:
    """Target less prediction is the slope of the log-likelihood with respect to the logits."""
    for step in range(len(before)):
        target, mass, slope = targets[alike[step]], masses[before[step]], slopes[before[step]]
        for atom in range(len(slope)):
            slope[atom] += target[atom] - mass[atom]
