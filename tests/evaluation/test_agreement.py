"""`evaluate`, `simulate`, `verify` and the report give one worth, whatever the kind of policy."""

from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import momdp_dsl as md
from momdp_dsl.model.compiled import compiled_spec
from momdp_dsl.storage.policies import KINDS
from momdp_dsl.testing import specs
from momdp_dsl.verification.agents import run_agent
from momdp_dsl.verification.user_code import agent_from
from tests.views.pages import page_data, worths_in

RUNS = {
    "controller": ("exact", {"epsilon": "10%"}),
    "stationary": ("convex", {}),
    "lookup": ("esr", {}),
    "network": ("cdqn", {"steps": 40, "width": 4}),
    "welfare": ("nsw-q", {"steps": 200}),
    "actor": ("eupg", {"steps": 200}),
}
SPECS = specs(cycles=True, horizon=3, discount=True, utilities=True, objectives=2, max_states=3)
FEW_EXAMPLES = settings(max_examples=settings().max_examples // 10)
EPISODES = 4_000


class Own(md.Policy):
    """A user's subclass, which hides what it holds."""

    def __init__(self, policy):
        self.policy = policy

    def reset(self):
        self.policy.reset()

    def act(self, observation, reward=None, mask=None):
        return self.policy.act(observation, reward, mask)


def close(value):
    return pytest.approx(np.asarray(value), rel=1e-9, abs=1e-9)


def verified(spec, policy, utility=None):
    compiled = compiled_spec(spec)
    (worth,) = run_agent(agent_from(lambda env: policy), compiled, utility, 0, None).worths
    return worth if utility else worth * compiled.program.signs


def reported(result, point, path):
    data = page_data(result, path)
    if "chain" in data:
        return worths_in(data["chain"])[point]
    return [np.dot(each["values"], each["masses"]) for each in data["details"][str(point)]["spread"]["marginals"]]


def assert_one_worth(spec, policy, stated, run):
    returns, probabilities = md.return_distribution(spec, policy)
    utility = md.evaluate(spec, policy, "u")
    # Behind a user's class, a lottery draws at random and a network is too large to copy, so both would be sampled.
    for each in (policy,) if getattr(policy, "kind", "lottery") in ("lottery", "network") else (policy, Own(policy)):
        worth = md.evaluate(spec, each)
        assert (worth, worth.evaluation) == (close(stated), "exact")
        assert verified(spec, each) == close(stated)
        assert verified(spec, each, "u") == close([utility])
    assert probabilities @ returns == close(stated)
    deviation = np.sqrt(probabilities @ (returns - stated) ** 2)
    assert (abs(run.mean - stated) <= 6 * deviation / EPISODES**0.5 + 1e-9).all()
    assert all(np.isclose(row, returns).all(axis=1).any() for row in np.unique(run.returns, axis=0))


def test_every_kind_that_a_spec_can_have_is_tried():
    assert {kind.kind for kind in KINDS} == {*RUNS, "translated"}


@pytest.mark.parametrize("kind", RUNS)
@FEW_EXAMPLES
@given(spec=SPECS, data=st.data())
def test_a_results_policy_has_one_worth(kind, spec, data, tmp_path_factory):
    if kind == "network" and not find_spec("torch"):
        pytest.skip("cdqn needs torch")
    algo, options = RUNS[kind]
    result = md.solve(spec, algo, **options)
    points = result.front if hasattr(result, "front") else [result.mean]
    point = data.draw(st.integers(0, len(points) - 1))
    assert result.policies[point].kind == kind
    assert_one_worth(spec, result.policies[point], points[point], result.simulate(point, episodes=EPISODES))
    assert reported(result, point, tmp_path_factory.getbasetemp() / "page.html") == close(points[point])


@FEW_EXAMPLES
@given(SPECS)
def test_a_lottery_has_one_worth(spec):
    result = md.solve(spec, "convex")
    choice = result.pick(point=f"0:0.25,{len(result.front) - 1}:0.75")
    stated = 0.25 * result.front[0] + 0.75 * result.front[-1]
    assert_one_worth(spec, choice.policy, stated, choice.simulate(episodes=EPISODES))


@FEW_EXAMPLES
@given(SPECS)
def test_a_rule_is_worth_what_its_policy_is(spec):
    result, compiled = md.solve(spec, weights=[1, 2]), compiled_spec(spec)
    program, policy = compiled.program, result.policy
    actions = {repr(program.named_state(row)): policy.act(row) for row in compiled.model.observations}

    def rule(state):
        return program.actions[actions[repr(dict(getattr(state, "named", state)))]]

    assert md.evaluate(spec, rule) == close(result.front[0])
    assert md.evaluate(spec, rule, "u") == close(md.evaluate(spec, policy, "u"))
