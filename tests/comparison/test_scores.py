"""Scores against answers worked out by hand, or by another route."""

import math

import numpy as np
import pytest
from scipy import stats

import momdp_dsl as md
from momdp_dsl.comparison.summaries import estimate
from momdp_dsl.pareto.indicators import uniform_weights

# In maximised signs the front is (0, 0), (1, -3) and (4, -4). Weights cannot find the middle one.
DENT = """
maximize gain
minimize cost
action rest { end }
action some { gain += 1; cost += 3; end }
action all { gain += 4; cost += 4; end }
utility net = 2 * gain - cost
"""


def only(rows, **wanted):
    (row,) = (row for row in rows if wanted.items() <= row.items())
    return row


def test_a_front_that_lacks_a_point():
    found = md.compare(md.loads(DENT), algo=["convex", "exact"])
    convex, exact = found.scores
    assert only(found.truths)["reference"] == pytest.approx([-0.4, 4.4])  # a tenth of each range beyond the worst
    assert convex["hypervolume"] == pytest.approx(0.4 * 4.4 + 4 * 0.4)
    assert exact["hypervolume"] == only(found.truths)["hypervolume"] == pytest.approx(convex["hypervolume"] + 1)
    assert (convex["additive_epsilon"], convex["gap"], convex["cardinality"]) == (1, 0.25, 2)
    assert convex["igd"] == pytest.approx(math.sqrt(10) / 3)
    assert convex["utility_loss"] == 0
    assert convex["seconds_to_target"] is None
    assert (exact["additive_epsilon"], exact["igd"], exact["gap"], exact["cardinality"]) == (0, 0, 0, 3)
    assert exact["seconds_to_target"] == exact["seconds"]


def test_utility_loss_is_the_mean_over_weights():
    row = only(md.compare(md.loads(DENT + "reference (-1, 5)"), algo="pq", seeds=1, steps=1).scores)
    # One step tries one action. With weight w on the gain, the best is worth max(0, 8w - 4), or 1 on average.
    volume_and_loss = {(5, 1), (4, 2)}  # of rest or all, and of some
    assert (row["hypervolume"], round(row["utility_loss"], 9)) in volume_and_loss


@pytest.mark.parametrize("objectives", [1, 2, 3, 6])
def test_weights_are_uniform_on_the_simplex(objectives):
    weights = uniform_weights(1000, objectives)
    assert weights.min() >= 0
    assert weights.sum(axis=1) == pytest.approx(1)
    if objectives > 1:
        assert all(stats.kstest(column, stats.beta(1, objectives - 1).cdf).statistic < 0.05 for column in weights.T)


def test_the_interval_is_students():
    values = [3.0, 7.5, 4.0, 9.0]
    low, high = stats.ttest_1samp(values, 0).confidence_interval(0.95)
    assert estimate([*values, None]) == pytest.approx((4, 5.875, low, high))
    assert estimate([2.0, None]) == (1, 2, None, None)
    assert estimate([None]) == (0, None, None, None)


def test_checkpoints_are_true_worths_and_do_not_disturb_the_learner():
    found = md.compare("space_traders", algo="pq", seeds=2, seed=4, steps=450, every=150, target=0)
    truth = md.solve("space_traders").front
    assert [(row["seed"], row["steps"]) for row in found.curves] == [(s, n) for s in (4, 5) for n in (150, 300, 450)]
    for row in found.curves:
        alone = md.solve("space_traders", "pq", seed=row["seed"], steps=row["steps"])
        distances = np.linalg.norm(truth[:, None] - alone.front, axis=2).min(axis=1)
        assert (row["cardinality"], row["episodes"]) == (len(alone.front), alone.episodes)
        assert row["igd"] == pytest.approx(distances.mean(), abs=1e-9)
    for row, run in zip(found.scores, found.to_json()["runs"], strict=True):
        alone = md.solve("space_traders", "pq", seed=row["seed"], steps=450)
        assert run | {"seconds": 0} == alone.to_json() | {"seconds": 0}


def test_steps_to_target_are_those_of_the_first_checkpoint_that_reaches_it():
    found = md.compare("deep_sea_treasure", algo="pq", seeds=1, steps=2_000, target="30%")
    assert [row["steps"] for row in found.curves] == [100, 150, 200, 300, 500, 700, 1_000, 1_500, 2_000]
    first = next(row for row in found.curves if row["gap"] is not None and row["gap"] <= 0.3)
    assert 100 < first["steps"] < 2_000
    row = only(found.scores)
    assert (row["steps_to_target"], row["seconds_to_target"]) == (first["steps"], first["seconds"])
    assert row["hypervolume"] == 535


def test_regret_is_in_the_utilitys_units_and_the_gap_a_share_of_its_range():
    found = md.compare(md.loads(DENT), algo=["esr", "cdqn"], seeds=4, steps=1)
    assert (only(found.truths)["optimum"], only(found.truths)["ranges"]) == (4, [4])
    assert {row["regret"] for row in found.scores} > {0}  # one step teaches nothing
    for row, run in zip(found.scores, found.runs, strict=True):
        assert row["expected_utility"] == md.evaluate(run.spec, run.policy, "net")
        assert (row["regret"], row["gap"]) == (4 - run.utility, (4 - run.utility) / 4)


def test_without_a_ground_truth_the_best_found_stands_in_and_is_named():
    gains_without_limit = "maximize a; minimize b; action more { a += 1; b += 1 }; action stop { b += 1; end }"
    found = md.compare(md.loads(gains_without_limit), algo="pq", seeds=1, steps=200)
    assert (found.failures, only(found.scores)["truth"], only(found.scores)["gap"]) == ([], "best found", 0)
    assert only(found.scores)["steps_to_target"] is None  # the best run would always reach it
    assert "No ground truth: `a` can be improved without limit" in str(found)


def test_a_bounded_truth_states_its_bound():
    found = md.compare("workshop", algo="convex", epsilon="2%")
    truth = only(found.truths)
    assert truth["epsilon"] == md.solve("workshop", epsilon="2%").epsilon.tolist()
    assert (truth["truth"], "a front within (" in str(found)) == ("bounded", True)


def test_beating_a_bounded_truth_is_not_marked_down():
    coarse, fine = md.compare("workshop", algo=["exact", "exact:epsilon=1%"], epsilon="20%").scores
    assert fine["hypervolume"] > coarse["hypervolume"]
    assert all(fine[name] < coarse[name] for name in ("gap", "igd", "additive_epsilon"))


def test_a_short_time_limit_is_not_the_truths():
    found = md.compare("drifting_treasure", algo="exact", constants={"columns": 5}, time_limit=1e-6)
    assert (only(found.truths)["truth"], only(found.truths)["points"]) == ("exact", 3_294)
    assert only(found.scores)["stopped"]


def test_a_hypervolume_that_would_take_hours_is_left_out():
    arms = "maximize a, b, c, d, e, f, g; reference (-1, -1, -1, -1, -1, -1, -1); const n = 9; horizon n\n"
    arms += "\n".join(f"action pay_{name} {{ {name} += 1 }}" for name in "abcdefg")
    large = md.solve(md.loads(arms))
    assert (len(large.front), large.hypervolume) == (math.comb(9 + 6, 6), None)
    assert "No hypervolume" in str(large)
    assert md.solve(md.loads(arms, {"n": 1})).hypervolume == 1 + 7


def test_a_learner_with_no_policy_has_no_distance_and_does_not_reach_the_target():
    corridor = md.loads("maximize a, b; var x: 0..50 = 0; terminal when x == 50; action go { x += 1; a += 1 }")
    row = only(md.compare(corridor, algo="pq", seeds=1, steps=10).scores)
    assert (row["cardinality"], row["hypervolume"], row["gap"], row["steps_to_target"]) == (0, 0, None, None)
