import pytest

import momdp_dsl as md

CHOICE = """
maximize gain; minimize cost
reference (0, 5)
action small { reward (1, 1); end }
action large { reward (3, 4); end }
action waste { reward (1, 4); end }
utility net = gain - 2 * cost
"""
# Its front is the whole segment a + b = 2, whose hypervolume is 2.
SEGMENT = "maximize a, b; discount 0.5; reference (0, 0); action left { a += 1 }; action right { b += 1 }\n"


def checked(text, **options):
    (check,) = md.verify(md.loads(text), **options).checks
    return check


@pytest.mark.parametrize(
    ("claim", "verdict", "missing", "false"),
    [
        ("front [(3, 4), (1, 1)]", "pass", [], []),
        ("front [(3, 4), (1, 1)] within 0", "pass", [], []),
        ("front [(3.1, 3.9), (1, 1)] within 0.1", "pass", [], []),
        ("front [(3.1, 3.9), (1, 1)] within 0.09", "fail", [[3, 4]], [[3.1, 3.9]]),
        ("front [(1, 1)]", "fail", [[3, 4]], []),
        ("front [(1, 1), (3, 4), (1, 4)]", "fail", [], [[1, 4]]),
        ("front [(1, -1), (3, 4)]", "fail", [[1, 1]], [[1, -1]]),
        ("front [(1e308, 1), (3, 4)] within 0", "fail", [[1, 1]], [[1e308, 1]]),
        ("front []", "fail", [[1, 1], [3, 4]], []),
        ("hypervolume 6 within 0", "pass", [], []),
        ("hypervolume 6.00001", "fail", [], []),
        ("hypervolume 5.99999", "fail", [], []),
        ("utility net = -1", "pass", [], []),
        ("utility net = -5", "fail", [], []),
    ],
)
def test_claims_about_an_exact_answer(claim, verdict, missing, false):
    check = checked(f"{CHOICE}expect {claim}")
    assert (check.verdict, check.missing, check.false) == (verdict, missing, false)


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("front [(i / 50, 2 - i / 50) for i in 0..100] within 0.011", "unsettled"),
        ("front [(0, 2), (2, 0)]", "fail"),
        ("front [(i / 50, 2.5 - i / 50) for i in 0..125] within 0.011", "fail"),
        ("front [(0, 2), (1, 1), (2, 0), (0, 0)] within 0.6", "fail"),
        ("hypervolume 2", "unsettled"),
        ("hypervolume 2 within 0.3", "pass"),
        ("hypervolume 1.5", "fail"),
        ("hypervolume 2.5", "fail"),
    ],
)
def test_a_bounded_front_gives_only_the_verdicts_that_it_can_prove(claim, verdict):
    check = checked(f"{SEGMENT}expect {claim}", epsilon=0.05)
    assert check.verdict == verdict
    assert ("cannot settle" in check.summary and "--epsilon" in str(check)) == (verdict == "unsettled")
    assert check.is_failure == (verdict != "pass")


def test_the_bounded_fronts_own_points_and_hypervolume_are_not_taken_for_the_truth():
    bounded = md.solve(md.loads(SEGMENT), epsilon=0.05)
    for claim in (f"front {bounded.front.tolist()}", f"hypervolume {bounded.hypervolume}"):
        assert checked(f"{SEGMENT}expect {claim}", epsilon=0.05).verdict == "unsettled"


def test_a_question_without_an_answer_is_refused_and_the_rest_go_on():
    report = md.verify(md.loads(f"{SEGMENT}utility u = a; expect utility u = 2; expect hypervolume 2 within 0.1"))
    assert [check.verdict for check in report.checks] == ["error", "pass"]
    assert "horizon" in report.checks[0].summary
    assert (report.exit_code, bool(report)) == (2, False)


@pytest.mark.parametrize(("least", "verdict"), [(0.1, "pass"), (0.101, "fail")])
def test_a_huge_point_does_not_blur_the_small_ones(least, verdict):
    spec = "maximize gain; minimize cost; action a { reward (1, 0.1); end }; action b { reward (2, 1e10); end }\n"
    assert checked(f"{spec}expect front [(1, {least}), (2, 1e10 + 1)]").verdict == verdict


def test_a_rare_huge_return_does_not_blur_an_expected_utility():
    spec = "maximize x; utility u = x; action a { x += 1; chance 1e-18 { x += 1e20 }; end }\n"
    assert [checked(f"{spec}expect utility u = {value}").verdict for value in (101, 100)] == ["pass", "fail"]
