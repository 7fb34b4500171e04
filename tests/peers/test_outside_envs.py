"""Our learners on MO-Gymnasium's environments, and its factory and vector wrappers on ours."""

import numpy as np
import pytest

import momdp_dsl as md
from tests.commands import momdp, momdp_json

pytestmark = pytest.mark.peers


def test_pq_finds_all_of_the_concave_deep_sea_treasure():
    result = momdp_json("solve", "--env", "deep-sea-treasure-concave-v0", "--algo", "pq", "--steps", 4_000)
    assert result["front"] == (md.solve("deep_sea_treasure").front * [1, -1]).tolist()
    assert (result["objectives"], result["evaluation"]) == (["r0", "r1"], "monte carlo")


def test_cdqn_finds_the_best_least_nutrient_of_the_fruit_tree():
    import mo_gymnasium

    env = mo_gymnasium.make("fruit-tree-v0")
    result = md.solve(env, "cdqn", utility="min(r0, r1, r2, r3, r4, r5)", steps=10_000)
    assert result.utility == pytest.approx(np.min(env.unwrapped.pareto_front(1.0), axis=1).max())


def test_pq_on_observations_that_are_dictionaries():
    import mo_gymnasium

    env = mo_gymnasium.make("breakable-bottles-v0")
    careful = md.solve(env, "pq", steps=20_000).policies[0]
    seen, total, ended, truncated = env.reset(seed=0)[0], np.zeros(3), False, False
    while not (ended or truncated):
        seen, reward, ended, truncated, _ = env.step(careful.act(seen))
        total += reward
    assert total.tolist() == [-18, 50, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fruit-tre-v0", "did you mean `fruit-tree-v0`?"),
        ("fruit-tree-v0 --set depth=3", "Depth must be"),
        ("mo-mountaincar-v0", "integer observations"),
        ("mo-mountaincarcontinuous-v0", "actions must be Discrete"),
    ],
)
def test_the_command_names_what_is_unsuitable(arguments, message):
    outcome = momdp("solve", "--algo", "pq", "--env", *arguments.split())
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert message in outcome.stderr


def test_their_make_takes_a_spec():
    import mo_gymnasium

    env = mo_gymnasium.make("momdp_dsl:momdp/Spec-v0", path="fruit_tree_5")
    assert (env.unwrapped.reward_dim, len(env.unwrapped.pareto_front(0.9))) == (6, 32)


def test_their_episode_statistics_on_our_vector_environment():
    from mo_gymnasium.wrappers.vector import MORecordEpisodeStatistics

    env = MORecordEpisodeStatistics(md.make_vector_env("deep_sea_treasure", 2))
    env.reset(seed=0)
    _, _, third = (env.step(np.array(actions))[4] for actions in ([1, 3], [0, 1], [1, 1]))
    assert third["episode"]["r"].tolist() == [[1, -1], [2, -3]]
