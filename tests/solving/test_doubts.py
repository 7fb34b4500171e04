"""A learner's result says when it should not be trusted, and survives a deadline."""

import itertools

import numpy as np
import pytest

import momdp_dsl as md
from momdp_dsl.base import progress
from momdp_dsl.evaluation import scoring
from momdp_dsl.learners.pq import learner
from momdp_dsl.results.learned import UNSETTLED

RISKY = """
    maximize gain; minimize loss
    action safe { end }
    action bold { gain += 1; loss += 1; chance 1e-7 { loss += 1e8 }; end }
    utility u = 3 * gain - loss
"""


def beginnings(result):
    return [doubt.split(":")[0] for doubt in result.doubts]


@pytest.mark.parametrize("spec", ["deep_sea_treasure", "space_traders", "inventory"])
def test_a_good_run_has_no_doubts(spec):
    result = md.solve(spec, "pq", steps=100_000)
    assert result.doubts == result.to_json()["doubts"] == []
    assert "Doubt" not in md.as_text(result)


@pytest.mark.parametrize("algo", ["pq", "linear-q", "nsw-q"])
def test_an_unseen_catastrophe_shows_as_a_disagreement(algo, tmp_path):
    md.solve(md.loads(RISKY), algo, steps=1_000).save(tmp_path / "risky.result")
    result = md.load_result(tmp_path / "risky.result")
    assert beginnings(result) == ["Belief and true worth disagree"]
    assert md.as_text(result).endswith(f"\nDoubt: {result.doubts[0]}")


@pytest.mark.parametrize("algo", ["pq", "linear-q"])
def test_untried_actions_are_a_doubt(algo):
    assert UNSETTLED in beginnings(md.solve("fruit_tree", algo, steps=120))


@pytest.mark.parametrize("steps", [2_000, 5_000, 30_000, 50_000])
def test_a_prize_at_one_step_is_found_or_doubted(steps):
    spec = md.loads("""
        maximize gain; horizon 60; var x: 0..29 = 0
        action up { x = min(x + 1, 29) }
        action stay { }
        action sell when x > 0 { gain += x + (150 if now == 40 and x == 20 else 0); x = 0 }
    """)
    result = md.solve(spec, "pq", steps=steps)
    assert result.front.item() > 150 or (steps < 50_000 and beginnings(result) == [UNSETTLED])


@pytest.mark.parametrize("is_outside", [False, True])
def test_meeting_unknown_states_is_a_doubt(is_outside):
    spec = md.loads("maximize a; horizon 2; var x: 0..999 = 0; action go { a += 1; x ~ uniform(0, 999) }")
    result = md.solve(md.make_env(spec) if is_outside else spec, "pq", steps=200)
    assert beginnings(result)[-1] == "Policies often meet what was never seen"


def test_reaching_the_cap_on_steps_is_told(monkeypatch):
    monkeypatch.setitem(learner._MOST_STEPS, "weighted", 5_000)
    assert "cap of 5,000 steps" in md.solve("space_traders", "pq").stopped
    assert md.solve("space_traders", "pq", steps=5_000).stopped is None


def ctrl_c_at(beginning):
    pressed = []

    def watcher(message, _):
        if message.startswith(beginning) and not pressed:
            pressed.append(message)
            raise KeyboardInterrupt

    return progress.watched_by(watcher)


def test_ctrl_c_in_scoring_keeps_the_policy():
    exact = md.solve("fishwood", "nsw-q", steps=2_000)
    with ctrl_c_at("evaluating step 3"):
        result = md.solve("fishwood", "nsw-q", steps=2_000)
    assert (result.evaluation, result.stopped) == ("monte carlo", "Ctrl-C cut exact scoring short")
    assert result.utility == pytest.approx(exact.utility, abs=4 * result.standard_error)


def test_ctrl_c_in_scoring_keeps_the_front():
    with ctrl_c_at("proving values"):
        result = md.solve("space_traders", "linear-q", steps=2_000)
    assert (result.evaluation, result.stopped) == ("monte carlo", "Ctrl-C cut exact scoring short")
    true = [md.evaluate("space_traders", policy) for policy in result.policies]
    assert (np.abs(result.front - true) <= 4 * result.standard_error + 1e-9).all()


def test_with_no_time_left_the_extremes_are_still_scored(monkeypatch):
    monkeypatch.setattr(scoring, "clock", itertools.count(10**9, 1_000).__next__)
    result = md.solve("deep_sea_treasure", "pq", steps=2_000, time_limit=100)
    assert result.stopped == "the time limit left 8 of the policies unscored"
    assert (result.front.tolist(), result.unending, len(result.other_estimates)) == ([[1, 1], [124, 19]], 0, 0)
