"""`md.solve` on Gymnasium environments: the learners' results, and the refusals."""

import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import TimeLimit, TransformObservation

import momdp_dsl as md
from momdp_dsl.envs import registry
from momdp_dsl.evaluation import sampling
from tests.envs.test_outside import Treadmill


class Fork(gymnasium.Env):
    """Walk `length` steps, then take a sure (1, 0) or an even chance of (0, 4)."""

    closed = 0

    def __init__(self, length=1):
        self.places = list(range(length))
        self.observation_space, self.action_space = spaces.Discrete(length + 1), spaces.Discrete(2)
        self.reward_space = spaces.Box(0, 4, (2,))
        print("Welcome to the fork!")

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return 0, {}

    def step(self, action):
        if self.place in self.places:
            self.place += 1
            return self.place, np.zeros(2), False, False, {}
        return self.place, np.array([0, 4 * self.np_random.integers(2)] if action else [1, 0]), True, False, {}

    def close(self):
        Fork.closed += 1


@pytest.fixture(autouse=True)
def _registered_fork_and_short_scoring(monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Fork-v0", EnvSpec("Fork-v0", Fork))
    monkeypatch.setattr(Fork, "closed", 0)
    monkeypatch.setattr(registry, "find_spec", lambda name: None)  # as without the `bench` extra
    for name in ("OUTSIDE", "OUTSIDE_NETWORK"):
        monkeypatch.setattr(sampling, name, getattr(sampling, name)._replace(most=1_600))


def test_a_front_is_scored_by_seeded_simulation():
    result = md.solve(Fork(), "pq", steps=400)
    assert (result.objectives, result.evaluation, result.spec, result.states) == (
        ["r0", "r1"],
        "monte carlo",
        None,
        None,
    )
    np.testing.assert_allclose(result.standard_error, [[0, 2 / 40], [0, 0]], atol=0.002)
    np.testing.assert_allclose(result.front, [[0, 2], [1, 0]], atol=0.2)
    assert result.front[1].tolist() == [1, 0]
    assert result.front.tolist() == md.solve(env=Fork(), algo="pq", steps=400, seed=1).front.tolist()
    assert "Monte Carlo" in str(result)
    assert Fork.closed == 0


def test_an_id_takes_the_discount_and_its_own_keywords(capsys):
    result = md.solve(None, "pq", env="Fork-v0", constants={"discount": 0.5, "length": 3.0}, steps=400)
    assert result.front[1].tolist() == result.estimates[1].tolist() == [1 / 8, 0]
    assert (Fork.closed, capsys.readouterr().out) == (1, "")


@pytest.mark.parametrize(("utility", "best"), [("r0 + r1", 2), ("r0 + min(r1, 1)", 1)])
def test_cdqn_takes_real_observations(utility, best):
    pytest.importorskip("torch")
    env = TransformObservation(Fork(), lambda place: np.array([place / 3], np.float32), spaces.Box(0, 1, (1,)))
    result = md.solve(env, "cdqn", utility=utility, steps=600)
    assert result.utility == pytest.approx(best, abs=4 * result.standard_error)
    assert (result.evaluation, result.spec) == ("monte carlo", None)
    assert result.policy.act(env.reset()[0]) in env.action_space  # it is ready for a first step


def test_learning_looks_past_truncation_and_worth_stops_there():
    result = md.solve(Treadmill(), "pq", constants={"discount": 0.5}, steps=20)
    np.testing.assert_allclose([result.estimates, result.front], [[[2, 4]], [[1, 2]]])


def test_a_policy_speaks_the_environments_terms():
    env = Treadmill()
    policy = pickle.loads(pickle.dumps(md.solve(env, "pq", constants={"discount": 0.5}, steps=20).policies[0]))
    policy.reset()
    assert policy.act(env.reset()[0]) == 6


def test_an_endless_episode_is_scored_until_the_discount_has_worn_off():
    env = md.make_env(md.loads("maximize a; action go { a += 1 }"))
    assert md.solve(env, "pq", constants={"discount": 0.5}, steps=50).front.item() == pytest.approx(2, abs=1e-5)
    assert md.solve(TimeLimit(env, 2), "pq", constants={"discount": 0.5}, steps=50).front.item() == 1.5


def test_a_policy_that_never_ends_has_no_worth(monkeypatch):
    class Closing(Fork):
        """It lets the learner out, but nobody who comes after a second seed."""

        seeds = 0

        def reset(self, *, seed=None, options=None):
            self.seeds += seed is not None
            return super().reset(seed=seed)

        def step(self, action):
            seen, reward, ended, truncated, info = super().step(action)
            return seen, reward, ended and self.seeds == 1, truncated, info

    monkeypatch.setattr(sampling, "OUTSIDE", sampling.OUTSIDE._replace(longest=50))
    result = md.solve(Closing(), "pq", steps=100)
    assert (len(result.front), result.unending) == (0, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "give a spec, or `env`"),
        ({"spec": "terrain", "env": "Fork-v0"}, "not both"),
        ({"env": "Fork-v0", "algo": "exact"}, "exact needs a model.*\n.*pq, cdqn"),
        ({"env": "Fork-v0", "algo": "cdqn"}, r'utility="min\(r0, r1\)"'),
        ({"env": "Fork-v0", "algo": "cdqn", "utility": "r0 + r2"}, "`r2`"),
        ({"env": "Fork-v0", "constants": {"discount": 2}}, "the discount is 2"),
        ({"env": "Fork-v0", "constants": {"horizon": 2}}, "cannot make the environment `Fork-v0`.*horizon"),
        ({"spec": Treadmill(), "constants": {"horizon": 2}}, "cannot set `horizon`"),
        ({"env": "Spoon-v0"}, "no environment is registered as `Spoon-v0`\n.*pip install mo-gymnasium"),
        ({"env": "no_such_module:Fork-v0"}, "No module named 'no_such_module'"),
        ({"env": "FrozenLake-v1"}, "vector rewards"),
        ({"spec": md.make_vector_env("terrain", 2)}, "expected one Gymnasium environment"),
    ],
)
def test_a_refusal_names_its_cause(arguments, message):
    with pytest.raises(md.MomdpError, match=message):
        md.solve(**{"algo": "pq"} | arguments)
