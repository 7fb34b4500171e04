import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import momdp_dsl as md
from momdp_dsl.model.compiled import CompiledSpec
from momdp_dsl.planning.bounded import bounded_front
from momdp_dsl.planning.budget import Budget
from momdp_dsl.planning.goal import Goal
from momdp_dsl.solvers.fronts import posed
from tests.oracles import (
    TooMany,
    brute_force_front,
    pareto,
    random_controller_values,
    same_points,
    uncovered,
    weighted_optimum,
)
from tests.random_specs import tables

EVERY_KIND = ("acyclic", "horizon", "discounted", "undiscounted")


def assert_policies_are_worth_their_points(spec, result):
    for point in np.unique(np.linspace(0, len(result.front) - 1, 12).astype(int)):
        assert md.evaluate(spec, result.policies[point]) == pytest.approx(result.front[point], abs=1e-9)


def bounded_with_no_try_for_exact(table, epsilon):
    objectives = len(table.signs)
    goal = Goal(np.full(objectives, epsilon), np.zeros(objectives, bool))
    return bounded_front(*posed(CompiledSpec(table.spec).model, Budget(2**30)), goal, Budget(2**30, work=30_000_000))


@given(tables())
def test_exact_equals_brute_force(table):
    try:
        wanted = brute_force_front(table)
    except TooMany:
        assume(False)
    spec = table.spec
    result = md.solve(spec)
    assert result.exact
    assert same_points(result.front * table.signs, wanted)
    assert result.front.tolist() == sorted(result.front.tolist())
    assert_policies_are_worth_their_points(spec, result)


@given(tables(max_states=5, max_horizon=4, objectives=(2, 4)), st.sampled_from([0.02, 0.2, 1.0]))
def test_a_bound_covers_the_exact_front(table, epsilon):
    exact = md.solve(table.spec, epsilon="100%")  # exact where that is cheap, and otherwise quick to discard
    assume(exact.exact and len(exact.front) < 3000)
    found = bounded_with_no_try_for_exact(table, epsilon)
    assert found.stopped or (found.epsilon <= epsilon).all()
    assert not uncovered(found.plan.points, exact.front * table.signs, found.epsilon + 1e-9)
    assert not uncovered(exact.front * table.signs, found.plan.points, 1e-9)


@given(tables(kinds=("discounted", "undiscounted"), objectives=(2, 3)), st.sampled_from([0.05, 0.5]))
def test_a_bound_covers_random_controllers_and_a_finer_front(table, epsilon):
    found, finer = (bounded_with_no_try_for_exact(table, bound) for bound in (epsilon, epsilon / 5))
    rivals = np.vstack([random_controller_values(table, np.random.default_rng(0), 40), finer.plan.points])
    assert not uncovered(found.plan.points, rivals, found.epsilon + 1e-9)


@given(tables(kinds=EVERY_KIND, objectives=(1, 3)))
def test_every_point_is_its_policys_value_in_every_class(table):
    spec = table.spec
    result = md.solve(spec, epsilon=0.3, time_limit=1)
    assert_policies_are_worth_their_points(spec, result)
    front = result.front * table.signs
    assert len(pareto(front)) == len(front)
    assert not uncovered(front, random_controller_values(table, np.random.default_rng(1), 40), result.epsilon + 1e-9)
    for unit in np.eye(len(table.signs)):
        assert (front @ unit).max() == pytest.approx(weighted_optimum(table, unit), abs=1e-7)


@given(tables(kinds=EVERY_KIND, objectives=(2, 6), max_states=5), st.sampled_from([None, 0.1]))
def test_the_convex_front_gives_a_linear_programs_optima(table, epsilon):
    spec = table.spec
    result = md.solve(spec, "convex", epsilon=epsilon)
    front = result.front * table.signs
    assert result.exact if epsilon is None else (result.epsilon <= epsilon).all()
    assert len(pareto(front.round(9))) == len(front)
    assert_policies_are_worth_their_points(spec, result)
    for weights in np.random.default_rng(0).dirichlet(np.full(len(table.signs), 0.5), 6):
        best = (front @ weights).max()
        assert best - 1e-7 <= weighted_optimum(table, weights) <= best + weights @ result.epsilon + 1e-7
    for vertex, corners in zip(front, result.weights, strict=True):
        assert corners @ vertex == pytest.approx((corners @ front.T).max(axis=1), abs=1e-9)
        assert (front @ corners.mean(axis=0) >= vertex @ corners.mean(axis=0) - 1e-13).sum() == 1
