"""A stage stays in view while the solves inside it report."""

import pytest

from momdp_dsl.base import progress


def test_a_stage_keeps_its_message_in_front_until_it_ends():
    seen = []
    with progress.watched_by(lambda *report: seen.append(report)):
        with progress.stage("hull"):
            progress.report("sweeping", 0.5)
            with progress.stage("corner"):
                progress.report("proving")
        progress.report("done", 1.0)
    assert seen == [
        ("hull", None),
        ("hull; sweeping", None),
        ("hull; corner", None),
        ("hull; corner; proving", None),
        ("done", 1.0),
    ]


def test_a_stage_ends_with_an_error():
    seen = []
    with progress.watched_by(lambda message, _: seen.append(message)):
        with pytest.raises(KeyboardInterrupt), progress.stage("hull"):
            raise KeyboardInterrupt
        progress.report("wrapping up")
    assert seen == ["hull", "wrapping up"]
