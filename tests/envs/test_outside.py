"""Learning on Gymnasium environments."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import momdp_dsl as md
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.envs.outside import world_of_env
from momdp_dsl.envs.world import RESET
from momdp_dsl.learners.cdqn.outcomes import Outcomes
from momdp_dsl.learners.pq import PqLearner, PqOptions
from momdp_dsl.learners.rollouts import add_situation, new_rollouts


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
        ({"mask": [0, 0]}, r'action_mask"\] leaves no action'),
        ({"mask": [1]}, r'action_mask"\] must have 2 entries'),
        ({"action_masks": lambda: [True, False]}, r"action_masks\(\) leaves no action"),
        ({"action_masks": lambda: [True]}, r"action_masks\(\) must have 2 entries"),
        ({"action_masks": lambda: 1 / 0}, "action_masks raised ZeroDivisionError"),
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


class Ring(gymnasium.Env):
    """Three places in a ring. Place k offers only action k, which pays (1, 2) and moves on; any other is a fault.

    The first two episodes are truncated after a step, so place 1 is first seen, twice, with an all-zero mask.
    """

    observation_space, action_space, reward_space = spaces.Discrete(3), spaces.Discrete(3), spaces.Box(0, 2, (2,))
    episodes = 0

    def offered(self):
        return (np.arange(3) == self.place) & (self.steps_left > 0)

    def reset(self, *, seed=None, options=None):
        self.episodes += 1
        self.place, self.steps_left = 0, max(1, min(self.episodes - 1, 8))
        return 0, self.info()

    def step(self, action):
        assert action == self.place
        self.place, self.steps_left = (self.place + 1) % 3, self.steps_left - 1
        return self.place, np.array([1.0, 2.0]), False, self.steps_left == 0, self.info()

    def info(self):
        return {"action_mask": self.offered()}


class RingWithMethod(Ring):
    action_masks = Ring.offered

    def info(self):
        return {}


class RingWithProperty(RingWithMethod):
    action_masks = property(Ring.offered)


class Masker(gymnasium.Wrapper):
    """Like sb3-contrib's ActionMasker."""

    def __init__(self, env, mask):
        super().__init__(env)
        self.mask = mask

    def action_masks(self):
        return self.mask


@pytest.mark.parametrize(
    "make", [Ring, RingWithMethod, RingWithProperty, lambda: gymnasium.wrappers.TimeLimit(RingWithMethod(), 99)]
)
@pytest.mark.parametrize("exploration", ["directed", "greedy"])
def test_masks_are_obeyed_and_one_that_truncation_hides_is_no_ending(make, exploration):
    learned = PqLearner(world_of_env(make(), 0.5, 0), PqOptions(steps=300, exploration=exploration)).finish()
    np.testing.assert_allclose(learned.estimates, [[2, 4]])


@pytest.mark.parametrize(
    "options",
    [
        {"algo": "pq", "update": "stamps"},
        {"algo": "linear-q"},
        {"algo": "eupg", "utility": "r0"},
        {"algo": "mocac", "utility": "r0"},
        {"algo": "cdqn", "utility": "r0", "updates": 5},
    ],
    ids=lambda options: options["algo"],
)
def test_every_kind_of_learner_takes_only_offered_actions(options):
    result = md.solve(RingWithMethod(), constants={"discount": 0.001}, steps=100, **options)
    assert (result.utility if "utility" in options else result.front[0, 0]) == pytest.approx(1.001, abs=1e-5)


def test_cdqn_does_not_train_on_a_step_that_hid_the_next_mask():
    world = world_of_env(Ring(), 0.5, 0, real=True)
    outcomes = Outcomes(world, np.random.default_rng(0))
    for episode in range(3):
        rollouts = new_rollouts(world, 0, 1, 1)
        add_situation(world.senses, world._perform(RESET), rollouts)
        rollouts.actions[0] = 0
        add_situation(world.senses, world._perform(0), rollouts)
        outcomes.count(rollouts, slice(2))
        assert world.senses.mask.any() == len(outcomes) == (episode == 2)
    drawn = outcomes.draw(np.array([0]), np.array([1]), np.zeros(1))
    assert outcomes.masks[drawn.places].tolist() == [[False, True, False]]


def test_a_wrappers_mask_narrows_the_one_in_info():
    spec = md.loads("""maximize a, b
        action shut when false { a += 9; end }
        action barred { a += 5; b += 5; end }
        action left { a += 1; end }
        action right { b += 1; end }""")
    world = world_of_env(Masker(md.make_env(spec), [1, 0, 1, 1]), 1, 0)
    assert sorted(PqLearner(world, PqOptions(steps=20)).finish().estimates.tolist()) == [[0, 1], [1, 0]]
    world._perform(RESET)
    assert world.senses.mask.tolist() == [False, False, True, True]


def test_a_wrapper_may_translate_our_mask_in_info_alone():
    class Reversed(gymnasium.Wrapper):
        def reset(self, **keywords):
            observation, info = self.env.reset(**keywords)
            return observation, {"action_mask": info["action_mask"][::-1]}

    env = md.make_env(md.loads("maximize a; action shut when false { end }; action go { a += 1; end }"))
    world = world_of_env(Reversed(env), 1, 0)
    world._perform(RESET)
    assert world.senses.mask.tolist() == [True, False]
