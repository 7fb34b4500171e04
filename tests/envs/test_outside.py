"""Learning on Gymnasium environments."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import momdp_dsl as md
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.envs.outside import world_of_env
from momdp_dsl.learners.pq import PqLearner, PqOptions


class Treadmill(gymnasium.Env):
    """One state that pays (1, 2) for ever, though every episode is cut after a step."""

    def __init__(self, **changes):
        self.observation_space = spaces.Dict(belt=spaces.Discrete(1), pair=spaces.Tuple([spaces.MultiBinary(2)]))
        self.action_space = spaces.Discrete(2, start=5)
        self.reward_space = spaces.Box(0, 2, (2,))
        self.reward, self.mask = np.array([1.0, 2.0]), [0, 1]
        vars(self).update(changes)

    def reset(self, *, seed=None, options=None):
        return {"belt": 0, "pair": (np.array([1, 0]),)}, {"action_mask": self.mask}

    def step(self, action):
        assert action == 6
        observation, info = self.reset()
        return observation, self.reward, False, True, info


def test_truncation_is_bootstrapped_through():
    learned = PqLearner(world_of_env(Treadmill(), 0.5, 0), PqOptions(steps=20)).finish()
    np.testing.assert_allclose(learned.estimates, [[2, 4]])
    assert learned.episodes == 20
    assert learned.controllers.observations.tolist() == [[0, 1, 0]]


@pytest.mark.parametrize("name", ["deep_sea_treasure", "make_amends"])
def test_our_own_environment_teaches_the_same_front(name):
    env = md.make_env(name)
    learned = PqLearner(world_of_env(env, 1.0, 0), PqOptions(steps=4_000)).finish()
    found = sorted((learned.estimates * env.program.signs).tolist())
    np.testing.assert_allclose(found, md.solve(name).front, atol=0.05)


def test_the_seed_reaches_the_environment():
    def estimates(seed):
        return (
            PqLearner(world_of_env(md.make_env("space_traders"), 1.0, seed), PqOptions(steps=500))
            .finish()
            .estimates.tolist()
        )

    assert estimates(1) == estimates(1) != estimates(2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"observation_space": spaces.Box(0, 1, (2,))}, "integer observations"),
        ({"observation_space": spaces.Text(3)}, "integer observations"),
        ({"action_space": spaces.Box(0, 1, (1,))}, "must be Discrete"),
        ({"reward_space": spaces.Box(0, 1, ())}, "vector rewards"),
        ({"reward": 1.0}, "2 finite numbers"),
        ({"reward": [1.0, np.nan]}, "2 finite numbers"),
        ({"mask": [0, 0]}, "action_mask"),
        ({"mask": [1]}, "action_mask"),
    ],
)
def test_an_unsuitable_environment_is_named_for_its_fault(changes, message):
    with pytest.raises(MomdpError, match=message):
        PqLearner(world_of_env(Treadmill(**changes), 0.5, 0), PqOptions(steps=20)).finish()


def test_scalar_rewards_and_bad_discounts_are_refused():
    with pytest.raises(MomdpError, match="vector rewards"):
        world_of_env(gymnasium.make("FrozenLake-v1"), 0.9, 0)
    with pytest.raises(MomdpError, match="discount"):
        world_of_env(Treadmill(), 0.0, 0)
