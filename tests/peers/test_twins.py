"""Each twin's model against its original, which is put in every state and shown both sides of every coin."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

import momdp_dsl as md
from momdp_dsl.model.compiled import CompiledSpec
from momdp_dsl.model.model import END

pytestmark = [pytest.mark.peers, pytest.mark.filterwarnings("ignore:.*precision lowered")]

MOST_STATES = 3_000  # of a larger model, a random sample is checked


class Coin:
    """Stands for `np_random`. The originals draw as `random() < p`, at most once in a step."""

    def __init__(self, heads):
        self.heads, self.chances = heads, []

    def random(self):
        return self

    def __lt__(self, chance):
        self.chances.append(chance)
        return self.heads


class Twin(NamedTuple):
    spec: str
    original: str
    attributes: Callable  # from one of our observations, the original's attributes in that state
    observation: Callable = lambda _, seen: seen  # from the original and its observation, ours
    constants: tuple = ()
    keywords: tuple = ()


def position(seen):
    return {"current_state": seen}


def gatherer(seen):
    return {"current_pos": seen[:2], "has_gold": seen[2], "has_gem": seen[3]}


def carrier(seen):
    names = "location", "bottles_carrying", "bottles_delivered"
    return dict(zip(names, seen.tolist(), strict=False)) | {"bottles_dropped": seen[3:].tolist()}


def carrier_seen(_, seen):
    """The original counts the bottles in a place, though its observation space has only a flag for them."""
    flags = np.minimum(seen["bottles_dropped"], 1)
    return [seen["location"], seen["bottles_carrying"], seen["bottles_delivered"], *flags]


TWINS = [
    Twin("deep_sea_treasure_concave", "deep-sea-treasure-concave-v0", position),
    Twin("deep_sea_treasure_convex", "deep-sea-treasure-v0", position),
    Twin("deep_sea_treasure_mirrored", "deep-sea-treasure-mirrored-v0", position),
    Twin("resource_gathering", "resource-gathering-v0", gatherer),
    Twin("fruit_tree_5", "fruit-tree-v0", position, keywords=(("depth", 5),)),
    Twin("fruit_tree", "fruit-tree-v0", position),
    Twin("fruit_tree_7", "fruit-tree-v0", position, keywords=(("depth", 7),)),
    Twin(
        "fishwood",
        "fishwood-v0",
        lambda seen: {"_state": seen[:1], "_timestep": seen[1]},
        lambda env, seen: [*seen, env._timestep],
        constants=(("horizon", 200), ("p_fish", 0.1), ("p_wood", 0.9)),
    ),
    Twin("breakable_bottles", "breakable-bottles-v0", carrier, carrier_seen),
    Twin("four_room", "four-room-v0", lambda seen: {"state": (tuple(seen[:2]), tuple(seen[2:]))}),
]


def original_of(twin):
    import mo_gymnasium

    return mo_gymnasium.make(twin.original, **dict(twin.keywords)).unwrapped


def outcome(observation, reward):
    """Their rewards are in single precision."""
    return None if observation is None else tuple(map(int, observation)), tuple(np.float32(reward).tolist())


def their_outcomes(twin, env, observation, action):
    chances = Counter()
    for heads in (True, False):
        env.reset()
        vars(env).update(twin.attributes(observation.copy()))
        env.np_random = coin = Coin(heads)
        seen, reward, ended, _, _ = env.step(action)
        (chance,) = coin.chances or [0.5]
        chances[outcome(None if ended else twin.observation(env, seen), reward)] += chance if heads else 1 - chance
    return chances


def our_outcomes(model, choice):
    part = np.arange(model.outcome_start[choice], model.outcome_start[choice + 1])
    return {
        outcome(None if target == END else model.observations[target], reward): chance
        for target, reward, chance in zip(
            model.target[part], model.rewards_of(part), model.probability[part], strict=True
        )
    }


@pytest.mark.parametrize("twin", TWINS, ids=lambda twin: twin.spec)
def test_a_twin_has_the_originals_transitions_and_rewards(twin):
    env, model = original_of(twin), CompiledSpec(md.load(twin.spec, dict(twin.constants))).model
    first, _ = env.reset(seed=0)
    assert model.observations[model.start_target].tolist() == [list(twin.observation(env, first))]
    for state in np.random.default_rng(0).permutation(len(model.observations))[:MOST_STATES]:
        choices = range(model.choice_start[state], model.choice_start[state + 1])
        assert len(choices) == env.action_space.n
        for action, choice in enumerate(choices):
            expected = their_outcomes(twin, env, model.observations[state], action)
            assert our_outcomes(model, choice) == pytest.approx(dict(expected)), (model.observations[state], action)


@pytest.mark.parametrize("gamma", [1.0, 0.99])
@pytest.mark.parametrize(
    "twin", [twin for twin in TWINS if "tree" in twin.spec or "sea" in twin.spec], ids=lambda twin: twin.spec
)
def test_a_deterministic_twin_has_the_published_front(twin, gamma):
    ours, theirs = md.make_env(twin.spec).pareto_front(gamma), original_of(twin).pareto_front(gamma)
    np.testing.assert_allclose(sorted(map(list, ours)), sorted(map(list, theirs)), atol=1e-7)
