"""On awkward numbers no value is off, no `exact` is false and no bound is broken, by policy iteration in fractions."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st

import momdp_dsl as md
from tests.solvers import promises
from tests.solvers.awkward_models import models, spec_of, text_of, weightings, with_dominated_action
from tests.solvers.promises import EXACT, handicapped, solved_or_rightly_refused
from tests.solvers.rational import (
    NoEnding,
    best_point,
    controller_worth,
    fractions,
    pareto_front,
    stationary_points,
    stationary_worth,
)

LEAST_SHARE_PROVED = 0.8
# The first examples that Hypothesis draws are mostly tiny.
MORE_EXAMPLES = settings(max_examples=3 * settings().max_examples)
ACYCLIC = models(kinds=["acyclic"], most_objectives=4)


def drawn(data, strategy):
    mdp = data.draw(strategy)
    note(text_of(mdp))
    return mdp, spec_of(mdp)


def assert_mostly_proved(check):
    """`check(data)` says whether its result was proved, or gives None after a refusal."""
    verdicts = Counter()

    @MORE_EXAMPLES
    @given(st.data())
    def count(data):
        verdicts[check(data)] += 1

    count()
    answered = verdicts[True] + verdicts[False]
    assert answered >= verdicts[None], "most models are refused, so little is tested"
    assert verdicts[True] >= LEAST_SHARE_PROVED * answered, verdicts


@given(st.data())
def test_the_oracles_policy_iteration_equals_enumeration(data):
    mdp = data.draw(models(most_objectives=2))
    weights = fractions(data.draw(weightings(mdp)))
    if promises.obstacle(mdp, [weights]) is None:
        assert weights @ best_point(mdp, weights) == max(weights @ point for point in stationary_points(mdp))


def test_a_weighted_optimum_keeps_its_promises():
    def check(data):
        mdp, spec = drawn(data, models())
        weights = data.draw(weightings(mdp))
        if result := solved_or_rightly_refused(mdp, spec, weights=weights):
            promises.check_optimum(mdp, result, weights)
        return result and result.optimal

    assert_mostly_proved(check)


def test_a_convex_front_keeps_its_promises():
    def check(data):
        mdp, spec = drawn(data, models())
        if result := solved_or_rightly_refused(mdp, spec, algo="convex", time_limit=5):
            promises.check_convex(mdp, result)
        return result and result.exact

    assert_mostly_proved(check)


@given(st.data(), st.sampled_from([{"epsilon": "10%"}, {"time_limit": 1e-6}, {"time_limit": 0.005}]))
def test_a_run_that_is_cut_short_keeps_its_promises(data, options):
    mdp, spec = drawn(data, models())
    weights = data.draw(weightings(mdp))
    if "time_limit" in options and (result := solved_or_rightly_refused(mdp, spec, weights=weights, **options)):
        promises.check_optimum(mdp, result, weights)
    if result := solved_or_rightly_refused(mdp, spec, algo="convex", **options):
        promises.check_convex(mdp, result)


def test_a_pareto_front_without_cycles_equals_brute_force():
    def check(data):
        mdp, spec = drawn(data, ACYCLIC)
        result = md.solve(spec)
        promises.check_pareto(mdp, result, pareto_front(handicapped(mdp)))
        return result.exact

    assert_mostly_proved(check)


@given(st.data(), st.sampled_from([None, "5%"]))
def test_a_pareto_front_with_cycles_keeps_its_promises(data, epsilon):
    mdp, spec = drawn(data, models(kinds=["undiscounted", "discounted"]))
    if result := solved_or_rightly_refused(mdp, spec, epsilon=epsilon, time_limit=0.05):
        promises.check_pareto(mdp, result, stationary_points(handicapped(mdp)))


@MORE_EXAMPLES
@given(st.data())
def test_any_rule_is_given_its_true_worth(data):
    mdp, spec = drawn(data, models())
    actions = [data.draw(st.sampled_from(list(row))) for row in mdp.rows]
    rule = {f"s{state}": f"a{action}" for state, action in enumerate(actions)}.get
    try:
        truth = stationary_worth(mdp, actions)
    except NoEnding:
        with pytest.raises(md.MomdpError, match="may never end"):
            md.evaluate(spec, rule)
    else:
        promises.assert_is_worth(np.asarray(md.evaluate(spec, rule)), truth, mdp)


@pytest.mark.parametrize("way", ["weights", "convex", "exact"])
@given(data=st.data())
def test_a_dominated_action_changes_no_result(way, data):
    mdp, spec = drawn(data, ACYCLIC if way == "exact" else models())
    larger, larger_spec = drawn(data, with_dominated_action(mdp))
    options = {"weights": data.draw(weightings(mdp))} if way == "weights" else {"algo": way}
    before = solved_or_rightly_refused(mdp, spec, **options)
    after = solved_or_rightly_refused(larger, larger_spec, **options)
    assert (before and (before.exact, len(before.front))) == (after and (after.exact, len(after.front)))
    if before is None:
        return
    sizes = np.array([controller_worth(mdp, policy).size for policy in before.policies], float)
    within = 2 * float(EXACT) * sizes
    if way == "weights":  # policies that tie in the sum may differ in the objectives
        assert before.optimal == after.optimal
        assert abs(after.value - before.value) <= within[0] @ before.weights + before.bound - before.value
    else:
        close = (abs(after.front[:, None] - before.front) <= within).all(axis=2)
        assert close.any(axis=0).all()
        assert close.any(axis=1).all()
