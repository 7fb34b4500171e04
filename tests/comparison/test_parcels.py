"""What makes an agent another agent, and how its code travels."""

import importlib
import os
import subprocess
import sys
import threading
from functools import partial

import pytest

import momdp_dsl as md
from momdp_dsl.comparison.modules import importable
from momdp_dsl.comparison.parcels import parcel_of

FILES = {
    "lab/agent.py": "def learn(env):\n    from .parts import tuning\n    return tuning.RATE\n",
    "lab/parts/__init__.py": "",
    "lab/parts/tuning.py": "import numpy\nfrom lab_rates import RATE\n",
    "lab_rates.py": "RATE = 1\n",
    "lab/unused.py": "",
}
CELL = """
import dataclasses
RATE = 1
@dataclasses.dataclass
class Table:
    size: int = 2
    def act(self, observation):
        return observation in {"north", "south", "east"}
def learn(env, scale=3):
    return Table(), RATE, scale
"""


@pytest.fixture
def lab(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


def test_the_digest_sees_each_module_that_is_imported_and_no_other(lab):
    digests = [parcel_of("", None, "lab.agent").digest]
    for name, text in FILES.items():
        (lab / name).write_text(f"{text}# edited\n")
        digests.append(parcel_of("", None, "lab.agent").digest)
    assert len(set(digests[:-1])) == len(FILES)
    assert digests[-1] == digests[-2]


def test_modules_are_imported_afresh_from_the_parcel_where_their_files_are_missing(lab):
    parcel = parcel_of("", None, "lab.agent")
    assert sorted(parcel.modules) == ["lab.agent", "lab.parts", "lab.parts.tuning", "lab_rates"]
    for name in FILES:
        (lab / name).unlink()
    for _ in range(2):
        with importable(parcel.modules):
            assert importlib.import_module("lab.agent").learn(None) == 1
            sys.modules["lab.parts.tuning"].RATE = 2
    assert "lab" not in sys.modules


def digest_of_cell(text, file="cell-1", wrap=lambda function: function):
    exec(compile(text, file, "exec", dont_inherit=True), names := {"__name__": "__main__"})
    return parcel_of("", wrap(names["learn"]), "__main__").digest


def test_a_function_without_a_module_changes_with_its_code_and_its_data_alone():
    edits = [("RATE = 1", "RATE = 2"), ("= 2", "= 4"), ("east", "west"), ("scale=3", "scale=4"), (" in {", " not in {")]
    digests = [digest_of_cell(CELL.replace(*edit)) for edit in edits]
    digests += [digest_of_cell(CELL, wrap=partial(partial, scale=scale)) for scale in (5, 6)]
    digests += [digest_of_cell(CELL, wrap=lambda learn: lambda env: learn(env)), digest_of_cell(CELL)]
    assert len(set(digests)) == len(digests)
    assert digest_of_cell(f"\n\nOTHER = 5\n{CELL}", "cell-2") == digests[-1]


def test_a_script_has_the_same_digest_each_time_it_runs():
    script = (
        f"{CELL}\nfrom momdp_dsl.comparison.parcels import parcel_of\nprint(parcel_of('', learn, '__main__').digest)"
    )
    environments = (os.environ | {"PYTHONHASHSEED": seed} for seed in "12")
    first, second = (subprocess.check_output([sys.executable, "-c", script], env=each) for each in environments)
    assert first == second


def test_what_cannot_travel_is_refused():
    lock = threading.Lock()
    with pytest.raises(md.MomdpError, match=r"<lambda>` cannot be sent to another process: .*lock"):
        md.compare("fair_lottery", agent=lambda env: lock)
