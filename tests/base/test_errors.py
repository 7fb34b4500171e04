import pickle

import pytest

import momdp_dsl as md
from momdp_dsl.base.errors import in_command
from tests.commands import momdp


@pytest.mark.parametrize(
    ("written", "in_python"),
    [
        ("raise --time-limit", "raise `time_limit`"),
        ("try --set horizon=100.", 'try constants={"horizon": 100}.'),
        ("use --algo linear-q, or --epsilon 0", 'use algo="linear-q", or epsilon=0'),
        ("put --algo before each", "put `algo` before each"),
        ("try --epsilon 0.5", "try `epsilon` 0.5"),
        ('pass --utility "min(a, b)"', 'pass utility="min(a, b)"'),
        ("run `momdp simulate --trace` on a--b.result", "run `momdp simulate --trace` on a--b.result"),
    ],
)
def test_a_flag_is_a_keyword_in_python(written, in_python):
    error = pickle.loads(pickle.dumps(md.MomdpError("it failed", written)))
    assert (error.cause, error.fix, str(error)) == ("it failed", written, f"it failed\nfix: {in_python}")
    with in_command():
        assert str(error) == f"it failed\nfix: {written}"


def test_each_interface_names_its_own_option():
    with pytest.raises(md.MomdpError, match="`time_limit` is -1"):
        md.solve("space_traders", time_limit=-1)
    assert "--time-limit is" in momdp("solve", "space_traders", "--time-limit", "-1").stderr
