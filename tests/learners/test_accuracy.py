"""The default update, held to the true fronts."""

import numpy as np
import pytest
from hypothesis import given, settings

import momdp_dsl as md
from benchmarks.pq import CASES, SEEDS, error, signs_of
from momdp_dsl.pareto.indicators import additive_epsilon
from tests.random_specs import tables


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case_meets_its_target(case):
    # The default budget takes millions of steps; the benchmark runs it on every seed.
    scores = [case.run(seed)[0] for seed in (SEEDS if case.steps else SEEDS[:1])]
    assert all(map(case.met_by, scores)), scores


@pytest.mark.parametrize(
    "name", ["doomed_jackpot", "endless_segment", "fair_gamble", "free_coin", "last_step", "retry_or_wait"]
)
def test_corner(name):
    learned = md.solve(f"corners/{name}", "pq", steps=100_000)
    assert learned.unending == 0
    assert error(learned, md.solve(f"corners/{name}")) <= 0.02


def test_a_fair_cycle_is_not_taken_for_a_gain():
    for seed in SEEDS:
        assert md.solve("corners/fair_gamble", "pq", steps=2_000, seed=seed).front.tolist() == [[0, 1]]


def test_the_default_budget_crosses_a_slow_corridor():
    spec = md.loads("""
        maximize prize; minimize time
        var x: 0..1000 = 0
        action quit { end }
        action push { time += 1; chance 0.2 { x += 1 }; if x == 1000 { prize += 1; end } }
    """)
    assert md.solve(spec, "pq", set_size=8).front[-1] == pytest.approx([1, 5000])


def test_the_default_budget_is_smaller_without_chance():
    assert md.solve("deep_sea_treasure", "pq").steps < 200_000 < md.solve("space_traders", "pq").steps


@given(tables(kinds=("acyclic", "horizon", "undiscounted"), chance=False))
def test_without_chance_the_front_is_exact(table):
    exact = md.solve(table.spec)
    np.testing.assert_allclose(md.solve(table.spec, "pq", steps=2_000).front, exact.front, atol=1e-9)


@settings(max_examples=settings().max_examples // 2)
@given(tables(kinds=("acyclic", "horizon"), chance=False))
def test_without_chance_stamps_find_the_exact_front(table):
    learned = md.solve(table.spec, "pq", update="stamps", steps=5_000)
    np.testing.assert_allclose(learned.front, md.solve(table.spec).front, atol=1e-9)


@given(tables(kinds=("acyclic", "horizon", "discounted", "undiscounted"), objectives=(1, 2), max_states=3))
def test_with_chance_the_front_is_close_and_never_too_good(table):
    truth, learned = md.solve(table.spec), md.solve(table.spec, "pq", steps=200_000)
    signs = signs_of(truth)
    # Rewards span 8 units, and a return adds several. Fronts may be single points, so their own range is no scale.
    scale = np.maximum(np.abs(truth.front).max(axis=0), 8.0)
    assert additive_epsilon(learned.front * signs, truth.front * signs, scale) <= 0.01
    assert additive_epsilon(truth.front * signs + truth.epsilon, learned.front * signs, scale) <= 1e-9
