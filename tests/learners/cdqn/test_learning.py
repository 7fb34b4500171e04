"""The true utility of what is learned. `benchmarks/cdqn.py` has every case, on ten seeds and with full budgets."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

import momdp_dsl as md
from benchmarks.cdqn import CASES, SPECS, regret, total_variation, workshop_worths
from benchmarks.reproduce.cdqn_paper import OPENINGS, TOY, opening_distribution
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.compiler.utility import compile_utility
from momdp_dsl.envs.outside import world_of_env
from momdp_dsl.learners.cdqn import CdqnLearner, CdqnOptions
from momdp_dsl.model.compiled import compiled_spec
from momdp_dsl.testing.strategies import specs
from tests.conftest import EXAMPLES


@pytest.mark.parametrize("case", [case for case in CASES if case.steps], ids=lambda case: case.name)
def test_case_meets_its_target(case):
    loss, variation, _ = case.run(0)
    assert case.met_by(loss, variation), (loss, variation)


@settings(max_examples=settings().max_examples // EXAMPLES * 12)
@given(specs(cycles=True, horizon=True, discount=True, utilities=True), st.integers(0, 99))
def test_it_comes_close_to_esr_and_never_passes_it(spec, seed):
    learned = md.solve(spec, "cdqn", steps=8_000, updates=500, batch_size=64, seed=seed)
    assert -1e-9 <= regret(spec, learned) <= 0.05


@pytest.mark.parametrize(("reward", "factor"), [(1e-6, 1e-6), (1e6, 1e6)])
@pytest.mark.parametrize("support", ["seen", "grid"])
def test_the_scale_of_rewards_and_utility_does_not_matter(reward, factor, support):
    spec = md.loads(
        md.load("make_amends").source.replace("(1, 0)", f"({reward}, 0)").replace("(0, 1)", f"(0, {1e3 * reward})")
    )
    utility = f"{factor} * (min(ann, bob / 1000) - {100 * reward})"
    learned = md.solve(spec, "cdqn", utility=utility, steps=1_000, support=support, batch_size=64)
    assert learned.utility / (factor * reward) == pytest.approx(-99)
    assert learned.estimates / (factor * reward) == pytest.approx(-99, abs=0.02)


def test_few_atoms_still_find_the_best_of_many_returns():
    learned = md.solve("fruit_tree", "cdqn", steps=8_000, atoms=12, batch_size=64)
    assert len(learned.estimated_distribution.returns) == 12
    assert learned.utility == pytest.approx(2.222369, abs=1e-6)


def test_a_catastrophe_in_one_of_a_thousand_steps_is_avoided():
    learned = md.solve(SPECS / "rare.momdp", "cdqn", constants={"legs": 2}, steps=400_000, updates=1_500, batch_size=64)
    assert learned.utility == pytest.approx(-7)


def test_it_opens_a_combination_lock():
    learned = md.solve(SPECS / "corridor.momdp", "cdqn", constants={"n": 15}, steps=30_000, updates=800, batch_size=64)
    assert learned.utility == pytest.approx(100 * 0.99**14 - (1 - 0.99**15))
    assert not learned.doubts


def test_it_finds_the_far_end_of_a_corridor():
    spec = md.loads("""
        maximize prize, change
        var place: 0..20 = 0
        action leave { change += 1; end }
        action walk { place += 1; if place == 20 { prize += 10; end } }
        utility u = prize + change
    """)
    assert md.solve(spec, "cdqn", steps=4_000, batch_size=64).utility == 10


LOAN = """
    maximize cash
    states poor, indebted, done
    actions borrow, work, repay
    start poor
    terminal done
    poor, borrow -> indebted reward [10]
    poor, work -> done reward [1]
    indebted, repay -> done reward [-8]
"""


@pytest.mark.parametrize("support", ["seen", "grid"])
def test_a_utility_need_be_defined_only_for_real_returns(support):
    learned = md.solve(md.loads(LOAN), "cdqn", utility="log(cash)", steps=800, support=support, batch_size=64, atoms=19)
    assert learned.utility == pytest.approx(np.log(2))


def test_a_real_return_with_no_utility_is_an_error():
    with pytest.raises(MomdpError, match="for the return cash=1"):
        md.solve(md.loads(LOAN), "cdqn", utility="log(cash - 1.5)", steps=800)


def test_a_problem_that_never_ends():
    spec = md.loads("""
        maximize ann, bob
        discount 0.7
        var turn: 0..0 = 0
        action pay_ann { ann += 1 }
        action pay_bob { bob += 1 }
        utility fairness = min(ann, bob)
    """)
    learned, best = md.solve(spec, "cdqn", steps=4_000, batch_size=64), 1 / (1 - 0.7) / 2
    assert learned.utility == pytest.approx(best, rel=0.02)
    assert learned.estimates == pytest.approx(best, rel=0.05)


def test_a_cycle_with_no_discount_or_horizon():
    spec = md.loads("""
        maximize prize
        minimize time
        var tries: 0..0 = 0
        action retry { time += 1; chance 0.5 { prize += 10; end } }
        action settle { prize += 4; end }
        utility u = prize - time
    """)
    assert md.solve(spec, "cdqn", steps=2_000, batch_size=64).utility == pytest.approx(8, abs=0.05)


def test_it_beats_never_servicing_and_chance_where_nothing_can_be_enumerated(monkeypatch):
    monkeypatch.setenv("MOMDP_MAX_BRANCHES", "1000")  # so that each attempt to enumerate gives up at once
    *baselines, (learned, error) = workshop_worths(steps=5_000).values()
    for mean, other_error in baselines:
        assert learned - mean > 10 * np.hypot(error, other_error)


class Outside(gymnasium.Env):
    observation_space = spaces.Box(0, 1e-3, (1,))
    action_space = spaces.Discrete(2)
    reward_space = spaces.Box(0, 3, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level = self.np_random.random()
        return np.array([1e-3 * self.level], np.float32), {}


class Gauge(Outside):
    """The right action depends on a real observation."""

    def step(self, action):
        return np.zeros(1, np.float32), np.array([self.level if action else 0.5, 1.0]), True, False, {}


class Annuity(Outside):
    """Take 3 and end, or take 1 for ever, though every episode is cut after a step."""

    def step(self, action):
        return self.reset()[0], np.full(2, 1.0 if action else 3.0), action == 0, action == 1, {}


def learned_on(env, discount):
    world, least = world_of_env(env, discount, 0, real=True), compile_utility(compiled_spec("fair_lottery").program)
    return CdqnLearner(world, least, CdqnOptions(steps=2_000, batch_size=64)).finish()


@pytest.mark.parametrize("seed", range(2))
def test_the_distribution_after_a_second_best_and_chancy_action_is_learned(seed):
    learned = opening_distribution(md.solve(TOY, "cdqn", steps=2_500, seed=seed), OPENINGS.index("split"))
    assert total_variation(learned, md.solve(TOY, "esr", constants={"opening": "split"}).distribution) < 0.06


def test_real_observations():
    levels = np.array([[0.05], [0.3], [0.7], [0.95]])
    situations = 1e-3 * levels, np.zeros(4, np.int64), np.zeros((4, 2)), np.ones((4, 2), np.bool_)
    assert learned_on(Gauge(), 1.0).policy.choose(*situations).tolist() == [0, 0, 1, 1]


def test_truncation_is_bootstrapped_through():
    learned = learned_on(Annuity(), 0.8)
    assert learned.policy.act([5e-4]) == 1
    assert learned.estimate == pytest.approx(1 / (1 - 0.8), rel=0.05)
