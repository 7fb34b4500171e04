"""What learned policies do where the counts run out."""

import gymnasium
import numpy as np
import pytest

import momdp_dsl as md
from momdp_dsl.learners.pq.counts import Counts, with_caution

# With `jump`, the walk meets transitions and a state that learning never saw.
WALK = """
    maximize a, b
    const jump = 0
    var x: 0..20 = 0
    terminal when x == 12
    rule walk() { x = 3 if jump == 1 and x == 1 else 20 if jump == 1 and x == 3 else 4 if x == 20 else x + 1 }
    action first { a += 1; walk() }
    action second { b += 1; walk() }
"""


@pytest.mark.parametrize(
    ("algo", "options"), [("pq", {}), ("pq", {"update": "stamps", "step_size": 1}), ("linear-q", {})], ids=str
)
def test_a_policy_keeps_its_trade_off_after_the_unseen(algo, options, tmp_path):
    spec = md.loads(WALK)
    md.solve(spec, algo, steps=20_000, **options).save(tmp_path / "walk.result")
    result = md.load_result(tmp_path / "walk.result")
    assert result.front[[0, -1]].tolist() == [[0, 12], [12, 0]]
    only_b, only_a = (md.evaluate(spec, result.policies[point], constants={"jump": 1}) for point in (0, -1))
    assert only_a.tolist() == [12, 0]
    assert only_b.tolist() == [1, 11]  # the first offered action, in the one unknown state


class HiddenClock(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(2)
    reward_space = gymnasium.spaces.Box(0, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        return action, np.eye(2)[action], self.steps == 50, False, {}


def test_an_ending_by_a_hidden_clock_is_waited_for():
    result = md.solve(HiddenClock(), "pq", steps=30_000, set_size=4)
    assert result.front[[0, -1]].tolist() == [[0, 50], [50, 0]]
    np.testing.assert_allclose(result.estimates.sum(axis=1), 50, rtol=0.3)


@pytest.mark.parametrize(("actions", "share"), [(8, 0), (64, 1), (300, 1)])
def test_among_many_actions_a_standard_error_comes_off(actions, share):
    error = np.vstack([np.full((actions - 1, 1), 0.5), [[np.nan]], [[0]]])
    times = np.append(np.full(actions - 1, 16.0), [1, 1])
    starts, rewards = np.array([0, actions, actions + 1]), np.zeros((actions + 1, 1))
    counts = Counts(np.zeros((1, 1)), starts, None, rewards, error, np.arange(actions + 2), None, times, 0)
    assert (-with_caution(counts).reward[[0, -2, -1], 0]).tolist() == [0.5 * share, 2 * share, 0]
