import numpy as np
import pytest

import momdp_dsl as md
from momdp_dsl.learners.pq.learner import PqLearner
from momdp_dsl.verification.grading import Answer, grade
from momdp_dsl.verification.truth import Optimum
from tests.verification.test_expectations import SEGMENT

RANGES = np.array([10.0, 100.0])


def graded(worths, estimates=(), epsilon=0.0, error=None):
    """The front is (0, 100) and (10, 0), and the tolerance is 10%."""
    optimum = Optimum(np.array([[0.0, 100], [10, 0]]), epsilon * RANGES, np.ones(2), np.full(2, 1e-9))
    worths, estimates = (None if rows is None else np.reshape(rows, (-1, 2)) * 1.0 for rows in (worths, estimates))
    errors = None if error is None else np.tile(error * RANGES, (len(worths), 1))
    return grade(Answer(worths, estimates, errors), optimum, RANGES, 0.1, 0.0)


@pytest.mark.parametrize(
    ("worths", "doubt", "verdict"),
    [
        ([(0, 90), (9, 0)], {}, "pass"),
        ([(0, 89), (9, 0)], {}, "fail"),
        ([(0, 90), (8.9, 0)], {}, "fail"),
        ([], {}, "fail"),
        *(
            ([(0, 100), (first, 0)], doubt, verdict)
            for doubt in ({"epsilon": 0.04}, {"error": 0.01})
            for first, verdict in [(9.5, "pass"), (9.3, "unsettled"), (8.5, "fail")]
        ),
        ([(0, 100), (8.7, 0)], {"error": 0.01}, "unsettled"),
        ([(0, 100), (8.7, 0)], {"epsilon": 0.04}, "fail"),
    ],
)
def test_a_verdict_holds_for_all_that_is_in_doubt(worths, doubt, verdict):
    assert graded(worths, **doubt).verdict == verdict


def test_estimates_are_reported_apart_and_decide_nothing():
    boastful, modest = graded([(0, 100), (10, 0)], [(0, 109), (12, 0)]), graded([(0, 100)], [(0, 100), (10, 0)])
    assert (boastful.verdict, boastful.overclaimed) == ("pass", [[12, 0]])
    assert (modest.verdict, modest.missing, modest.gap) == ("fail", [[10, 0]], pytest.approx(1))


@pytest.mark.parametrize(("first", "verdict"), [(10.9, "pass"), (11.2, "unsettled"), (11.5, "fail")])
def test_values_without_policies_must_be_achievable(first, verdict):
    check = graded(None, [(0, 100), (first, 0)], epsilon=0.04)
    assert (check.verdict, check.evaluation) == (verdict, "unchecked")
    assert check.false == ([[first, 0]] if verdict == "fail" else [])
    assert "not checked" in str(check)


@pytest.mark.parametrize(
    ("actions", "gap"),
    [
        ("action near { r += 999; end }; action best { r += 1000; end }; action worst { r += 990; end }", 0.1),
        ("action near { r -= 1; end }; action best { end }; action loop { r -= 4 }", 1),
        ("action near { r -= 1; end }; action best { end }; action ruin { r -= 1e12; end }", 1),
        ("action only { end }", 0),
    ],
)
def test_an_objective_without_a_range_on_the_front_borrows_one(actions, gap):
    (check,) = md.verify(md.loads(f"maximize r; {actions}"), agent=lambda env: lambda observation: 0).checks
    assert (check.gap, check.verdict) == (pytest.approx(gap, abs=1e-8), "fail" if gap else "pass")


@pytest.mark.parametrize(("tolerance", "verdict"), [(0.26, "pass"), ("25%", "pass"), (0.24, "fail")])
def test_the_tolerance_is_a_share_of_a_utilitys_range(tolerance, verdict):
    spec = md.loads("minimize r; utility u = 108 - 2 * r; action go(n: 0..2) { r += [5, 4, 6][n]; end }")
    (check,) = md.verify(spec, agent=lambda env, utility: lambda observation: 0, tolerance=tolerance).checks
    assert (check.verdict, check.gap) == (verdict, pytest.approx(0.25))
    assert check.missing == ([[100]] if verdict == "fail" else [])


def test_a_learner_is_not_passed_on_a_bound_that_is_wider_than_the_tolerance():
    spec = md.loads(SEGMENT)
    tolerance = 0.9 * md.solve(spec, epsilon=0.4).epsilon.max() / 2  # each range is 2
    (check,) = md.verify(spec, algo="pq", steps=5_000, epsilon=0.4, tolerance=tolerance).checks
    assert check.gap < tolerance
    assert check.verdict == "unsettled"
    assert "--epsilon" in str(check)


def test_cdqn_is_graded_on_each_utility_and_skips_a_spec_without_one():
    pytest.importorskip("torch")
    report = md.verify("fair_lottery", "terrain", algo="cdqn", steps=1_500, constants={"discount": 1})
    assert [(check.name, check.verdict) for check in report.checks] == [
        ("cdqn, utility fairness, seed 0", "pass"),
        ("", "skipped"),
    ]


def test_ctrl_c_gives_no_verdict(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(PqLearner, "_limit_passed", interrupt)
    with pytest.raises(KeyboardInterrupt):
        md.verify("space_traders", algo="pq")
