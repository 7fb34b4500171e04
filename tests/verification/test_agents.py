import random
import sys
import threading
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from hypothesis import given

import momdp_dsl as md
from momdp_dsl.evaluation import foreign, sampling
from momdp_dsl.evaluation.evaluator import mean_worth, tickets_in
from momdp_dsl.model.compiled import CompiledSpec
from momdp_dsl.testing import specs

# The front is (1, 3) and (4, 6), with `cost` minimised.
FORK = md.loads("""
    maximize gain; minimize cost
    var leg: 0..2 = 0
    terminal when leg == 2
    action cheap { gain += leg; cost += 1.5; leg += 1 }
    action dear when leg == 0 { chance 0.5 { gain += 6 }; cost += 4.5; leg += 1 }
""")
COIN = md.loads("maximize r; action no { end }; action yes { r += 1; end }")


def checked(agent, spec=FORK, **options):
    return md.verify(spec, agent=agent, **options).checks[-1]


def always(action):
    return lambda observation: action


class Wrapped:
    """One of our policies, disguised as a user's."""

    def __init__(self, policy):
        self.policy = policy

    def reset(self):
        self.policy.reset()

    def act(self, observation, reward, mask):
        return self.policy.act(observation, reward, mask)


@pytest.fixture
def few_samples(monkeypatch):
    monkeypatch.setattr(sampling, "FOREIGN", sampling.FOREIGN._replace(most=2_000, longest=2_000))
    monkeypatch.setattr(foreign, "MAX_COPIED_BYTES", 500_000)


@pytest.mark.parametrize(
    ("agent", "evaluation"),
    [
        (lambda env: md.solve(FORK), "exact"),
        (lambda env: md.solve(FORK).policies, "exact"),
        (lambda env: map(Wrapped, md.solve(FORK).policies), "exact"),
        (lambda env: [always(0), always(np.array([1]))], "exact"),
        (lambda env: [always(0), lambda observation, action_mask: np.flatnonzero(action_mask)[-1]], "exact"),
        (lambda env: [always(0), lambda seen, gained, offered: offered[1]], "exact"),
        (lambda env: [partial(lambda lock, action, _: action, threading.Lock(), action) for action in (0, 1)], "exact"),
        (lambda env: {(1, -3): always(0), (4, -6): always(1)}, "exact"),
        (lambda env: [(always(0), np.array([1, -3])), (always(1), [4, -6])], "exact"),
        (lambda env: {(1, -3), (4, -6)}, "unchecked"),
        (lambda env: np.array(env.pareto_front(1)), "unchecked"),
    ],
)
def test_every_shape_of_answer(agent, evaluation):
    check = checked(agent, tolerance=0)
    assert (check.verdict, check.evaluation, check.overclaimed) == ("pass", evaluation, [])


def test_policies_are_graded_and_not_what_is_said_of_them():
    check = checked(lambda env: {(1, -3): always(0), (9, -6): always(0)})
    assert (check.verdict, check.missing, check.overclaimed) == ("fail", [[4, 6]], [[9, 6]])


@given(specs(cycles=True, horizon=True, discount=True, objectives=2, max_states=3))
def test_a_policy_that_is_explored_from_outside_has_its_true_value(spec):
    result, compiled = md.solve(spec, epsilon=2), CompiledSpec(spec)
    middle = len(result.front) // 2
    found = mean_worth(compiled, tickets_in(compiled.program, Wrapped(result.policies[middle])))
    assert found.standard_error is None
    assert found.value * compiled.program.signs == pytest.approx(result.front[middle], abs=1e-9)


def test_an_agent_that_takes_a_utility_is_graded_on_it():
    def agent(env, utility):
        assert (utility([2, 3]), utility(np.array([[2, 3], [1, 0]])).tolist()) == (2, [2, 0])
        return Wrapped(md.solve("make_amends", "esr").policy), 1.0

    check = checked(agent, "make_amends", tolerance=0)
    assert (check.verdict, check.evaluation, check.name[-24:]) == ("pass", "exact", "utility fairness, seed 0")
    assert checked(lambda env: md.solve("make_amends").policies, "make_amends", utility="fairness").verdict == "fail"
    assert checked(lambda env: 1.5, "make_amends", utility="fairness").false == [[1.5]]


@pytest.mark.usefixtures("few_samples")
def test_policies_that_copies_would_misjudge_are_simulated():
    class Locked:
        def reset(self):
            self.lock = threading.Lock()

        def act(self, observation):
            return 1

    class Drawing:
        def __init__(self):
            self.random = np.random.default_rng(0)

        def reset(self):
            pass

        def act(self, observation):
            return self.random.integers(2)

    turns = iter([0, 1] * 10_000)
    for policy, gap in [
        (Locked(), 0),
        (Drawing(), 0.5),
        (lambda _: random.randrange(2), 0.5),
        (lambda _: next(turns), 0.5),
    ]:
        check = checked(lambda env, policy=policy: policy, COIN)
        assert (check.evaluation, check.gap) == ("monte carlo", pytest.approx(gap, abs=0.05))
        assert check.verdict == ("fail" if gap else "pass")
    assert checked(lambda env: Drawing(), COIN, tolerance=0.5).verdict == "unsettled"


@pytest.mark.usefixtures("few_samples")
def test_endless_memory_is_simulated_and_an_endless_policy_is_left_out():
    class Counting:
        def reset(self):
            self.steps = 0

        def act(self, observation):
            self.steps += 1
            return 0

    text = "maximize r; action stay { r -= 1 }; action leave { r -= 5; end }"
    for policy in (always(0), Counting()):
        check = checked(lambda env, policy=policy: policy, md.loads(text))
        assert (check.verdict, check.summary) == ("fail", "learned no policy that is sure to end")
    check = checked(lambda env: Counting(), md.loads(text + "; discount 0.5"), tolerance=1e-9)
    assert (check.verdict, check.evaluation) == ("pass", "monte carlo")


def test_the_agent_gets_what_it_asks_for_and_repeats_with_its_seed():
    calls = []

    def agent(env, *, seed, steps, gamma):
        assert env.spec.id.startswith("momdp/")
        env.reset()
        draws = random.random(), np.random.random(), env.np_random.random(), env.action_space.np_random.random()
        calls.append((seed, steps, gamma, env.reward_dim, *draws))
        return []

    for _ in range(2):
        md.verify(FORK, agent=agent, seed=5, seeds=2, steps=7, constants={"discount": 0.5})
    assert [call[:4] for call in calls[:2]] == [(5, 7, 0.5, 2), (6, 7, 0.5, 2)]
    assert calls[:2] == calls[2:]
    assert not set(calls[0][4:]) & set(calls[1][4:])


def test_the_budget_of_steps_is_held():
    def agent(env, taking):
        env.reset()
        with suppress(Exception):
            cuts.append([env.step(0)[3] for _ in range(taking)])
        return [always(0)]

    spec, cuts = md.loads("maximize r; discount 0.5; action go {}"), []
    assert checked(lambda env: agent(env, 3), spec, steps=3).verdict == "pass"
    assert "past its 3 steps" in checked(lambda env: agent(env, 4), spec, steps=3).summary
    assert cuts == [[False, False, True]]


@pytest.mark.parametrize(
    ("agent", "says"),
    [
        (lambda env: 1 / 0, f"the agent raised ZeroDivisionError: division by zero\n  {__file__}:"),
        (lambda env: sys.exit(0), "the agent raised SystemExit"),
        (lambda env: (1 / 0 for _ in "a"), "the agent raised ZeroDivisionError"),
        (lambda env: env.step(7), "the agent raised"),
        (lambda env: None, "it returned None, which is neither a policy nor a vector of 2"),
        (lambda env: [(1, 2, 3)], "neither a policy nor a vector"),
        (lambda env: [(1, np.nan)], "neither a policy nor a vector"),
        (lambda env: [], "learned nothing"),
        (lambda env: lambda observation: {0: 0}[observation[0]], "a policy raised KeyError"),
        (lambda env: always(2), "a policy chose 2"),
        (lambda env: always(-1), "a policy chose -1"),
        (lambda env: always(0.5), "a policy chose 0.5"),
        (lambda env: md.solve("deep_sea_treasure"), "does not fit"),
    ],
)
def test_an_agents_fault_fails_its_check(agent, says):
    report = md.verify(FORK, agent=agent)
    assert report.exit_code == 1
    assert says in report.checks[0].summary


def test_a_crash_in_a_rare_state_is_found():
    spec = md.loads("maximize r; var x: 0..1 = 0; action go { chance 1e-9 { x = 1 } else { end } }")
    assert "KeyError" in checked(lambda env: lambda observation: {0: 0}[observation[0]], spec).summary
