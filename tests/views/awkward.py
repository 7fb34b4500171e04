"""A spec whose names are markup in HTML, DOT or matplotlib, and a result that has no spec."""

import gymnasium
import numpy as np

import momdp_dsl as md

IMAGE, SCRIPT, FORMULA = "<img src=x onerror=alert(1)>", "</script><b>&amp;", 'cost $\\frac{ "a" $'
NAME = "<i>$_$.momdp"
TEXT = r"""
# </script><!--
maximize gain
minimize time
states "<img src=x onerror=alert(1)>", "</script><b>&amp;", done
actions 'cost $\\frac{ "a" $', "<u>wait</u>"
start "<img src=x onerror=alert(1)>"
terminal done
"<img src=x onerror=alert(1)>", 'cost $\\frac{ "a" $' -> 0.5: "</script><b>&amp;" reward (0, 1) | 0.5: done
"<img src=x onerror=alert(1)>", "<u>wait</u>" -> done reward (1, 0.25)
"</script><b>&amp;", 'cost $\\frac{ "a" $' -> done reward (4, 2)
"</script><b>&amp;", "<u>wait</u>" -> done reward (8, 5)
"""
FRONT = [[1, 0.25], [2, 1.5], [4, 3]]
ENDLESS = "maximize a, b\nvar x: 0..1 = 0\naction stay { a -= 1; x = 1 - x }"


def spec():
    return md.loads(TEXT, name=NAME)


class TwoDoors(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)
    reward_space, reward_dim = gymnasium.spaces.Box(0, 1, (2,)), 2

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, np.eye(2)[action], True, False, {}


def result_without_spec():
    return md.solve(TwoDoors(), "pq", steps=200, seed=0)
