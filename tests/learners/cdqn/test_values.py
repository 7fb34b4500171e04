"""Scores, values and targets of networks whose distributions are set by hand."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import momdp_dsl as md
from momdp_dsl.compiler.utility import compile_utility
from momdp_dsl.envs.world import Senses
from momdp_dsl.learners.cdqn import outcomes as outcomes_module
from momdp_dsl.learners.cdqn.acting import to_logits
from momdp_dsl.learners.cdqn.guide import new_guide, value_actions
from momdp_dsl.learners.cdqn.network import Network, new_weights
from momdp_dsl.learners.cdqn.outcomes import Outcomes
from momdp_dsl.learners.cdqn.strata import DRAWS, stratified
from momdp_dsl.learners.cdqn.supports import Seen
from momdp_dsl.learners.cdqn.targets import Paths
from momdp_dsl.learners.cdqn.training import Trainer
from momdp_dsl.learners.features import fit_encoder
from momdp_dsl.learners.memo import RowMemo
from momdp_dsl.learners.rollouts import NO_ACTION, Rollouts
from momdp_dsl.learners.scores import Scorer

ATOMS = np.array([[1.0, 0], [0, 1], [0.2, 0.2], [0, 0]])
COIN, SPLIT, NOTHING = [0.5, 0.5, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]
ALL = np.ones((1, 2), np.bool_)


def utility_of(formula):
    return compile_utility(md.make_env("fair_lottery").unwrapped.program, formula)


def situation(step=0, accrued=(0, 0)):
    return np.array([[0, step, *accrued]], np.float64)


def network_of(*distributions, discount=1.0):
    """Gives each action its distribution in every situation."""
    encoder, count = fit_encoder(situation(), 2), len(distributions)
    weights = new_weights(encoder, count, np.ones(len(ATOMS)), count, 0.3, np.random.default_rng(0))._replace(
        hidden=np.zeros((count, count), np.float32),
        action_biases=np.eye(count, dtype=np.float32),
        outputs=np.log(np.array(distributions, np.float32).T + 1e-20),
    )
    return Network(encoder, weights, ATOMS, Scorer(utility_of("min(ann, bob)"), ATOMS), discount)


def test_a_fair_coin_is_worth_nothing_under_min():
    np.testing.assert_allclose(network_of(COIN, SPLIT).values(situation(), ALL), [[0, 0.2]], atol=1e-7)


def test_atoms_are_discounted_and_added_to_the_reward_accrued():
    values = network_of(COIN, SPLIT, discount=0.5).values(situation(2, (3, 1)), ALL)
    np.testing.assert_allclose(values, [[(1 + 1.25) / 2, 1.05]], atol=1e-7)


def logits_of(values, mask, greed):
    values = np.array(values)
    to_logits(values, np.array(mask), greed)
    return values[mask].tolist()


def test_softmax_ignores_the_scale_and_what_is_not_offered():
    for scale in (1e-9, 1e9):
        values = [-3 * scale, -99 * scale, -scale, -2 * scale]
        assert logits_of(values, [True, False, True, True], 4.0) == pytest.approx([-4, 0, -2])
    assert logits_of([2.0, 5.0, 2.0], [True, False, True], 4.0) == [0, 0]


def test_the_kernel_that_acts_agrees_with_the_network():
    random = np.random.default_rng(0)
    situations = random.integers(0, 4, (5, 4)).astype(np.float64)
    encoder = fit_encoder(situations, 2)
    weights = new_weights(encoder, 2, np.ones(4), 8, 0.3, random)
    weights = weights._make(random.normal(0, 0.5, part.shape).astype(np.float32) for part in weights)
    network = replace(network_of(COIN, discount=0.9), encoder=encoder, weights=weights)
    guide = new_guide(network)
    for row in situations[:, None]:
        value_actions(guide, row, ALL[0], 0.9)
        np.testing.assert_allclose(guide.values, network.values(row, ALL)[0], rtol=1e-5)


def test_an_atom_with_no_utility_scores_as_the_worst():
    scorer = Scorer(utility_of("sqrt(ann) + 1 / bob"), np.array([[4.0, 1], [-1, 1], [9, 1], [4, 0]]))
    assert scorer(np.zeros((1, 2)), np.ones(1)).tolist() == [[3, 3, 4, 3]]


def outcomes_of(*episodes, mask=(True, True), ended=False):
    """Episodes go from place 0 by steps: an action, a reward and the next place. Other places have `mask`."""
    senses = Senses(np.zeros(1), np.zeros(2), ALL[0])
    outcomes = Outcomes(SimpleNamespace(senses=senses, actions=2, objectives=2), np.random.default_rng(0))
    for steps in episodes:
        actions, rewards, places = zip(*steps, (NO_ACTION, (0, 0), 0), strict=True)
        places = np.roll(places, 1).astype(np.float64)[:, None]
        masks, last = np.where(places == 0, True, mask), np.array(actions) == NO_ACTION
        rollouts = Rollouts(None, None, places, masks, np.array(actions), np.array(rewards, np.float64), last & ended)
        outcomes.count(rollouts, slice(None))
    return outcomes


def paths_of(network, outcomes, trainer=None):
    greedy = (trainer or Trainer(network, "cpu")).greedy
    return Paths(network, Seen(4, ATOMS), greedy, outcomes, False, np.random.default_rng(0))


def target_of(network, outcomes, trainer=None):
    """Of the first tried action at the start: its distribution and its worth."""
    batch = paths_of(network, outcomes, trainer).ahead(situation(), 100, 1.0)[-1]
    return batch.distributions[0], utility_in(network, batch, 0)


def utility_in(network, batch, target):
    """The worth of a target in the start's situation."""
    scores = network.scores(situation())[0]
    return scores.mean() + scores.std() * batch.worths[target]


@pytest.mark.parametrize(
    ("reward", "step", "expected"),
    [((0, 0), {}, SPLIT), ((0, 0), {"mask": (True, False)}, COIN), ((1, 0), {"ended": True}, [1, 0, 0, 0])],
    ids=["best", "masked", "ended"],
)
def test_the_target_follows_the_best_offered_action(reward, step, expected):
    outcomes = outcomes_of([(0, reward, 1)], **step)
    np.testing.assert_allclose(target_of(network_of(COIN, SPLIT), outcomes)[0], expected, atol=1e-6)


def test_the_online_network_chooses_and_the_target_network_answers():
    network = network_of(COIN, SPLIT)
    trainer = Trainer(network, "cpu")
    trainer._target.copy_(Trainer(network_of(SPLIT, NOTHING), "cpu")._target)
    np.testing.assert_allclose(target_of(network, outcomes_of([(0, (0, 0), 1)]), trainer)[0], NOTHING, atol=1e-6)


def test_a_target_is_the_mean_over_the_outcomes_seen():
    outcomes = outcomes_of(*[[(0, (0.2, 0.2), 1)]] * 3, [(0, (0, 1), 1)], ended=True)
    distribution, worth = target_of(network_of(COIN, SPLIT), outcomes)
    assert [*distribution, worth] == pytest.approx([0, 0.25, 0.75, 0, 0.15], abs=1e-6)


@pytest.mark.parametrize(("second", "expected"), [(1, 0.05), (0, 0.2)], ids=["greedy", "exploring"])
def test_a_return_runs_over_several_steps_but_not_past_an_exploring_one(second, expected):
    outcomes = outcomes_of([(1, (0, 0), 1), (second, (0, 0), 2), (1, (0.05, 0.05), 3)], ended=True)
    assert target_of(network_of(COIN, SPLIT), outcomes)[1] == pytest.approx(expected, abs=1e-6)


def test_good_news_crosses_an_episode_whose_actions_the_network_dislikes():
    outcomes = outcomes_of([(1, (0, 0), 1), (1, (0, 0), 2), (1, (0.2, 0.2), 3)], ended=True)
    network, situations = network_of(NOTHING, NOTHING), np.array([[t, t, 0, 0] for t in range(3)], np.float64)
    (batch,) = paths_of(network, outcomes).back(situations, np.ones(3, np.int64))
    np.testing.assert_allclose(batch.distributions, [SPLIT] * 3, atol=1e-5)


def test_a_few_outcomes_stand_for_all_without_bias_and_never_miss_a_disaster():
    random, tickets = np.random.default_rng(0), (np.arange(3_000) + 0.5) / 3_000
    rewards, counts = np.sort(np.append(random.normal(size=30), -1000)), np.append(1.0, random.integers(10, 60, 30))
    runs, mean = np.tile([0, 31], (len(tickets), 1)), np.average(rewards, weights=counts)
    owners, chosen, weights, luck = stratified(runs, tickets, counts, rewards, rewards[:, None].copy())
    assert np.bincount(owners).max() == DRAWS + 1
    np.testing.assert_allclose(weights[chosen == 0], np.full(len(tickets), 1 / counts.sum()))
    np.testing.assert_allclose(np.bincount(chosen, weights) / len(tickets), counts / counts.sum(), atol=1e-3)
    np.testing.assert_allclose(np.bincount(owners, weights * rewards[chosen]) - luck[:, 0], mean)


def test_a_full_table_forgets_outcomes_but_does_not_mix_them_up(monkeypatch):
    monkeypatch.setattr(outcomes_module, "_MOST_OUTCOMES", 20)
    outcomes = outcomes_of(*([(place % 2, (place, 0), place)] for place in range(1, 100)))
    (runs,) = outcomes.runs(outcomes.places_of(situation()))
    drawn = outcomes.draw(runs[:-1], runs[1:], np.zeros(2))
    assert 0 < len(outcomes) <= 20
    assert outcomes.observations(drawn.places)[:, 0].tolist() == drawn.rewards[:, 0].tolist()
    assert (drawn.rewards[:, 0] % 2).tolist() == drawn.owners.tolist()


def test_a_network_carried_to_more_knots_and_atoms_keeps_its_distributions():
    random = np.random.default_rng(0)
    seen, more = (random.integers(-top, top, (100, 4)).astype(np.float64) for top in (2, 5))
    encoder, rows = fit_encoder(seen, 2), np.arange(100)
    weights = new_weights(encoder, 2, np.ones(4), 8, 0.3, random)._replace(
        outputs=random.normal(size=(4, 8)).astype(np.float32)
    )
    network = replace(network_of(COIN), encoder=encoder, weights=weights)
    carried = network.carried_to(fit_encoder(more, 2), np.vstack([[5.0, 0], ATOMS]), network.scorer)
    before, after = (each.distributions(more, rows, rows % 2) for each in (network, carried))
    assert after[:, 0].max() < 0.05
    np.testing.assert_allclose(after[:, 1:] / (1 - after[:, :1]), before, rtol=1e-4)


def test_a_full_memo_still_answers_rightly():
    width = 1 << 20  # so that it holds eight rows
    memo = RowMemo(lambda rows: np.broadcast_to(2 * rows, (len(rows), width)), 1, width, np.float64)
    for keys in ([1, 2, 1], [2, 3, 4, 5], [6, 1, 7, 8, 9], range(9), [9, 2]):
        assert memo(np.array(keys, np.float64)[:, None])[:, -1].tolist() == [2 * key for key in keys]
