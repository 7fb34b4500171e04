"""Runs MO-CDQN in rounds: take some steps, then update the network from replay.

Now and then a review fits the atoms and the network's inputs to what has been seen.
"""

import math
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.compiler.utility import Utility
from momdp_dsl.envs.world import World
from momdp_dsl.kernels.jit import clock, off_the_clock
from momdp_dsl.kernels.rows import number_rows
from momdp_dsl.learners.cdqn.acting import Actor
from momdp_dsl.learners.cdqn.network import Network, new_weights
from momdp_dsl.learners.cdqn.options import CdqnOptions
from momdp_dsl.learners.cdqn.policy import NetworkPolicy
from momdp_dsl.learners.cdqn.supports import new_support
from momdp_dsl.learners.features import Encoder, fit_encoder
from momdp_dsl.learners.learner import BATCH, Learner
from momdp_dsl.learners.memo import bits
from momdp_dsl.learners.scores import Scorer, bounds_around, where_defined
from momdp_dsl.results.distribution import Distribution
from momdp_dsl.results.learned import LearnedPolicy

if TYPE_CHECKING:
    from momdp_dsl.learners.cdqn.training import Trainer

_ROUNDS, _LONGEST_ROUND = 200, 500  # a run has this many rounds, or more if they would have more steps than this
_RANDOM_ROUNDS = 10  # before there is a network
_REVIEW_ROUNDS = 10  # between reviews, at least
_LAST_REVIEW = 0.85  # as a share of the run: the network needs the rest to settle
_EXTREME_STEPS = 4  # the returns to come at this many steps of the best and worst episodes become atoms
_CURVE_POINTS = 100


class CdqnLearner(Learner[LearnedPolicy]):
    def __init__(self, world: World, utility: Utility, options: CdqnOptions) -> None:
        super().__init__(options)
        self.world, self.utility, self.options = world, utility, options
        self._support = new_support(options.support, options.atoms, world.objectives)
        if options.batch_size * world.actions * max(self._support.most, options.width) > BATCH.value:
            sizes = f"{options.batch_size:,} steps x {world.actions:,} actions x {self._support.most:,} atoms"
            raise BATCH.error(f"a batch of {sizes} at width {options.width:,}")
        self._training = _import_training()
        self._trainer: Trainer | None = None  # until the first review
        self._training.check_device(options.device)
        acting, self._random = np.random.default_rng(options.seed).spawn(2)
        self._actor = Actor(world, utility, options.episode_steps, acting)
        self._round_steps = min(math.ceil(options.steps / _ROUNDS), _LONGEST_ROUND)
        self._rounds, self._updates, self._deadline = 0, 0, math.inf
        self._next_review, self._next_point = min(_RANDOM_ROUNDS, options.steps), 0
        self._curve: list[tuple[int, float, float]] = []
        blank = fit_encoder(np.zeros((1, len(world.senses.observation) + 1 + world.objectives)), world.objectives)
        # The network is only ever replaced whole, so that Ctrl-C cannot leave it half updated.
        self._network = self._new_network(blank, Scorer(utility, self._support.atoms))

    @property
    def steps(self) -> int:
        return self._actor.steps

    @property
    def episodes(self) -> int:
        return self._actor.episodes

    def _run(self, last_step: int) -> None:
        self._deadline = clock() + self.stepping_seconds - self.seconds
        with self._training.session():
            while self.steps < last_step:
                self._actor.step()
                if self.steps % self._round_steps == 0 or self.steps == self.options.steps:
                    self._finish_round()
                    break

    def snapshot(self) -> LearnedPolicy:
        estimate, distribution = self._belief()
        curve = [point for point in self._curve if point[0] < self.steps]
        return LearnedPolicy(
            policy=NetworkPolicy(self._network),
            estimate=estimate,
            distribution=distribution,
            curve=np.array([*curve, (self.steps, self._actor.recent_utility(), estimate)]),
            steps=self.steps,
            episodes=self.episodes,
            seed=self.options.seed,
            method=self._support.description,
            device=self.options.device,
            stopped=self.stopped,
        )

    def _finish_round(self) -> None:
        self._rounds += 1
        done = self.steps / self.options.steps
        if self._rounds == self._next_review and (self._trainer is None or done <= _LAST_REVIEW):
            self._review()
            self._next_review += max(_REVIEW_ROUNDS, self._rounds // 10)
        if self._trainer is not None:
            self._train(self._trainer, self.options.learning_rate * (1 - done + 1 / _ROUNDS))
            self._actor.follow(self._network, done)
            if self.steps >= self._next_point:
                self._curve.append((self.steps, self._actor.recent_utility(), self._belief()[0]))
                self._next_point = self.steps + self.options.steps // _CURVE_POINTS

    def _review(self) -> None:
        replay, old = self._actor.replay, self._network
        returns = replay.returns()
        utilities = where_defined(self.utility, returns.whole)
        ends = [] if np.isnan(utilities).all() else [int(np.nanargmax(utilities)), int(np.nanargmin(utilities))]
        self._support = self._support.covering(returns.to_come, returns.along(ends, _EXTREME_STEPS))
        atoms, bounds = self._support.atoms, bounds_around(utilities)
        encoder = fit_encoder(replay.situations, self.world.objectives)
        if all(map(np.array_equal, encoder, old.encoder)):
            encoder = old.encoder

        if self._trainer is None:
            self._network = self._new_network(encoder, Scorer(self.utility, atoms, bounds))
        elif encoder is old.encoder and atoms is old.atoms and bounds == old.scorer.bounds:
            return
        else:
            self._network = old.carried_to(encoder, atoms, Scorer(self.utility, atoms, bounds))
        self._trainer = self._training.Trainer(self._network, self._support, self.options.device)

    def _new_network(self, encoder: Encoder, scorer: Scorer) -> Network:
        atoms = self._support.atoms
        weights = new_weights(encoder, self.world.actions, len(atoms), self.options.width, self._random)
        return Network(encoder, weights, atoms, scorer, self.world.discount)

    def _train(self, trainer: "Trainer", learning_rate: float) -> None:
        due = self.steps * self.options.total_updates // self.options.steps - self._updates
        for batch in self._actor.replay.batches(due, self.options.batch_size, self._random):
            trainer.update(batch, learning_rate)
            self._updates += 1
            if clock() >= self._deadline:
                self._stop_for_time()
                break
        self._network = trainer.network()

    def _belief(self) -> tuple[float, Distribution]:
        """The greedy policy's expected utility and returns as the network has them, over the recent starts."""
        network = self._network
        situations, masks = map(np.array, zip(*self._actor.starts, strict=True))
        _, kinds = number_rows(bits(np.hstack([situations, masks])))
        _, firsts, counts = np.unique(kinds, return_index=True, return_counts=True)
        situations, shares = situations[firsts], counts / len(kinds)
        values = network.values(situations, masks[firsts])
        probabilities = network.distributions(situations, np.arange(len(values)), values.argmax(axis=1))
        return float(shares @ values.max(axis=1)), Distribution(network.atoms, shares @ probabilities)


def _import_training() -> ModuleType:
    try:
        with off_the_clock():
            from momdp_dsl.learners.cdqn import training
    except ModuleNotFoundError as missing:
        if missing.name != "torch":
            raise
        raise MomdpError("cdqn needs torch", "run `pip install torch`") from None
    return training
