"""What only models of very many edges do: start evaluations from the search's values, and share out sweeps."""

import numpy as np
import pytest

from momdp_dsl.planning import bellman, budget, values
from momdp_dsl.planning.ending import ending_problem
from momdp_dsl.planning.policy_iteration import MOST_EDGES_TO_POLISH
from tests.planning import oracles
from tests.planning.checks import MEMORY, assert_solved
from tests.planning.models import choice, graph_of, grid, tangle

pytestmark = pytest.mark.usefixtures("first_rung")


@pytest.fixture(scope="module")
def dense():
    """Each policy has too many edges to be polished. Its objectives have gains, losses, and both."""
    model = tangle(500, 0.01, successors=280)
    assert sum(min(len(one.onward) for one in state) for state in model) > MOST_EDGES_TO_POLISH
    return [[one._replace(reward=(*one.reward, -abs(sum(one.reward)))) for one in state] for state in model]


@pytest.mark.parametrize("weights", [(0.5, 0.2, 0.3), (0, 0, 1), (1, 1e-12, 0)])
def test_the_searchs_values_are_a_head_start_for_an_evaluation(dense, weights, monkeypatch):
    prove, guesses = values._Prover._prove, []

    def noting(prover, iteration, row, guess, budget):
        if guess is not None:
            guesses.append((row, guess.copy()))
        return prove(prover, iteration, row, guess, budget)

    monkeypatch.setattr(values._Prover, "_prove", noting)
    (best,) = assert_solved(dense, weights).solutions
    ((row, guess),) = guesses
    gains_and_losses = np.hstack([best.sizes + best.values, best.sizes - best.values]) / 2
    np.testing.assert_allclose(guess, gains_and_losses[:, row], rtol=1e-6)


@pytest.mark.parametrize("wrong", [-1e6, 1e6, np.nan])
def test_a_wrong_hint_changes_no_value(dense, wrong):
    problem = ending_problem(graph_of(dense))
    policy = problem.graph.choice_start[:-1]
    hint = values.Hint(np.ones(3), np.full(len(policy), wrong), values.Experience())
    chain, reward = problem.bellman.under(policy), problem.graph.reward[policy]
    found = values.proved_values(chain, reward, budget.Budget(MEMORY), hint=hint)
    true, sizes = oracles.worth(dense, [0] * len(dense))
    assert (abs(found.values[:-1] - true) <= oracles.EXACT * sizes).all()


@pytest.mark.parametrize("model", [lambda: tangle(400, 0.01), lambda: grid(20, 0.01)], ids=["tangle", "grid"])
def test_shared_sweeps_are_right_and_alike_on_any_number_of_threads(model, monkeypatch):
    model = model()
    model[5].append(choice((1, 1), 0.0, [len(model)]))
    model.append([choice((30, 30), 1.0)])
    monkeypatch.setattr(bellman, "EDGES_PER_SHARE", 500)
    before, shared, after = ending_problem(graph_of(model)).bellman.stages
    assert min(len(before[0]), len(after[0]), len(shared) - 1) > 0
    found = []
    for threads in (1, 3):
        monkeypatch.setattr(budget, "THREADS", threads)
        found.append(assert_solved(model, (0.5, 0.5)))
    np.testing.assert_array_equal(found[0].ideal, found[1].ideal)
    np.testing.assert_array_equal(found[0].solutions[0].values, found[1].solutions[0].values)


def test_shared_sweeps_alone_reach_the_optimum(monkeypatch):
    monkeypatch.setattr(bellman, "EDGES_PER_SHARE", 500)
    monkeypatch.setattr(budget, "THREADS", 3)
    model = tangle(400, 0.5)
    problem = ending_problem(graph_of(model))
    assert len(problem.bellman.stages[1]) > 1
    reward, policy, found = problem.graph.reward[:, 0].copy(), problem.ending_policy.copy(), np.zeros(len(model) + 1)
    for _ in range(50):
        problem.bellman.sweep(reward, found, policy, bellman.Tolerance(0 * found, 0.0), 2, budget.Budget(MEMORY))
    optimum = oracles.optimum(model, np.array([1.0, 0.0]))
    np.testing.assert_allclose(found[:-1], optimum, atol=oracles.EXACT)
    np.testing.assert_allclose(oracles.worth(model, problem.graph.action[policy[:-1]])[0][:, 0], optimum)
