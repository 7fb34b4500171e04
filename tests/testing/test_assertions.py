import re

import pytest

import momdp_dsl as md
from momdp_dsl.testing import assert_expectations, assert_front_close, assert_learns
from tests.verification.test_agents import FORK


def idle(env):
    return lambda observation: 0


def test_fronts_that_are_close():
    assert_front_close({(4, 6), (1, 3.0000001)}, md.solve(FORK))
    assert_front_close([(1, 3.5)], [(1.1, 3)], within=(0.1, 0.5))
    assert_front_close([], [])


@pytest.mark.parametrize(
    ("found", "says"),
    [
        ([(1, 3)], "missing: (4, 6)"),
        ([(1, 3), (4, 6), (0, 9)], "false: (0, 9)"),
        ([], "2 points missing"),
        ([(1, 3, 0)], "3 objectives, but expected 2"),
        ([(1, 3), (4, float("nan"))], "finite vectors"),
        ([(1, 3), (4,)], "of one length"),
    ],
)
def test_fronts_that_are_not(found, says):
    with pytest.raises(AssertionError, match=re.escape(says)):
        assert_front_close(found, md.solve(FORK))


def test_a_failure_to_learn_shows_the_points_the_seed_and_the_spec():
    assert assert_learns("pq", FORK, steps=2_000, seeds=2).counts["pass"] == 2
    with pytest.raises(AssertionError) as failure:
        assert_learns(idle, FORK, seed=4)
    message, _, text = str(failure.value).partition("# failing.momdp")
    assert "missing: (4, 6)" in message
    assert f"repeat: momdp verify failing.momdp --agent {__name__}:idle --seed 4" in message
    assert md.loads(text) == FORK


def test_checking_nothing_is_a_failure():
    assert assert_expectations("space_traders").counts["pass"] == 1
    with pytest.raises(AssertionError, match="no `expect` line"):
        assert_expectations(FORK)
    with pytest.raises(AssertionError, match="no utility"):
        assert_learns(lambda env, utility: [], FORK)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_spec_from_arrays_or_a_table_is_shown_too(tmp_path):
    md.export(FORK, tmp_path / "fork.csv")
    for spec in (md.from_arrays(**md.build_model(FORK).to_arrays()), md.import_table(tmp_path / "fork.csv")):
        with pytest.raises(AssertionError, match=r"(?s)repeat: momdp verify failing\.momdp .*# failing\.momdp"):
            assert_learns(idle, spec)
