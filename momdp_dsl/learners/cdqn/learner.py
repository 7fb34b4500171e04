"""Runs MO-CDQN in rounds: take some steps, count their outcomes, then update the network from those.

Now and then a review fits the atoms and the network's inputs to what has been seen.
"""

import math
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.compiler.utility import Utility
from momdp_dsl.envs.world import World
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.jit import clock, off_the_clock
from momdp_dsl.kernels.rows import number_rows
from momdp_dsl.learners.cdqn.acting import Actor
from momdp_dsl.learners.cdqn.doubts import doubts_of
from momdp_dsl.learners.cdqn.feeding import Feed
from momdp_dsl.learners.cdqn.network import Network, new_weights
from momdp_dsl.learners.cdqn.options import CdqnOptions
from momdp_dsl.learners.cdqn.policy import NetworkPolicy
from momdp_dsl.learners.cdqn.replay import Episode, Replay
from momdp_dsl.learners.cdqn.reviews import fitted_encoder, fitted_support, idle_columns
from momdp_dsl.learners.cdqn.schedule import new_schedule
from momdp_dsl.learners.cdqn.scouting import is_retired
from momdp_dsl.learners.cdqn.supports import nearest_atoms, new_support
from momdp_dsl.learners.cdqn.targets import Paths
from momdp_dsl.learners.cdqn.tempers import CERTAIN, temper_for
from momdp_dsl.learners.features import Encoder, fit_encoder
from momdp_dsl.learners.learner import BATCH, Learner, usual_episode_steps
from momdp_dsl.learners.memo import bits
from momdp_dsl.learners.scores import Scorer, bounds_around, mean_utility
from momdp_dsl.results.distribution import Distribution
from momdp_dsl.results.learned import LearnedPolicy

if TYPE_CHECKING:
    from momdp_dsl.learners.cdqn.training import Trainer

_RANDOM_ROUNDS = 3  # before there is a network
_REVIEW_ROUNDS = 5  # between reviews, at least; later, a fifth of the rounds so far
_LAST_GREED = 5.0  # see `to_logits`; it rises from 0
_FIRST_TRIAL = 0.5  # as a share of the run
_EPISODES_PER_TRIAL = 3  # a round must have room for so many, to spare one for the greedy policy
_UNSEEN_COUNT = 0.1  # of an atom that no return is nearest to, in the first distribution
_CURVE_POINTS = 100


class Trial(NamedTuple):
    """A network, and an episode of its greedy policy."""

    network: Network
    episode: Episode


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
        self._random, self._schedule = np.random.default_rng(options.seed), new_schedule(world, options)
        self.last_step = self._schedule.steps_by(self._schedule.rounds)
        self._rounds, self._updates, self._deadline = 0, 0, math.inf
        self._next_review = min(_RANDOM_ROUNDS, self._schedule.rounds)
        self._curve: list[tuple[int, float, float]] = []
        self._best_trial: Trial | None = None
        self._temper, self._distinct_returns = CERTAIN, 0

        blank = fit_encoder(np.zeros((1, len(world.senses.observation) + 1 + world.objectives)), world.objectives)
        # The network is only ever replaced whole, so that Ctrl-C cannot leave it half updated.
        self._network = self._new_network(blank, Scorer(utility, self._support.atoms), self._support.atoms)
        episode_steps = options.episode_steps or usual_episode_steps(world)
        self._actor = Actor(world, self._network, episode_steps, options.seed)
        self._actor.send_scouts(self._schedule.scouted_by(1))
        self._replay = Replay(world, utility, self._random)
        self._feed = Feed(self._replay, options.batch_size, self._schedule.updates, episode_steps, self._random)

    @property
    def steps(self) -> int:
        return self._actor.steps

    @property
    def episodes(self) -> int:
        return self._actor.episodes

    def _run(self, last_step: int) -> None:
        self._deadline, was_retired = clock() + self.stepping_seconds - self.seconds, is_retired(self._actor.scout)
        self._actor.run(min(last_step, self._schedule.steps_by(self._rounds + 1)))
        if self.options.steps is None and self.world.compiled and not was_retired and is_retired(self._actor.scout):
            self._schedule = self._schedule.without_more_scouts(self.steps, self._rounds + 1)
            self.last_step = self._schedule.steps_by(self._schedule.rounds)
        if self.steps == self._schedule.steps_by(self._rounds + 1):
            with self._training.session():
                self._finish_round()

    def snapshot(self) -> LearnedPolicy:
        network, (estimate, distribution) = self._network, self._belief(self._network)
        best, latest = self._best_trial, self._replay.greedy
        if best is not None and latest is not None and self._temper is CERTAIN:
            # Without chance, one greedy episode tells what a network is worth.
            network, (estimate, distribution) = best.network, self._belief(best.network)
            if best.episode is not latest:
                estimate, distribution = best.episode.utility, Distribution(best.episode.to_come[:1], np.ones(1))
        earlier = [point for point in self._curve if point[0] < self.steps]
        curve = np.array([*earlier, (self.steps, mean_utility(self.utility, self._replay.recent), estimate)])
        return LearnedPolicy(
            policy=NetworkPolicy(network),
            estimate=estimate,
            distribution=distribution,
            curve=curve,
            steps=self.steps,
            episodes=self.episodes,
            seed=self.options.seed,
            method=self._support.description,
            device=self.options.device,
            stopped=self.stopped,
            doubts=doubts_of(curve, self._rounds / self._schedule.rounds, self._replay, self._actor.scout),
        )

    def _finish_round(self) -> None:
        self._rounds += 1
        schedule, actor, replay = self._schedule, self._actor, self._replay
        done = self._rounds / schedule.rounds
        actor.keep_rows_from(replay.take_in(actor.rollouts, actor.leaders))
        self._temper = temper_for(replay.has_seen_chance, self.world.discount)
        record = -math.inf if self._best_trial is None else self._best_trial.episode.utility
        if replay.greedy is not None and replay.greedy.utility >= record:
            self._best_trial = Trial(self._network, replay.greedy)
        if self._rounds == self._next_review and (self._trainer is None or done <= self._temper.last_review):
            self._review()
            self._next_review += max(_REVIEW_ROUNDS, self._rounds // 5)
        if self._trainer is not None:
            self._train(self._trainer, done)
            room = schedule.guided_steps / schedule.rounds * self.episodes / self.steps
            trial = self._temper is CERTAIN and done >= _FIRST_TRIAL and room >= _EPISODES_PER_TRIAL
            actor.follow(self._network, _LAST_GREED * done, self._temper.greed_span, try_greedy=trial)
            if len(self._curve) < done * _CURVE_POINTS:
                recent = mean_utility(self.utility, replay.recent)
                self._curve.append((self.steps, recent, self._belief(self._network)[0]))
        actor.send_scouts(schedule.scouted_by(self._rounds + 1))

    def _review(self) -> None:
        replay, old = self._replay, self._network
        self._actor.retune()
        guided, scouted = replay.returns_to_come(self._actor.rollouts)
        self._support, self._distinct_returns = fitted_support(
            self._support, replay, guided, scouted, self._temper.capped, self._random
        )
        atoms, bounds = self._support.atoms, bounds_around(np.array([replay.best.utility, replay.worst.utility]))
        idle = idle_columns(self.world, replay, old, atoms) if self._temper.drops_idle_inputs else []
        encoder = fitted_encoder(self.world, replay, old, idle)
        if self._trainer is None:
            self._network = self._new_network(
                encoder, Scorer(self.utility, atoms, bounds), guided if len(guided) else scouted
            )
        elif encoder is old.encoder and atoms is old.atoms and bounds == old.scorer.bounds:
            return
        else:
            self._network = old.carried_to(encoder, atoms, Scorer(self.utility, atoms, bounds))
        self._trainer = self._training.Trainer(self._network, self.options.device)
        self._feed.forget()

    def _new_network(self, encoder: Encoder, scorer: Scorer, returns: Floats) -> Network:
        """It believes that every action leads to `returns`."""
        atoms = self._support.atoms
        counts = np.bincount(nearest_atoms(returns, atoms)[0], minlength=len(atoms)) + _UNSEEN_COUNT
        weights = new_weights(
            encoder, self.world.actions, counts, self.options.width, self._temper.gate_noise, self._random
        )
        return Network(encoder, weights, atoms, scorer, self.world.discount)

    def _train(self, trainer: "Trainer", done: float) -> None:
        temper = self._temper.for_returns(self._distinct_returns)
        learning_rate = self.options.learning_rate * (1 - done + 1 / self._schedule.rounds) ** temper.cooling
        paths = Paths(self._network, self._support, trainer.greedy, self._replay.outcomes, temper.capped, self._random)
        while self._updates < self._schedule.updates_by(self._rounds):
            if (batch := self._feed.next(paths, done)) is not None:
                trainer.update(batch, learning_rate, temper)
            self._updates += 1
            if clock() >= self._deadline:
                self._stop_for_time()
                break
        self._network = trainer.network()

    def _belief(self, network: Network) -> tuple[float, Distribution]:
        """The greedy policy's expected utility and returns as the network has them, over the recent starts."""
        situations, masks = self._replay.starts(self._actor.rollouts)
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
