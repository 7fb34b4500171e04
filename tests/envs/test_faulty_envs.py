import sys

import pytest

from tests.commands import momdp

MODULE = """
import gymnasium, numpy as np

class Faulty(gymnasium.Env):
    action_space = observation_space = gymnasium.spaces.Discrete(2)
    reward_space = gymnasium.spaces.Box(0, 1, (2,))

    def __init__(self, mode):
        self.mode = mode

    def reset(self, *, seed=None, options=None):
        return 0 if self.mode == "bare" else (0, {})

    def step(self, action):
        if self.mode == "old":
            return 0, np.ones(2), True, {}
        raise KeyError("lost")

gymnasium.register("Faulty-v0", Faulty)
"""


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
@pytest.mark.parametrize(
    ("mode", "words"),
    [
        ("bare", "reset must return (observation, info)"),
        ("old", "terminated, truncated"),
        ("raising", "faulty_env.py:17"),
    ],
)
def test_a_faulty_environment_in_the_current_directory_is_named(mode, words, tmp_path, monkeypatch):
    (tmp_path / "faulty_env.py").write_text(MODULE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "faulty_env", raising=False)
    outcome = momdp("solve", "--env", "faulty_env:Faulty-v0", "--algo", "pq", "--set", f"mode={mode}")
    assert outcome.exit_code == 2
    assert words in outcome.stderr
