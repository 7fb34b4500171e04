import math

import pytest

import momdp_dsl as md

DENT = md.loads("""
    maximize gain; minimize cost; reference (-1, 5)
    action rest { end }
    action some { gain += 1; cost += 3; end }
    action all { gain += 4; cost += 4; end }
""")
SENSES = ["maximize", "minimize"]


def test_results_and_rows_are_read_in_the_specs_own_signs():
    truth, ends = md.solve(DENT), [(0, 0), (4, 4)]
    assert (md.hypervolume(truth), md.hypervolume(truth, (0, 4))) == (10, 1)
    assert (md.hypervolume(ends, (-1, 5), senses=SENSES), md.hypervolume(ends, (0, 0))) == (9, 16)
    assert md.additive_epsilon(ends, truth) == md.additive_epsilon(set(ends), truth.front, senses=SENSES) == 1
    assert (md.additive_epsilon(ends, truth, ranges=(4, 4)), md.additive_epsilon(truth, ends)) == (0.25, 0)
    assert md.igd(ends, truth) == pytest.approx(math.sqrt(10) / 3)
    assert md.utility_loss(ends, truth) == 0
    assert md.utility_loss([(0, 0)], truth) == pytest.approx(1)  # the mean of max(0, 8w - 4)
    assert md.utility_loss([(0, 0)], truth, weights=[(1, 0), (0, 1)]) == 2


def test_no_points_are_infinitely_far():
    assert md.hypervolume([], (0, 0)) == 0
    assert [far([], [(1, 1)]) for far in (md.additive_epsilon, md.igd, md.utility_loss)] == [math.inf] * 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: md.hypervolume([(1, 2)]), "needs a reference"),
        (lambda: md.hypervolume([(1, 2)], (0, 0, 0)), "`points` must have rows of 3"),
        (lambda: md.hypervolume([(1, 2)], "low"), "`reference` needs a finite number"),
        (lambda: md.hypervolume([(1, 2)], (0, 0), senses=["max", "min"]), 'needs "maximize" or "minimize"'),
        (lambda: md.hypervolume(md.solve(DENT), senses=SENSES[::-1]), "the senses disagree"),
        (lambda: md.igd([(1, math.nan)], [(1, 1)]), "`points` must have rows of 2 finite"),
        (lambda: md.utility_loss([(1, 1)], [(1, 1)], weights=[(-1, 2)]), "cannot be negative"),
        (lambda: md.igd([(1, 1)], []), "`truth` has no point"),
        (lambda: md.igd([(1, 1)], md.solve("fair_lottery", "esr")), "and is a UtilityResult"),
        (lambda: md.additive_epsilon([(1, 1)], [(1, 1)], ranges=(1, 0)), "2 positive numbers"),
        (lambda: md.utility_loss([(1, 1)], [(1, 1)], weights=[1, 0]), "`weights` must have rows of 2"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(md.MomdpError, match=message):
        call()
