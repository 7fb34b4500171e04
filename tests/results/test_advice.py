"""What `exact` says to try when its bound is loose."""

from dataclasses import replace

import numpy as np
import pytest

import momdp_dsl as md


def bounded(share, stopped, spec="deep_sea_treasure", algo="exact"):
    result = md.solve(spec, algo)
    return str(replace(result, exact=False, epsilon=share * np.ptp(result.front, axis=0), stopped=stopped))


@pytest.mark.parametrize(
    ("options", "says"),
    [({"epsilon": "20%"}, "a smaller --epsilon"), ({"time_limit": 1e-6}, "raise --time-limit")],
)
def test_a_real_run_is_told_what_stopped_it(options, says):
    text = str(md.solve("workshop", **options))
    assert all(words in text for words in (says, "--algo convex", "--weights output=1,upkeep=1"))


@pytest.mark.parametrize(
    ("stopped", "says"),
    [("the memory limit", "raise --memory-limit"), ("Ctrl-C", "run for longer"), ("rounding", "would not tighten")],
)
def test_more_time_is_not_offered_where_time_was_not_short(stopped, says):
    text = bounded(0.011, stopped)
    assert says in text
    assert "--time-limit" not in text


def test_there_is_no_advice_on_a_tight_bound_or_a_convex_front():
    assert "--weights" not in bounded(0.009, "the time limit") + bounded(0.5, "the time limit", algo="convex")


def test_convex_is_not_offered_where_it_would_refuse():
    spec = md.loads("maximize a, b, c, d, e, f, g\naction go(k: 0..6) { reward [i == k for i in 0..6]; end }")
    text = bounded(0.5, "the time limit", spec)
    assert ("--weights" in text, "convex" in text) == (True, False)
