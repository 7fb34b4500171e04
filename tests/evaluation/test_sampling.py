"""Long episodes, sums that cancel, and what a Monte Carlo mean says of itself."""

import copy
import pickle
import random

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import momdp_dsl as md
from momdp_dsl.evaluation import sampling
from momdp_dsl.model import compiled

CORRIDOR = "minimize t; var x: 0..4000 = 0; action go { x += 1; t += 1 }; terminal when x == 4000"
CANCELS = """maximize net; var t: 0..3 = 0; terminal when t == 3; utility root = sqrt(net)
action go { net += [0.3, -0.1, -0.2][t]; t += 1 }"""
COIN = (
    "maximize a, b; var t: 0..3 = 0; terminal when t == 3; action go { t += 1; chance 0.5 { a += 1 } else { b += 9 } }"
)


def go(state):
    return "go"


def test_a_long_corridor_is_followed_to_its_end():
    assert md.solve(md.loads(CORRIDOR), "esr", utility="-t").simulate(episodes=100).mean.tolist() == [4000]


def test_a_policy_that_plans_no_length_is_followed_too_where_nothing_cycles(monkeypatch):
    monkeypatch.setattr(sampling, "BATCHED", sampling.BATCHED._replace(longest=10))
    assert md.solve(md.loads(CORRIDOR), "nsw-q", utility="-t", steps=10).simulate(episodes=3).mean.tolist() == [4000]


def test_episodes_of_a_million_steps_are_simulated_as_far_as_time_allows():
    result = md.solve(md.loads("minimize t; action go { t += 1; chance 1e-6 { end } }"))
    run = result.simulate(episodes=50)
    assert run.returns.max() > 1e6
    assert run.mean == pytest.approx([1e6], rel=0.5)
    with pytest.raises(md.LimitError, match=r"sure to end.*1e\+06 steps on average\nfix: simulate at most [12],\d+"):
        result.simulate()


@pytest.mark.parametrize(("algo", "episodes"), [("exact", 10), ("exact", sampling.EPISODES_FOR_A_MODEL), ("esr", 10)])
def test_rewards_that_cancel_sum_to_zero(algo, episodes):
    run = md.solve(md.loads(CANCELS), algo).simulate(episodes=episodes, trace=True)
    assert (run.returns.any(), run.utility, run.trace[-1]["accrued"].tolist()) == (False, 0, [0])


@pytest.mark.parametrize("twin", [copy.copy, copy.deepcopy, np.ndarray.copy, lambda w: pickle.loads(pickle.dumps(w))])
def test_a_copy_of_a_worth_says_all_that_it_does(twin, monkeypatch):
    exact = twin(md.evaluate("space_traders", lambda state: "direct"))
    assert (exact.evaluation, exact.dominated_by, len(exact.best.front)) == ("exact", [2], 5)
    monkeypatch.setattr(compiled, "MAX_STATES_FOR_SCORING", 1)
    worth = md.evaluate(md.loads(COIN), go)
    assert (twin(worth).evaluation, twin(worth).standard_error.tolist()) == ("monte carlo", list(worth.standard_error))


def test_a_part_of_a_sampled_worth_is_sampled(monkeypatch):
    monkeypatch.setattr(compiled, "MAX_STATES_FOR_SCORING", 1)
    worth = md.evaluate(md.loads(COIN), go)
    for key in (slice(1, None), slice(None, None, -1), [1], None):
        assert worth[key].standard_error.tolist() == worth.standard_error[key].tolist()
    assert worth.reshape(2, 1).evaluation == "monte carlo"


def test_a_model_is_built_once_for_equal_specs(monkeypatch):
    builds, build = [], compiled.build_model
    monkeypatch.setattr(compiled, "build_model", lambda *given, **limits: builds.append(1) or build(*given, **limits))
    policy = md.solve("inventory", "convex").policies[0]
    for _ in range(3):
        md.evaluate("inventory", policy, constants={"horizon": 3})
    assert len(builds) == 2


def test_a_subclass_that_fails_is_told_where():
    class Faulty(md.Policy):
        def reset(self):
            pass

        def act(self, observation, reward=None, mask=None):
            return 1 // 0

    with pytest.raises(md.MomdpError, match=r"a policy raised ZeroDivisionError(.|\n)*test_sampling.py"):
        md.evaluate("space_traders", Faulty())


class Mine(gymnasium.Env):
    """One step, which is ruinous now and then."""

    observation_space, action_space, reward_space = spaces.Discrete(1), spaces.Discrete(1), spaces.Box(-1000, 1, (1,))

    def __init__(self, risk, source):
        self.risk, self.source, self.hidden = risk, source, {"deep": [np.random.default_rng(1)]}
        Mine.steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        Mine.steps += 1
        own = self.hidden["deep"][0]
        draw = {"seeded": self.np_random, "own": own, "shared": random}[self.source].random() if self.source else 1
        return 0, np.array([-1000.0 if draw < self.risk else 1.0]), True, False, {}


@pytest.mark.parametrize("source", ["seeded", "own", "shared"])
def test_equal_episodes_neither_stop_the_sampling_nor_claim_certainty(source, monkeypatch):
    monkeypatch.setattr(sampling, "OUTSIDE", sampling.OUTSIDE._replace(most=1_000))
    env = Mine(1e-12, source)
    result = md.solve(env, "pq", steps=10)
    assert (env.steps, result.standard_error.tolist()) == (10 + 1_000, [[1 / 1_000]])


def test_an_environment_that_draws_nothing_is_certain():
    env = Mine(0, None)
    result = md.solve(env, "pq", steps=10)
    assert (env.steps, result.standard_error.tolist()) == (10 + sampling.ALIKE_EPISODES, [[0]])


def test_our_own_environment_is_certain_only_without_chance(monkeypatch):
    monkeypatch.setattr(sampling, "OUTSIDE", sampling.OUTSIDE._replace(most=500))
    for rare, error in (("", 0), ("chance 1e-9 { a -= 1000 }", 1 / 500)):
        env = md.make_env(md.loads(f"maximize a; action go {{ a += 1\n{rare}\nend }}"))
        assert md.solve(env, "pq", steps=10).standard_error.item() == error
