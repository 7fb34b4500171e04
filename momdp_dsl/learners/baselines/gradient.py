"""What EUPG and MOCAC share: an actor that climbs the sum of advantage * log probability over a batch of episodes.

They differ in where the advantages come from.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field

from momdp_dsl.base.options import UtilityOptions
from momdp_dsl.compiler.utility import Utility
from momdp_dsl.envs.world import World
from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.kernels.rows import number_rows
from momdp_dsl.learners.baselines.acting import AGENT, new_actor
from momdp_dsl.learners.baselines.perceptron import Adam, Layers, backward, forward, log_softmax, new_layers
from momdp_dsl.learners.features import (
    MOST_KNOTS,
    Encoder,
    Singles,
    carried_inputs,
    fit_encoder,
    restored_encoder,
    situations_of,
    telling_situations,
)
from momdp_dsl.learners.learner import BATCH, LARGEST, Learner, LearnerOptions, usual_episode_steps
from momdp_dsl.learners.memo import bits
from momdp_dsl.learners.rollouts import NO_ACTION, longer, new_rollouts
from momdp_dsl.learners.scores import RECENT_EPISODES, where_defined
from momdp_dsl.policies.accruing import AccruingPolicy
from momdp_dsl.policies.policy import Policies
from momdp_dsl.policies.stored import Parts, StorablePolicy, Stored, require
from momdp_dsl.results.distribution import Distribution
from momdp_dsl.results.learned import LearnedPolicy

_CURVE_POINTS = 100
_MOST_UPDATES_PER_REVIEW = 256
_SPREAD_DECAY = 0.99  # per update, of the mean square by which advantages are divided
_NUMBERS_AT_ONCE = 1 << 20
_LARGEST_WEIGHT = 1e30  # an actor works in single precision


class GradientOptions(LearnerOptions, UtilityOptions):
    steps: int = Field(100_000, ge=1, le=LARGEST, description="Steps to take.")
    width: int = Field(32, ge=1, le=4096, description="Units in the network's hidden layer.")
    learning_rate: float = Field(1e-2, gt=0, le=1, description="Adam's first step size. It falls to 0 over the run.")
    batch_size: int = Field(64, ge=1, le=8192, description="Steps for each update, rounded up to whole episodes.")
    entropy: float = Field(
        0.3,
        ge=0,
        le=1000,
        description="The first bonus for a policy's entropy, in typical advantages. It falls to 0 over the run.",
    )


class ActorPolicy(AccruingPolicy, StorablePolicy):
    """Takes the offered action that the actor makes likeliest."""

    kind = "actor"

    def __init__(self, encoder: Encoder, layers: Layers, *, discount: float, objectives: int) -> None:
        entries, actions = encoder.columns - objectives - 1, layers.outputs.shape[1]
        super().__init__(discount=discount, entries=entries, actions=actions, objectives=objectives)
        self.encoder, self.layers = encoder, Layers(*(np.array(part, np.float32, order="C") for part in layers))

    def choose(self, observations: np.ndarray, steps: Ints, accrued: Floats, masks: Bools) -> Ints:
        situations, chosen = situations_of(observations, steps, accrued), np.empty(len(steps), np.int64)
        size = 1 + _NUMBERS_AT_ONCE // max(self.encoder.size, *self.layers.outputs.shape)
        for part in (slice(first, first + size) for first in range(0, len(steps), size)):
            logits = forward(self.layers, self.encoder(situations[part]))[1]
            chosen[part] = np.where(masks[part], logits, -np.inf).argmax(axis=1)
        return chosen

    @classmethod
    def stored(cls, policies: Sequence[Self]) -> Stored:
        (policy,) = policies
        return {"discount": policy.discount} | policy.encoder._asdict() | policy.layers._asdict()

    @classmethod
    def restored(cls, parts: Parts) -> Policies:
        encoder = restored_encoder(parts)
        layers = Layers(*(parts.reals(name, 2, _LARGEST_WEIGHT) for name in Layers._fields))
        require(layers.inputs.shape == (encoder.size, len(layers.outputs) - 1), "bad weights")
        discount = float(parts.content["discount"])
        return cls(encoder, layers, discount=discount, objectives=parts.objectives).alone_in(parts)


class Batch(NamedTuple):
    """Whole episodes, in the rows of `Rollouts`. The networks see each distinct situation once."""

    situations: Floats  # the distinct ones
    kinds: Ints  # per row: its place among `situations`
    acting: Ints  # the rows that have an action
    episode: Ints  # of each of those
    lasts: Ints  # per episode: its last row
    utilities: Floats  # per episode; NaN for one that was cut where the utility is undefined


class GradientLearner(Learner[LearnedPolicy]):
    method: str

    def __init__(self, world: World, utility: Utility, options: GradientOptions, critic_outputs: int = 0) -> None:
        super().__init__(options)
        self.world, self.utility, self.options = world, utility, options
        columns = len(world.senses.observation) + 1 + world.objectives
        self._row_numbers = max(world.actions, options.width, critic_outputs, min(MOST_KNOTS, 256 * columns), columns)
        if 2 * (options.batch_size + 1) * self._row_numbers > BATCH.value:
            raise BATCH.error(f"a batch of {options.batch_size:,} steps x {self._row_numbers:,} numbers")
        episode_steps = options.episode_steps or usual_episode_steps(world)
        self.rollouts = new_rollouts(world, options.seed, options.batch_size, episode_steps)
        self.random = np.random.default_rng(options.seed)
        self.updates = self._next_review = 0
        self._seen: list[Floats] = []
        self.recent = np.zeros(0)  # utilities of the latest episodes
        self._curve: list[tuple[int, float, float]] = []
        self._squares = 0.0
        blank = fit_encoder(np.zeros((1, columns)), world.objectives)
        self._act_by(blank, new_layers(blank, options.width, world.actions, self.random))

    @property
    def steps(self) -> int:
        return int(self.rollouts.walk[0].steps)

    @property
    def episodes(self) -> int:
        return int(self.rollouts.walk[0].episodes)

    @property
    def encoder(self) -> Encoder:
        return Encoder(self._actor.knots, self._actor.starts)

    @abstractmethod
    def _advantages(self, batch: Batch, features: Singles, learning_rate: float) -> Floats:
        """For each row that has an action: how much more utility followed than was to be expected."""

    def _belief(self) -> tuple[float, Distribution | None]:
        return math.nan, None

    def snapshot(self) -> LearnedPolicy:
        (estimate, distribution), world = self._belief(), self.world
        layers = Layers(self._actor.inputs, self._actor.outputs)
        curve = [point for point in self._curve if point[0] < self.steps]
        return LearnedPolicy(
            policy=ActorPolicy(self.encoder, layers, discount=world.discount, objectives=world.objectives),
            estimate=estimate,
            distribution=distribution,
            curve=np.array([*curve, (self.steps, self._recent_utility(), estimate)]),
            steps=self.steps,
            episodes=self.episodes,
            seed=self.options.seed,
            method=self.method,
            device="cpu",
            stopped=self.stopped,
        )

    def _run(self, last_step: int) -> None:
        walk = self.rollouts.walk[0]
        walk.last_step = last_step
        while walk.steps < last_step:
            if walk.rows == len(self.rollouts.actions):
                if 2 * walk.rows * self._row_numbers > BATCH.value:
                    self.stopped = f"an episode outgrew its batch; lower episode_steps, or raise {BATCH.variable}"
                    return
                self.rollouts = longer(self.rollouts)
            self.world.run(AGENT, self.rollouts, self._actor)
            if not walk.live and walk.steps >= walk.due:
                self._update(self._batch())
                walk.rows, walk.due = 0, walk.steps + self.options.batch_size

    def _batch(self) -> Batch:
        rollouts, rows = self.rollouts, self.rollouts.walk[0].rows
        distinct, kinds = number_rows(bits(rollouts.situations[:rows]))
        is_last = rollouts.actions[:rows] == NO_ACTION
        acting, lasts = np.flatnonzero(~is_last), np.flatnonzero(is_last)
        returns = rollouts.situations[lasts, -self.world.objectives :]
        utilities = where_defined(self.utility, returns)
        if (faulty := np.isnan(utilities) & rollouts.ended[lasts]).any():
            self.utility(returns[faulty])  # raises, and says why
        return Batch(distinct.view(np.float64), kinds, acting, lasts.searchsorted(acting), lasts, utilities)

    def _update(self, batch: Batch) -> None:
        self._seen.append(batch.situations.copy())
        self.recent = np.append(self.recent, batch.utilities[~np.isnan(batch.utilities)])[-RECENT_EPISODES:]
        if self.updates == self._next_review:
            self._next_review += min(1 + self.updates // 2, _MOST_UPDATES_PER_REVIEW)
            self._review(batch)
        self.updates += 1
        left = 1 - (self.rollouts.walk[0].due - self.options.batch_size) / self.last_step
        learning_rate, features = self.options.learning_rate * left, self.encoder(batch.situations)
        advantages = self._standardised(self._advantages(batch, features, learning_rate))

        layers, kinds = self._adam.layers, batch.kinds[batch.acting]
        hidden, logits = forward(layers, features)
        masks, actions = self.rollouts.masks[batch.acting], self.rollouts.actions[batch.acting]
        slopes = np.zeros(logits.shape)
        np.add.at(slopes, kinds, actor_slopes(logits[kinds], masks, actions, advantages, self.options.entropy * left))
        self._adam.climb(backward(layers, features, hidden, slopes / self.options.batch_size), learning_rate)
        if self.steps >= len(self._curve) * self.last_step / _CURVE_POINTS:
            self._curve.append((self.steps, self._recent_utility(), self._belief()[0]))

    def _standardised(self, advantages: Floats) -> Floats:
        """In units of their recent size, so that the scale of the utility does not matter."""
        self._squares += (np.mean(advantages**2) - self._squares) * max(1 / self.updates, 1 - _SPREAD_DECAY)
        return advantages / (math.sqrt(self._squares) or 1.0)

    def _review(self, batch: Batch) -> None:
        """Fit the inputs to the situations seen."""
        self._seen = [telling_situations(np.concatenate(self._seen))]
        encoder = fit_encoder(self._seen[0], self.world.objectives)
        if self.updates == 0 or not all(map(np.array_equal, encoder, self.encoder)):
            self._change_inputs(encoder)

    def _change_inputs(self, encoder: Encoder) -> None:
        self._act_by(encoder, self._carried(self._adam.layers, encoder))

    def _carried(self, layers: Layers, encoder: Encoder) -> Layers:
        if self.updates == 0:
            return new_layers(encoder, self.options.width, layers.outputs.shape[1], self.random)
        return layers._replace(inputs=carried_inputs(layers.inputs, self.encoder, encoder))

    def _act_by(self, encoder: Encoder, layers: Layers) -> None:
        # The actor is replaced whole, so that Ctrl-C finds it sound. Adam changes its weights in place.
        self._actor, self._adam = new_actor(encoder, layers), Adam(layers)

    def _recent_utility(self) -> float:
        return float(self.recent.mean()) if len(self.recent) else math.nan


def actor_slopes(logits: Singles, masks: Bools, actions: Ints, advantages: Floats, bonus: float) -> Floats:
    """Per row, the gradient of advantage * log probability + bonus * entropy with respect to the logits."""
    logs = log_softmax(np.where(masks, logits, -np.inf))
    probabilities = np.exp(logs) * masks
    entropies = -(probabilities * logs).sum(axis=1, keepdims=True)
    slopes = -probabilities * (advantages[:, None] + bonus * (logs + entropies))
    slopes[np.arange(len(actions)), actions] += advantages
    return slopes
