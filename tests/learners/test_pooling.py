"""Counts are shared between steps just where the step changes nothing."""

import numpy as np
import pytest

import momdp_dsl as md
from benchmarks.hard_fronts import CASES, worst_regret
from momdp_dsl.compiler.lowering import compile_spec
from momdp_dsl.envs.world import world_of_program
from momdp_dsl.learners.pq import PqLearner, PqOptions
from momdp_dsl.learners.pq.pooling import Pooling

HORIZON = 40


def walk(up="0.5", pay="0", extra=""):
    return md.loads(f"""
        maximize gain; minimize cost; horizon {HORIZON}
        var x: 0..19 = 0
        action move(far: 1..3) {{
          let noise ~ uniform(0, 4)
          gain += x + noise
          cost += far + noise + ({pay})
          chance {up} {{ x = (x + far) % 20 }} else {{ x = (x + 19) % 20 }}
        }}
        {extra}
    """)


def learner_of(spec, steps=30_000, seed=0):
    return PqLearner(world_of_program(compile_spec(spec), seed), PqOptions(steps=steps, seed=seed))


def pooled(spec, **options):
    learner = learner_of(spec, **options)
    learner.advance()
    return Pooling(learner.experience, HORIZON)


def rows_of(counts):
    """Per choice: x, the step and the action."""
    return *counts.observations.repeat(np.diff(counts.choice_start)[:-1], axis=0).T, counts.action[:-1]


@pytest.mark.parametrize(
    "spec",
    [
        walk(),
        walk(extra="action dash { chance 0.002 { cost += 1e6; end } }"),
        walk(extra="finally { gain += 100 * x }"),
    ],
    ids=["plain", "rare catastrophe", "last step"],
)
def test_a_step_that_changes_nothing_is_pooled(spec):
    assert all(pooled(spec, seed=seed).is_step_free for seed in range(10))


@pytest.mark.parametrize(
    "pay",
    [
        "0.5 if now >= 30 else 0",
        "0.5 if now % 7 == 2 else 0",
        "2 if now == 11 else 0",
        "(1 if (now >= 20) == (x % 2 == 0) else -1)",
        "9 if now >= 25 and x == 7 and far == 1 else 0",
    ],
)
def test_a_reward_that_goes_by_the_step_is_estimated_so(pay):
    counts = pooled(walk(pay=pay), steps=100_000).counts()
    x, now, action = rows_of(counts)
    paid = np.array(
        [eval(pay, {"x": each[0], "now": each[1], "far": each[2] + 1}) for each in zip(x, now, action, strict=True)]
    )
    errors = -counts.reward[:-1, 1] - (action + 1 + 2 + paid)
    for amount in np.unique(paid):
        assert abs(errors[paid == amount].mean()) < 0.2 * np.ptp(paid)
    assert np.median(counts.visits) > 500  # the moves are still pooled, as a step alone has about 40


@pytest.mark.parametrize("up", ["(0.55 if now >= 30 else 0.5)", "(0.4 + 0.2 * (now % 2))", "(0.3 + now / 100)"])
def test_dynamics_that_go_by_the_step_are_estimated_so(up):
    pooling = pooled(walk(up=up), steps=100_000)
    counts = pooling.counts()
    x, now, _ = rows_of(counts)
    starts = counts.outcome_start[:-1]
    went_down = counts.observations[counts.target[: starts[-1]], 0] == ((x + 19) % 20).repeat(np.diff(starts))
    shares = 1 - np.add.reduceat(counts.times[: starts[-1]] * went_down, starts[:-1]) / counts.visits
    assert not pooling.is_step_free
    for step in (5, 6, 35, 36):
        assert shares[now == step].mean() == pytest.approx(eval(up, {"now": step}), abs=0.03)


def test_an_action_that_comes_and_goes_is_planned_only_where_it_is_offered():
    counts = pooled(walk(extra="action market when now % 5 == 0 { gain += 50 }"), steps=2_000).counts()
    _, now, action = rows_of(counts)
    assert set(now[action == 3] % 5) == {0}
    assert len(now) > 2_000  # so most of them were guessed


@pytest.mark.parametrize("slip", [0, 0.2])
def test_a_prize_at_one_step_alone_is_found(slip):
    spec = md.loads(f"""
        maximize prize; minimize effort; horizon 30
        var x: 0..9 = 0
        action right when x < 9 {{ effort += 1; chance 1 - {slip} {{ x += 1 }} }}
        action left when x > 0 {{ effort += 1; x -= 1 }}
        action dig {{ if x == 7 and now == 21 {{ prize += 1 }} }}
    """)
    assert worst_regret(md.solve(spec, "pq", steps=60_000, set_size=16), md.solve(spec, "convex")) < 0.001


def test_a_seed_fixes_a_pooled_result_wherever_the_run_pauses():
    whole, paused = learner_of(walk()), learner_of(walk())
    for steps in (1, 2, 41, 1_025, 9_999):
        paused.advance(steps)
        assert paused.snapshot(set_size=2).steps == steps
    for run in (whole, paused):
        run.advance()
    np.testing.assert_array_equal(whole.snapshot(set_size=2).estimates, paused.snapshot(set_size=2).estimates)


def test_a_long_inventory_is_learned_in_100_000_steps():
    case = CASES["long_inventory-100000"]
    learned = case.solved("pq", steps=case.steps)
    assert worst_regret(learned, case.solved("convex", epsilon=case.epsilon)) <= 0.02
    holes = (np.abs(np.diff(learned.front, axis=0)) / np.ptp(learned.front, axis=0)).min(axis=1)
    assert holes.max() < 0.05  # hybrids fill the edges between the vertices
