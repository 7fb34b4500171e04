"""Someone else's Gymnasium environment as an arena. There is no model, so policies are scored by playing them."""

from collections.abc import Generator
from contextlib import suppress
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from momdp_dsl.base import progress
from momdp_dsl.base.options import Options
from momdp_dsl.compiler.simulator import RUNNING
from momdp_dsl.envs.outside import world_of_env
from momdp_dsl.envs.translated import TranslatedPolicy
from momdp_dsl.envs.world import PAUSE, RESET, RESUMED, Agent, Senses, World
from momdp_dsl.evaluation.distributions import Unending, merged
from momdp_dsl.evaluation.sampled import NEGLIGIBLE_DISCOUNT
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.language.loading import loads
from momdp_dsl.model.compiled import CompiledSpec, Timing, common_fields
from momdp_dsl.policies.accruing import accrue
from momdp_dsl.policies.controller import ControllerPolicy, Controllers
from momdp_dsl.policies.policy import Policies, Policy
from momdp_dsl.results.distribution import Distribution
from momdp_dsl.solving.scoring import Arena

# A mean takes between these numbers of episodes. Within that, a front's policies take about FRONT_STEPS together, and
# a network, whose steps cost more, NETWORK_STEPS.
FEWEST_EPISODES, MOST_EPISODES, FRONT_STEPS, NETWORK_STEPS = 30, 10_000, 300_000, 30_000
ALIKE_EPISODES = 200  # when so many have all given one return, more would hardly tell more
MAX_LENGTH = 100_000  # at discount 1, an episode this long counts as unending
SCORING_SEED = 2**31 - 1  # far from a learner's usual seeds, yet small enough for any environment

Moves = Generator[int, int, None]  # gives a world's moves, and is sent its events


class OutsideArena(Arena):
    """A return runs to the end of the environment's episode, whether it is terminated or truncated."""

    def __init__(self, env: gymnasium.Env, discount: Any) -> None:
        names = ", ".join(f"r{index}" for index in range(world_of_env(env, 1, 0, real=True).objectives))
        # A spec without dynamics names the objectives, so that discounts and utilities are read as they always are.
        self._declarations = CompiledSpec(loads(f"maximize {names}; action step {{}}", {"discount": discount}))
        self.env, self.program = env, self._declarations.program

    def world(self, seed: int, *, real: bool) -> World:
        return world_of_env(self.env, self.program.discount, seed, real=real)

    def controller_returns(self, controllers: Controllers) -> tuple[Floats, Floats]:
        count = len(controllers.roots)
        means, errors = np.full((2, count, len(self.program.objectives)), np.nan)
        for index in range(count):
            progress.report("scoring by simulation", index / count)
            with suppress(Unending):
                sample = self._sample(ControllerPolicy(controllers, index), FRONT_STEPS // count, real=False)
                means[index], errors[index] = sample.mean_of(sample.returns)
        return means, errors

    def returns_of(self, policy: Policy) -> Distribution:
        return self._sample(policy, NETWORK_STEPS, real=True)

    def fields(self, algo: str, options: Options, seconds: float, stopped: str | None) -> dict[str, Any]:
        return common_fields(algo, self._declarations, None, options, Timing(seconds), stopped) | {"spec": None}

    def for_users(self, policies: Policies) -> Policies:
        observations, actions = self.env.observation_space, self.env.action_space
        assert isinstance(actions, spaces.Discrete)
        if actions.start == 0 and not isinstance(observations, spaces.Dict | spaces.Tuple):
            return policies
        return policies.wrapped(
            partial(TranslatedPolicy, observation_space=observations, first_action=int(actions.start))
        )

    def _sample(self, policy: Policy, steps: int, *, real: bool) -> Distribution:
        """Every policy meets the same seed, so that luck does less to decide which dominates."""
        world = self.world(SCORING_SEED, real=real)
        returns: list[Floats] = []
        world.run(Agent(_relay, _relay), _episodes(world, policy, steps, returns))
        distinct, counts = merged(np.array(returns), np.ones(len(returns)))
        return Distribution(distinct, counts / len(returns), len(returns))


def _relay(_: Senses, event: int, moves: Moves) -> int:
    return next(moves) if event == RESUMED else moves.send(event)


def _episodes(world: World, policy: Policy, steps: int, returns: list[Floats]) -> Moves:
    """Play until there are enough episodes, and append their returns."""
    senses = world.senses
    while not _enough(returns, steps):
        event = yield RESET
        policy.reset()
        total, length = np.zeros(world.objectives), 0
        while event == RUNNING and (weight := world.discount**length) > NEGLIGIBLE_DISCOUNT:
            if world.discount == 1 and length == MAX_LENGTH:
                raise Unending
            event = yield policy.act(senses.observation, senses.reward if length else None, senses.mask)
            total, length = accrue(total, weight * senses.reward), length + 1
        returns.append(total)
        steps -= length
    yield PAUSE


def _enough(returns: list[Floats], steps_left: int) -> bool:
    if len(returns) == ALIKE_EPISODES and not np.ptp(returns, axis=0).any():
        return True
    return len(returns) >= (MOST_EPISODES if steps_left > 0 else FEWEST_EPISODES)
