"""The command as a process of its own, so that a test can disturb it."""

import json
import subprocess
import sys
import time

PATIENCE = 240  # seconds; a first run compiles


def start_compare(*arguments):
    command = [sys.executable, "-m", "momdp_dsl", "compare", *map(str, arguments), "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process, exit_code=0):
    output, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == exit_code, errors
    assert "Traceback" not in errors, errors
    return json.loads(output) if output else None, errors


def wait_for(process, condition):
    deadline = time.monotonic() + PATIENCE
    while not (answer := condition()):
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return answer


def stored_runs(out):
    return sorted(out.glob("momdp-runs/*seed*.result"))
