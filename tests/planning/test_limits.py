"""What is left when time, work or the range of doubles runs out."""

from itertools import count

import numpy as np
import pytest

import momdp_dsl as md
from momdp_dsl.planning import capped, scalar
from momdp_dsl.planning.budget import Budget, OverBudget
from momdp_dsl.planning.certificates import margin_by_components
from momdp_dsl.planning.ending import ending_problem
from momdp_dsl.solvers import convex
from tests.planning import oracles
from tests.planning.checks import MEMORY, ORACLE_ERROR
from tests.planning.models import choice, corridor, graph_of, grid, spec_of, tangle
from tests.planning.oracles import EXACT


def terraces(seed=0, levels=5, width=30):
    """Steps along a terrace cost, and steps that may go down one gain. Every policy ends."""
    rng, model = np.random.default_rng(seed), []
    for first in range(0, levels * width, width):
        for place in range(width):
            following, below = first + place + 1, first + width + rng.integers(width)
            down = choice(rng.random(2), 0.0, [first, min(below, levels * width)], [1, 3])
            along = choice(-0.01 * rng.random(2), 0.0, [following])
            model.append([down, along] if place < width - 1 else [down])
    return [*model, [choice((1, 2), 1.0)]]


@pytest.fixture
def no_least_time(monkeypatch):
    """The grace is endless, so that a slow machine or a kernel's compilation changes nothing."""
    monkeypatch.setattr(scalar, "LEAST_SECONDS", 0)
    monkeypatch.setattr(scalar, "GRACE_SECONDS", np.inf)


@pytest.mark.parametrize("seed", range(3))
def test_the_margin_by_components_is_above_the_optimum(seed):
    model = terraces(seed)
    problem = ending_problem(graph_of(model))
    (margin,) = margin_by_components(problem.bellman, problem.graph.reward[:, 0].copy())
    assert (margin[:-1] >= oracles.optimum(model, np.array([1.0, 0.0]))[problem.origin[:-1]]).all()
    assert margin.max() <= 5 * 4 / 3 + 1.001


def test_there_is_no_margin_by_components_if_a_gain_stays_in_its_own():
    problem = ending_problem(graph_of(terraces()))
    gain = problem.graph.reward[:, 0].copy()
    gain[1] = 1e-9
    assert not list(margin_by_components(problem.bellman, gain))


@pytest.mark.usefixtures("no_least_time")
def test_a_run_with_no_time_has_a_point_and_a_true_bound():
    model, weights = terraces(), np.array([1.0, 2.0])
    spec = spec_of(model)
    result = md.solve(spec, weights=weights, time_limit=1e-6)
    assert result.stopped == "the time limit"
    assert not result.optimal
    assert result.value < oracles.optimum(model, weights)[0] <= result.bound < np.inf
    np.testing.assert_allclose(result.front[0], md.evaluate(spec, result.policy), rtol=EXACT)


@pytest.mark.usefixtures("no_least_time")
@pytest.mark.parametrize("algo", ["convex", "exact"])
def test_a_front_with_no_time_has_a_true_bound(algo):
    model = terraces()
    result = md.solve(spec_of(model), algo, time_limit=1e-6)
    assert result.stopped == "the time limit"
    assert not result.exact
    assert np.isfinite(result.epsilon).all()
    for weights in np.linspace([0, 1], [1, 0], 5):
        best = oracles.optimum(model, weights)[0]
        assert (result.front @ weights).max() - EXACT <= best <= ((result.front + result.epsilon) @ weights).max()


@pytest.mark.usefixtures("no_least_time")
@pytest.mark.parametrize("stop", [OverBudget("the work limit"), KeyboardInterrupt()], ids=["budget", "Ctrl-C"])
@pytest.mark.parametrize(
    "model", [lambda: grid(12, 1e-3), lambda: corridor(150, 1.1, 1.2), terraces], ids=["grid", "corridor", "terraces"]
)
def test_wherever_a_run_is_stopped_its_values_and_ceilings_hold(model, stop, monkeypatch):
    model, weights = model(), np.array([0.5, 0.5])
    problem, optimum = ending_problem(graph_of(model)), oracles.optimum(model, weights)
    states, looks_left = problem.origin[:-1], 0

    def spend(budget, work=0):
        nonlocal looks_left
        looks_left -= 1
        if looks_left == 0:
            raise stop

    monkeypatch.setattr(Budget, "spend", spend)
    for looks in count(1):
        looks_left = looks
        found = scalar.extremes(problem, Budget(MEMORY), weights[None])
        (best,), policy = found.solutions, np.zeros(len(model), int)
        policy[states] = problem.graph.action[best.policy[:-1]]
        values, sizes = (part[states] for part in oracles.worth(model, policy))
        assert (abs(best.values[:-1] - values) <= EXACT * sizes).all()
        assert (found.ideal[:-1, 0] >= optimum[states] - ORACLE_ERROR * sizes @ weights).all()
        if looks_left > 0:
            break
        assert found.stopped == (str(stop) or "Ctrl-C")
    assert looks > 3


def test_a_learners_plan_outlasts_a_deadline_that_has_passed(monkeypatch):
    monkeypatch.setattr(scalar, "LEAST_SECONDS", 0)
    monkeypatch.setattr(scalar, "GRACE_SECONDS", -1)
    model = tangle(40, 0.1)
    plan, note, _ = capped.capped_front(graph_of(model), 10, deadline=0.0)
    assert "the time limit" in note
    np.testing.assert_allclose(plan.points.max(axis=0), [oracles.optimum(model, unit)[0] for unit in np.eye(2)])


@pytest.mark.parametrize("reward", ["1e300", "-1e300"])
def test_a_value_past_the_largest_double_is_refused(reward):
    spec = md.loads(f"maximize gain\naction stay {{ gain += {reward}; chance 1e-12 {{ end }} }}")
    with pytest.raises(md.LimitError, match="1e308"):
        md.evaluate(spec, lambda state: "stay")


def test_convex_settles_once_its_work_is_used_up_unless_told_to_be_exact(monkeypatch):
    angles = np.linspace(0, np.pi / 2, 150)
    arc = np.column_stack([np.cos(angles), np.sin(angles)]).round(12)
    spec = spec_of([[choice(point, 1.0) for point in arc]])
    assert md.solve(spec, "convex").exact
    monkeypatch.setattr(convex, "WORK_FOR_EXACT", 1)
    settled, exact = md.solve(spec, "convex"), md.solve(spec, "convex", epsilon=0)
    assert exact.exact
    assert len(settled.front) < len(exact.front) == len(arc)
    assert not settled.exact
    assert settled.stopped is None
    assert (settled.epsilon <= 0.001).all()
    weights = np.linspace([0, 1], [1, 0], 2001).T
    assert (((settled.front + settled.epsilon) @ weights).max(axis=0) >= (arc @ weights).max(axis=0)).all()
