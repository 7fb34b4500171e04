import os
import subprocess
import sys

import pytest

from tests.verification.test_command import FALSE, PLAIN, TRUE

NOTHING_HEAVY = "import sys\ndef test_it(): assert not {'numpy', 'pydantic', 'hypothesis'} & sys.modules.keys()"


@pytest.mark.parametrize(
    ("files", "arguments", "code", "says"),
    [
        ({"a.momdp": FALSE, "test_light.py": NOTHING_HEAVY}, "", 0, ["1 passed"]),
        (
            {"a.momdp": TRUE, "b.momdp": FALSE, "c.momdp": "maximize", "mine.py": "def learn(env): return [2]"},
            "--momdp-agent mine:learn --momdp-seeds 2 --continue-on-collection-errors",
            1,
            [
                "1 failed, 5 passed, 1 error",
                "b.momdp::expect front (line 4)",
                "repeat: momdp verify b.momdp",
                "c.momdp:1",
            ],
        ),
        ({"a.momdp": PLAIN, "pytest.ini": "[pytest]\nmomdp = true"}, "", 5, ["nothing to check"]),
    ],
    ids=["off", "on", "nothing to check"],
)
def test_the_plugin(files, arguments, code, says, tmp_path):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    command = [sys.executable, "-m", "pytest", "-p", "pytest_momdp", *arguments.split()]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == code, run.stdout + run.stderr
    assert all(words in run.stdout for words in says), run.stdout
