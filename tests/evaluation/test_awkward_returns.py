"""Returns that are rare, huge, tiny or slow to come."""

from itertools import accumulate

import numpy as np
import pytest

import momdp_dsl as md
from momdp_dsl.compiler.utility import compile_utility
from momdp_dsl.evaluation import distributions, sampling
from momdp_dsl.evaluation.evaluator import returns_of
from momdp_dsl.model.compiled import compiled_spec
from momdp_dsl.policies.accruing import AccruingPolicy
from momdp_dsl.policies.controller import ControllerPolicy, stationary_controllers

RARE_JACKPOT = """
maximize x; var lucky: 0..1 = 0
action go {
  if lucky == 0 { x += 1; chance 1e-18 { lucky = 1 } else { end } }
  else { x += 1e20; chance 0.5 { end } }
}"""
LATE_JACKPOT = """
maximize x; discount 0.5; var t: 0..71 = 0
action go { x += 2 ** 70 if t == 70 else (1 if t == 0 else 0); t = min(t + 1, 71) }"""


def go(state):
    return "go"


class First(AccruingPolicy):
    def choose(self, observations, steps, accrued, masks):
        return masks.argmax(axis=1)


@pytest.mark.parametrize(("text", "value"), [(RARE_JACKPOT, 201), (LATE_JACKPOT, 2)])
def test_a_huge_reward_counts_however_rare_or_late(text, value):
    spec = md.loads(text)
    for policy in (go, First(discount=compiled_spec(spec).program.discount, entries=1, actions=1, objectives=1)):
        worth = md.evaluate(spec, policy, "x")
        assert (float(worth), worth.evaluation) == (pytest.approx(value, rel=1e-9), "exact")
        returns, probabilities = md.return_distribution(spec, policy)
        assert probabilities @ returns == pytest.approx([value], rel=1e-9)


def test_a_utility_that_grows_keeps_the_long_episodes_that_it_needs():
    compiled = compiled_spec(md.loads("maximize x; action go { x += 1; chance 0.5 { end } }"))
    utility = compile_utility(compiled.program, "1.8 ** x")
    policy = ControllerPolicy(stationary_controllers(compiled.model.observations, np.zeros((1, 1), np.int64)), 0)
    returns, probabilities = returns_of(compiled, policy, utility)
    assert probabilities @ utility(returns) == pytest.approx(9, rel=1e-9)


def test_a_rare_way_never_to_end_leaves_no_value():
    with pytest.raises(md.MomdpError, match="may never end"):
        md.evaluate(md.loads(RARE_JACKPOT.replace("x += 1e20; chance 0.5 { end }", "lucky = 1")), go, "x")


def test_a_policy_that_ends_slowly_is_not_said_never_to_end(monkeypatch):
    monkeypatch.setattr(distributions, "MAX_TOTAL_PAIRS", 50_000)
    spec = md.loads("maximize win; action go { chance 1e-9 { win += 1; end } }")
    result = md.solve(spec)
    for ask in (
        lambda: md.evaluate(spec, go, "win"),
        lambda: md.return_distribution(spec, go),
        lambda: result.simulate(episodes=10),
        lambda: result.simulate(episodes=100_000),
    ):
        with pytest.raises(md.MomdpError, match=r"sure to end.*too long"):
            ask()


def test_a_long_episode_without_cycles_is_followed_to_its_end(monkeypatch):
    monkeypatch.setattr(distributions, "MAX_TOTAL_PAIRS", 50_000)
    monkeypatch.setattr(sampling, "PATIENCE", 10)
    monkeypatch.setattr(sampling, "BATCHED", sampling.BATCHED._replace(longest=10))
    spec = md.loads("maximize x; var t: 0..300 = 0; terminal when t == 300; action go { x += 1; t += 1 }")
    result = md.solve(spec, "esr", utility="x")
    worth = md.evaluate(spec, result.policy, "x")
    assert (float(worth), worth.evaluation, result.simulate(episodes=2).mean) == (300, "exact", 300)


@pytest.mark.parametrize(("base", "gain", "steps"), [(1e6, 4e-8, 2000), (1e13, 1, 20), (2.0**40, 2.0**-6, 100)])
def test_small_gains_after_a_large_one_are_kept(base, gain, steps):
    spec = md.loads(f"""maximize x; horizon {steps + 1}; var begun: 0..1 = 0
    action idle when begun == 1 {{ }}
    action go {{ x += {gain} if begun == 1 else {base}; begun = 1 }}""")
    result = md.solve(spec, "esr", utility=f"x - {base}")
    assert result.utility == list(accumulate([base, *[gain] * steps]))[-1] - base > 0
    assert float(md.evaluate(spec, result.policy, f"x - {base}")) == result.utility


def test_a_whole_number_is_not_what_rounding_left():
    spec = md.loads("maximize x; horizon 2; var t: 0..2 = 0; action go { x += [1e14 + 1, -1e14][t]; t += 1 }")
    assert md.solve(spec, "esr", utility="x").utility == float(md.evaluate(spec, go, "x")) == 1


@pytest.mark.parametrize("penalty", [1e3, 1e12, 1e15, 1e30])
def test_a_dominated_action_changes_no_expected_utility(penalty):
    text = """minimize cost; maximize gain; horizon 12; utility u = min(gain, 2) - cost * cost
    action safe { cost += 0.1; gain += 0.1 }
    action bold { chance 0.3 { cost += 0.7 } else { gain += 0.3 } }
    """
    plain, spec = md.solve(md.loads(text), "esr"), md.loads(f"{text}action ruin {{ cost += {penalty} }}")
    result = md.solve(spec, "esr")
    assert result.utility == pytest.approx(plain.utility, rel=1e-12)
    assert result.distribution.returns == pytest.approx(plain.distribution.returns, rel=1e-12)
    assert float(md.evaluate(spec, result.policy, "u")) == pytest.approx(plain.utility, rel=1e-12)


def test_a_rule_is_measured_point_by_point():
    spec = md.loads("""maximize gain; minimize cost
    action go { reward (1, 0.5); end }; action better { reward (1, 0.1); end }
    action vast { reward (2, 1e10); end }""")
    worth = md.evaluate(spec, go)
    assert (worth.dominated_by, worth.gap.tolist()) == ([0], [0, 0.4])


def test_a_point_that_is_zero_by_cancellation_still_dominates():
    spec = md.loads("""maximize net, fun; var t: 0..3 = 0; terminal when t == 3
    action trade { net += [-0.1, -0.2, 0.3][t]; fun += 1; t += 1 }
    action go when t == 0 { end }""")
    worth = md.evaluate(spec, go)
    assert worth.gap.tolist() == [0, 3]


def test_evaluate_keeps_the_long_episodes_that_its_utility_needs():
    worth = md.evaluate(md.loads("maximize x; action go { x += 1; chance 0.5 { end } }"), go, "1.8 ** x")
    assert (float(worth), worth.evaluation) == (pytest.approx(9, rel=1e-9), "exact")


def test_a_rule_that_is_zero_by_cancellation_is_still_dominated():
    spec = md.loads("""maximize net, fun; var t: 0..3 = 0; terminal when t == 3
    action go { net += [-0.3, 0.1, 0.2][t]; t += 1 }
    action quit when t == 0 { fun += 1; end }""")
    assert md.evaluate(spec, go).gap.tolist() == [0, 1]
