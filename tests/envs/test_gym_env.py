"""A spec as a Gymnasium environment."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env

import momdp_dsl as md
from momdp_dsl.base.errors import MomdpError


def trace(env, steps=40):
    seen = []
    for step in range(steps):
        observation, reward, ended, _, info = env.step(step % env.action_space.n)
        seen.append((observation.tolist(), reward.tolist(), info["action_mask"].tolist()))
        if ended:
            env.reset()
    return seen


@pytest.mark.filterwarnings("ignore:.*reward returned by")  # the checker expects a scalar
@pytest.mark.parametrize("name", ["deep_sea_treasure", "inventory", "space_traders", "workshop", "corners/last_step"])
def test_gymnasium_accepts_it(name):
    check_env(md.make_env(name))


def test_a_step_in_the_conventions():
    env = md.make_env("deep_sea_treasure")
    first, _ = env.reset(seed=0)
    observation, reward, ended, truncated, info = env.step(np.int32(1))
    assert (first.tolist(), observation.tolist(), reward.tolist()) == ([0, 0], [1, 0], [1, -1])
    assert (reward.dtype, ended, truncated, info["action_replaced"]) == (np.float64, True, False, False)
    assert (env.spec.id, env.reward_dim) == ("momdp/deep_sea_treasure-v0", 2)
    assert env.step(0)[1].tolist() == [0, 0]
    assert reward.tolist() == [1, -1]


def test_a_horizon_terminates_and_is_observed():
    env = md.make_env("inventory")
    env.reset(seed=0)
    steps = [env.step(0) for _ in range(3)]
    assert [(seen[-1], ended, truncated) for seen, _, ended, truncated, _ in steps] == [
        (1, False, False),
        (2, False, False),
        (3, True, False),
    ]
    assert steps[-1][0] in env.observation_space


def test_an_action_that_is_not_offered_runs_the_first_that_is():
    env = md.make_env(md.loads("maximize a; action no when false { a += 1 }; action yes { a += 2 }; action too {}"))
    _, info = env.reset()
    assert info["action_mask"].tolist() == [0, 1, 1]
    assert env.action_space.sample(info["action_mask"]) != 0
    _, reward, _, _, info = env.step(0)
    assert (reward.tolist(), info["action_replaced"]) == ([2], True)


@pytest.mark.parametrize("action", [4, -1, 1.5, "up", None, [0, 1], 10**30])
def test_an_action_outside_the_space_is_refused(action):
    env = md.make_env("deep_sea_treasure")
    env.reset()
    with pytest.raises(ValueError, match=r"from 0 to 3 \(up, down, left, right\)"):
        env.step(action)


def test_it_needs_a_reset_at_first_and_after_a_fault():
    env = md.make_env(md.loads("maximize a; var x: 0..1 = 0; action up { x += 1; a += 1 }"))
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    env.reset()
    env.step(np.array([0]))
    with pytest.raises(MomdpError, match="x=1"):
        env.step(0)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_alike_and_apart(clone):
    env = md.make_env("inventory")
    env.reset(seed=3)
    env.step(2)
    twin = clone(env)
    assert trace(env) == trace(twin)
    assert len(twin.pareto_front(1.0)) == 343


def test_a_seed_fixes_the_episodes():
    def run(seed):
        env = md.make_env("inventory")
        env.reset(seed=seed)
        return trace(env)

    assert run(1) == run(1) != run(2)


def test_reward_bounds():
    space = md.make_env("deep_sea_treasure").reward_space
    assert (space.low.tolist(), space.high.tolist()) == ([0, -1], [124, 0])
    huge = md.make_env("terrain", constants={"size": 10_000})
    huge.reset(seed=0)
    assert huge.step(1)[1] in huge.reward_space


def test_the_front_is_in_the_signs_of_the_rewards():
    front = md.make_env("deep_sea_treasure").pareto_front(1.0)
    assert (len(front), front[-1].tolist()) == (10, [124, -19])


def test_it_renders_as_text(capsys):
    env = md.make_env("deep_sea_treasure", render_mode="ansi")
    env.reset()
    env.step(1)
    assert env.render() == "row=1, col=0 (ended)"
    md.make_env("space_traders", render_mode="human").reset()
    assert capsys.readouterr().out == "home\n"
    with pytest.raises(MomdpError, match="ansi"):
        md.make_env("space_traders", render_mode="rgb_array")


def test_a_generator_that_the_user_sets_fixes_the_episodes():
    def run(seed):
        env = md.make_env("inventory")
        env.reset()
        env.np_random = np.random.default_rng(seed)
        env.reset()
        return trace(env)

    assert run(1) == run(1) != run(2)


def test_gymnasium_makes_it_from_a_path():
    env = gymnasium.make("momdp_dsl:momdp/Spec-v0", path="terrain", constants={"size": 3}, max_episode_steps=1)
    env.reset(seed=0)
    assert env.observation_space.nvec.tolist() == [3, 3]
    assert env.step(1)[2:4] == (False, True)
    with pytest.raises(MomdpError, match="needs `path`"):
        gymnasium.make("momdp/Spec-v0")


def test_action_masks_gives_the_mask_in_info_as_booleans():
    spec = md.loads("maximize a; var x: 0..1 = 0; action flip { x = 1 - x }; action stay when x == 0 { a += 1 }")
    env, envs = md.make_env(spec), md.make_vector_env(spec, 2)
    for unready in (env, envs):
        with pytest.raises(gymnasium.error.ResetNeeded):
            unready.action_masks()
        unready.reset(seed=0)
    masks = []
    for _ in range(2):
        info, infos = env.step(0)[-1], envs.step([0, 1])[-1]
        masks.append(env.action_masks())
        assert masks[-1].dtype == envs.action_masks().dtype == bool
        assert masks[-1].tolist() == info["action_mask"].tolist()
        assert envs.action_masks().tolist() == infos["action_mask"].tolist()
    assert np.array(masks).tolist() == [[True, False], [True, True]]


def test_stable_baselines_can_make_it_by_its_id():
    """`make_vec_env` asks for pictures and retries after a TypeError. Its Monitor then takes `float(reward)`."""
    name, keywords = "momdp_dsl:momdp/Spec-v0", {"path": "deep_sea_treasure", "weights": [2, 0.5]}
    with pytest.raises(TypeError):
        gymnasium.make(name, render_mode="rgb_array", **keywords)
    env = gymnasium.make(name, **keywords)
    for made in (env, gymnasium.make(EnvSpec.from_json(env.spec.to_json()))):
        made.reset(seed=0)
        assert made.get_wrapper_attr("action_masks")().all()
        assert float(made.step(1)[1]) == 1.5


@pytest.mark.parametrize("weights", [[1], [1, np.nan], "ab", ["a", "b"]])
def test_unsuitable_weights_are_refused(weights):
    with pytest.raises(MomdpError, match="2 in all"):
        gymnasium.make("momdp/Spec-v0", path="deep_sea_treasure", weights=weights)


def test_its_gymnasium_spec_remakes_it_from_json_without_the_file(tmp_path):
    path = tmp_path / "pay.momdp"
    path.write_text("maximize a, b; const pay = [1, 2]; horizon 1; action go { a += pay[0]; b += pay[1] }")
    stored = md.make_env(path, constants={"pay": np.array([3, 4]), "horizon": None, "discount": 0.5}).spec.to_json()
    path.unlink()
    env, envs = gymnasium.make(EnvSpec.from_json(stored)), gymnasium.make_vec(EnvSpec.from_json(stored), 2)
    env.reset(), envs.reset()
    _, reward, ended, _, _ = env.step(0)
    assert (reward.tolist(), ended, env.unwrapped.program.discount) == ([3, 4], False, 0.5)
    assert envs.step([0, 0])[1].tolist() == [[3, 4]] * 2


def test_a_verified_agent_can_make_a_second_environment_outside_its_budget():
    def agent(env):
        other = gymnasium.make(EnvSpec.from_json(env.spec.to_json()))
        other.reset()
        assert not any(other.step(0)[3] for _ in range(5))
        assert [env.step(0)[3] for _ in range(2)] == [False, True]
        return gymnasium.make(env.spec).unwrapped.pareto_front()

    assert md.verify("deep_sea_treasure", agent=agent, steps=2).passed
