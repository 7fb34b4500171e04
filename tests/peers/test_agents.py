"""MORL-Baselines' agents, unchanged, learn on our environments."""

import numpy as np
import pytest

import momdp_dsl as md

pytestmark = pytest.mark.peers

# Each fruit takes two moves, of which the second depends on the state.
ORCHARD = """
maximize apples, pears
states gate, east, west, home
actions left, right
start gate
terminal home
gate, left  -> west
gate, right -> east
west, left  -> home
west, right -> home reward (1, 0)
east, left  -> home reward (0, 1)
east, right -> home
"""
WEIGHTS = np.eye(2)


@pytest.fixture
def env(monkeypatch):
    import torch

    monkeypatch.setenv("WANDB_MODE", "disabled")
    # The agents draw from these, whatever their own seed.
    torch.manual_seed(0)
    np.random.seed(0)
    env = md.make_env(md.loads(ORCHARD))
    env.action_space.seed(0)
    return env


def harvest(env, act):
    seen, _ = env.reset()
    seen, first, *_ = env.step(act(seen))
    return (first + env.step(act(seen))[1]).tolist()


def test_pql(env):
    from morl_baselines.multi_policy.pareto_q_learning.pql import PQL

    front = PQL(env, np.array([-1, -1]), gamma=0.9, seed=0, log=False).train(400, env)
    assert sorted(map(list, front)) == [point.tolist() for point in env.pareto_front(0.9)]


def test_mpmoql(env):
    from morl_baselines.multi_policy.multi_policy_moqlearning.mp_mo_q_learning import MPMOQLearning

    settings = {"initial_epsilon": 1, "final_epsilon": 1, "weight_selection_algo": "ols", "epsilon_ols": 0.0}
    agent = MPMOQLearning(env, seed=0, log=False, **settings)
    agent.train(800, md.make_env(md.loads(ORCHARD)), np.array([-1, -1]), timesteps_per_iteration=400)
    assert [harvest(env, lambda seen, w=w: agent.eval(seen, w)) for w in WEIGHTS] == WEIGHTS.tolist()


def test_envelope(env):
    from morl_baselines.multi_policy.envelope.envelope import Envelope

    sizes = {"net_arch": [32, 32], "batch_size": 32, "buffer_size": 1_000, "target_net_update_freq": 20}
    agent = Envelope(env, learning_rate=1e-2, initial_epsilon=1, per=False, seed=0, log=False, device="cpu", **sizes)
    agent.train(600)
    assert [harvest(env, lambda seen, w=w: agent.eval(seen, w)) for w in WEIGHTS] == WEIGHTS.tolist()


def test_eupg(env):
    from morl_baselines.single_policy.esr.eupg import EUPG

    agent = EUPG(env, lambda returns, _=None: returns.T[0], learning_rate=3e-2, seed=0, log=False, device="cpu")
    agent.train(800)
    apples = [harvest(env, lambda seen: agent.eval(seen, np.zeros(2)))[0] for _ in range(100)]
    assert sum(apples) > 80  # chance gives 25
