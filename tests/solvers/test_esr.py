import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import momdp_dsl as md
from tests.episodes import episode_return
from tests.random_specs import END, tables

UTILITIES = {
    "min(r0, r1)": lambda r: min(r[0], r[1]),
    "r0 * r1": lambda r: r[0] * r[1],
    "-abs(r0 - r1)": lambda r: -abs(r[0] - r[1]),
    "(5 if r0 >= 2 else 0) - r1 ** 2": lambda r: (5 if r[0] >= 2 else 0) - r[1] ** 2,
}


def worth_of_every_policy(table, utility, most=5000):
    """One number per way of choosing an action after each history; no maximum is taken on the way."""

    def mixed(branches):
        assume(np.prod([float(len(values)) for _, values in branches]) <= most)
        picks = itertools.product(*(values for _, values in branches))
        return {sum(p * value for (p, _), value in zip(branches, pick, strict=True)) for pick in picks}

    def values(state, step, accrued):
        if state is END or step == table.horizon:
            return {utility(accrued)}
        found = set()
        for outcomes in table.rows[state].values():
            gained = [
                (p, to, [a + table.discount**step * r for a, r in zip(accrued, reward, strict=True)])
                for p, to, reward in outcomes
            ]
            found |= mixed([(p, values(to, step + 1, total)) for p, to, total in gained])
        return found

    return mixed([(p, values(state, 0, [Fraction(0)] * len(table.signs))) for p, state in table.starts])


@given(tables(objectives=(2, 4)), st.sampled_from(list(UTILITIES)))
def test_esr_equals_brute_force(table, utility):
    best = float(max(worth_of_every_policy(table, UTILITIES[utility])))
    spec = table.spec
    result = md.solve(spec, "esr", utility=utility)
    assert result.utility == pytest.approx(best, abs=1e-9)
    assert md.evaluate(spec, result.policy, utility) == pytest.approx(best, abs=1e-9)
    evaluated = md.return_distribution(spec, result.policy)
    assert result.distribution.probabilities.sum() == pytest.approx(1)
    for power in (1, 2):
        moments = [each.probabilities @ each.returns**power for each in (result.distribution, evaluated)]
        assert moments[0] == pytest.approx(moments[1], abs=1e-9)


@pytest.mark.parametrize(
    ("name", "constants", "optimum"),
    [
        ("fair_lottery", {}, 0.2),
        ("make_amends", {}, 1),
        ("fishwood", {}, 1.543960),
        ("fishwood", {"horizon": 200, "p_fish": 0.1, "p_wood": 0.9}, 16.206612),
        ("fruit_tree", {}, 2.222369),
        ("inventory", {}, -10.5390625),
        ("orchard", {}, 0.8125),
        ("balanced_utility", {}, 0),
        ("endless_segment", {"horizon": 3}, 0.75),
    ],
)
def test_known_optima(name, constants, optimum):
    spec = md.load(name, constants)
    result = md.solve(spec, "esr")
    assert result.utility == pytest.approx(optimum, abs=1e-6)
    assert md.evaluate(spec, result.policy, result.utility_name) == pytest.approx(optimum, abs=1e-6)


def test_the_policy_reads_the_reward_in_its_environment():
    env, policy = md.make_env("make_amends"), md.solve("make_amends", "esr").policy
    assert all(episode_return(env, policy, seed).tolist() == [1, 1] for seed in range(20))
    with pytest.raises(md.MomdpError, match="needs the last reward"):
        policy.act([1])


def test_sampled_returns_follow_the_exact_distribution():
    spec = md.load("orchard", {"discount": 0.9})
    result = md.solve(spec, "esr")
    sampled = result.simulate(episodes=20_000).returns
    for outcome, probability in zip(*result.distribution, strict=True):
        assert np.isclose(sampled, outcome).all(axis=1).mean() == pytest.approx(probability, abs=0.015)


def test_sums_that_differ_by_rounding_are_one_return():
    spec = md.loads("maximize a\nhorizon 30\naction go { let k ~ uniform(-3, 3); a += k / 10 }\nutility u = a * a")
    result = md.solve(spec, "esr")
    assert result.utility == pytest.approx(30 * 0.04)
    assert 181 <= len(result.distribution.returns) < 2 * 181


def test_a_fronts_policy_has_a_distribution_too():
    result = md.solve("space_traders")
    returns, probabilities = md.return_distribution("space_traders", result.policies[3])
    assert returns.tolist() == [[0, 1], [1, 16]]
    assert probabilities == pytest.approx([0.1, 0.9])


def test_too_many_accrued_rewards_are_refused_with_their_count():
    with pytest.raises(md.LimitError, match=r"there are [\d,]+ distinct ones(.|\n)*fix: shorten the horizon"):
        md.solve("fishwood", "esr", constants={"horizon": 200, "discount": 0.9}, memory_limit=0.05)


def test_an_undefined_utility_names_the_return():
    with pytest.raises(md.SpecError, match="for the return ann=0, bob=1"):
        md.solve("fair_lottery", "esr", utility="log(ann)")


def test_an_episode_that_is_still_running_is_not_a_return():
    spec = md.loads("maximize prize; action wait { chance 0.5 { prize += 25; end } }")
    policy = md.solve(spec).policies[0]
    assert md.return_distribution(spec, policy).returns.tolist() == [[25]]
    assert md.evaluate(spec, policy, "log(prize)") == pytest.approx(np.log(25))


def test_more_rewards_than_the_cache_keeps_apart():
    text = "maximize a\nhorizon 3\naction go { let k ~ uniform(0, 2999); a += k }\naction stay { a += 1400 }"
    result = md.solve(md.loads(text), "esr", utility="a")
    assert result.utility == pytest.approx(3 * 1499.5)
    assert len(result.distribution.returns) == 3 * 2999 + 1
