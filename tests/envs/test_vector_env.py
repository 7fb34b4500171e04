"""The native vector environment."""

import pickle
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import TimeLimit, TransformReward

import momdp_dsl as md

COPIES = 5
TERMINAL_START = """
maximize a
var x: 0..2 = 0
start { x ~ uniform(0, 2) }
terminal when x == 2
action up when x == 1 { x += 1; a += 1 }
action stay { a += x }
"""


def scalar_copy(spec, weights):
    """Gymnasium's own vector environment takes only scalar rewards."""
    return TransformReward(TimeLimit(md.make_env(spec, render_mode="ansi"), 6), lambda reward: reward @ weights)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "spec",
    [
        "deep_sea_treasure",
        "resource_gathering",
        "home_battery",
        "space_traders",
        "four_room",
        pytest.param(md.loads(TERMINAL_START), id="terminal start"),
    ],
)
def test_it_does_what_gymnasiums_loop_over_single_environments_does(spec, mode):
    ours = md.make_vector_env(spec, COPIES, autoreset_mode=mode, max_episode_steps=6, render_mode="ansi")
    weights = np.sqrt(np.arange(ours.reward_dim) + 2)
    theirs = SyncVectorEnv([partial(scalar_copy, spec, weights)] * COPIES, autoreset_mode=mode)
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    assert data_equivalence(ours.reset(seed=7), theirs.reset(seed=7))
    endings = 0
    for actions in np.random.default_rng(0).integers(ours.single_action_space.n, size=(60, COPIES)):
        (seen, rewards, *rest, info), expected = ours.step(actions), theirs.step(actions)
        assert data_equivalence((seen, rewards @ weights, *rest), expected[:4])
        if "action_replaced" not in expected[4]:  # every copy was just reset
            assert not info.pop("_action_replaced").any() | info.pop("action_replaced").any()
        assert data_equivalence(info, expected[4])
        assert ours.render() == theirs.render()
        over = rest[0] | rest[1]
        endings += over.sum()
        if mode == AutoresetMode.DISABLED and over.any():
            (seen, fresh), expected = (env.reset(options={"reset_mask": over}) for env in (ours, theirs))
            masks = np.where(over[:, None], expected[1]["action_mask"], info["action_mask"])
            assert data_equivalence((seen, fresh["action_mask"]), (expected[0], masks))
    assert endings > 5 * COPIES


def test_a_list_gives_each_copy_its_seed():
    env = md.make_vector_env("workshop", 3)
    env.reset(seed=[4, 9, 4])
    wear = np.array([env.step([0, 0, 0])[0] for _ in range(30)])
    assert wear[:, 0].tolist() == wear[:, 2].tolist() != wear[:, 1].tolist()


def test_a_pickled_one_goes_on_alike():
    env = md.make_vector_env("inventory", COPIES)
    env.reset(seed=0)
    twin = pickle.loads(pickle.dumps(env))
    for _ in range(10):
        assert data_equivalence(env.step([1] * COPIES), twin.step([1] * COPIES))
    assert twin.reward_space == md.make_env("inventory").reward_space
    assert len(twin.pareto_front(1.0)) == 343


@pytest.mark.parametrize("actions", [[0], 0, [0, 4], [0, -1], [0.0, 1.0], [[0, 1]], ["up", "up"], None, [0, [1]]])
def test_actions_outside_the_space_are_refused(actions):
    env = md.make_vector_env("deep_sea_treasure", 2)
    env.reset()
    with pytest.raises(md.MomdpError, match="2 actions, each a whole number from 0 to 3"):
        env.step(actions)


@pytest.mark.parametrize(
    ("settings", "reset", "message"),
    [
        ({"num_envs": 0}, {}, "num_envs must be"),
        ({"num_envs": 2.5}, {}, "num_envs must be"),
        ({"max_episode_steps": 0}, {}, "max_episode_steps must be"),
        ({"autoreset_mode": "never"}, {}, "NextStep, SameStep, Disabled"),
        ({"render_mode": "human"}, {}, "ansi"),
        ({}, {"seed": [1, 2, 3]}, "a list of 2"),
        ({}, {"options": {"reset_mask": [1, 0]}}, "2 booleans"),
    ],
)
def test_bad_settings_are_named(settings, reset, message):
    with pytest.raises(md.MomdpError, match=message):
        md.make_vector_env("deep_sea_treasure", **{"num_envs": 2} | settings).reset(**reset)


def test_it_needs_a_reset_at_first_and_after_a_fault():
    env = md.make_vector_env(md.loads("maximize a; var x: 0..1 = 0; action stay {}; action up { x += 1; a += 1 }"), 2)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.reset(options={"reset_mask": np.array([True, False])})
    env.reset()
    env.step([0, 1])
    with pytest.raises(md.SpecError, match="x=1"):
        env.step([0, 1])
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step([0, 0])


def test_without_autoreset_an_ended_copy_must_be_reset():
    env = md.make_vector_env("deep_sea_treasure", 2, autoreset_mode="Disabled")
    env.reset()
    env.step([0, 1])
    with pytest.raises(gymnasium.error.ResetNeeded, match="copy 1"):
        env.step([0, 0])
