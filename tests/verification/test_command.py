import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.commands import momdp

PLAIN = "maximize r\nconst prize = [1, 2]\naction go(n: 0..1) { r += prize[n]; end }\n"
TRUE, FALSE = PLAIN + "expect front [[2]]", PLAIN + "expect front [[1]]"
AGENT = """
import random
def learn(env):
    print("chatter")
    return [[random.random()]]
def count(env, steps):
    return []
"""


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.delitem(sys.modules, "guesser", raising=False)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, "utf-8")


@pytest.mark.parametrize(
    ("files", "code", "says"),
    [
        ({"a.momdp": TRUE, "deep/er/b.momdp": TRUE, "c.momdp": PLAIN}, 0, "2 passed, 1 skipped."),
        ({"a.momdp": TRUE, ".git/b.momdp": FALSE, "env/pyvenv.cfg": "", "env/c.momdp": FALSE}, 0, "1 passed."),
        ({"a.momdp": FALSE, "b.momdp": TRUE}, 1, "1 passed, 1 failed."),
        ({"a.momdp": "maximize", "b.momdp": FALSE, "c.momdp": TRUE}, 2, "1 passed, 1 failed, 1 refused."),
        ({"a.momdp": "maximize r; action go { assert 0 }", "b.momdp": TRUE}, 2, "1 passed, 1 refused."),
        ({"a.momdp": PLAIN}, 2, "nothing was checked"),
        ({"a.txt": TRUE}, 2, "has no .momdp file"),
    ],
)
def test_a_folder(files, code, says):
    write(files)
    outcome = momdp("verify", ".", "--junit", "out/report.xml")
    assert outcome.exit_code == code
    assert says in outcome.stdout + outcome.stderr
    totals = ElementTree.parse("out/report.xml").getroot().attrib
    assert (2 if int(totals["errors"]) else min(int(totals["failures"]), 1)) == code
    assert json.loads(momdp("verify", ".", "--json").stdout)["passed"] == (code == 0)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("--set discount=0.5", "--set drops its `expect` lines"),
        ("nowhere", "no file or bundled spec is called `nowhere`"),
        ("--algo exact", "exact is a solver"),
        ("--algo qp", "there is no algorithm `qp`"),
        ("--algo pq --tolerance 5", "give a share below 1"),
        ("--algo pq --tolerance nan", "give a share below 1"),
        ("--algo pq --tolerance x%", "give a share below 1"),
        ("--algo pq --seeds 0", "how many seeds"),
        ("--algo pq --update fast", "option --update"),
        ("--algo pq --width 3", "belongs to cdqn"),
        ("--steps 30", "--steps is for grading a learner"),
        ("--algo pq --utility r", "--utility is for grading a learner of utilities"),
        ("--agent guesser:count", "give it a budget with --steps"),
        ("--agent guesser", "MODULE:FUNCTION"),
        ("--agent absent:learn", "No module named 'absent'"),
        ("--agent guesser:teach", "has no function `teach`"),
        ("--agent broken:learn", "importing `broken` raised SyntaxError"),
        ("--junit a.momdp/report.xml", "cannot write a.momdp/report.xml"),
    ],
)
def test_bad_input(arguments, says):
    write({"a.momdp": TRUE, "guesser.py": AGENT, "broken.py": "def learn("})
    outcome = momdp("verify", "a.momdp", *arguments.split())
    assert outcome.exit_code == 2
    assert says in outcome.stdout + outcome.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "'it'\\''s $HOME.momdp' --agent guesser:learn --set 'prize=[3, 4.5]' --seed 3 --seeds 2 --tolerance 1%",
        "deep_sea_treasure --algo pq --set-size 9 --steps 40 --seeds 3 --set horizon=none --epsilon '0.1, 2'",
        "-- -dash.momdp",
    ],
)
def test_the_repeat_command_repeats_the_failure(arguments):
    def last_check(words):
        outcome = momdp("verify", "--json", *words)
        assert outcome.exit_code == 1
        return json.loads(outcome.stdout)["checks"][-1] | {"seconds": 0, "spec": ""}

    write({"it's $HOME.momdp": PLAIN, "guesser.py": AGENT, "-dash.momdp": FALSE})
    failure = last_check(shlex.split(arguments))
    assert failure["missing"]
    assert last_check(shlex.split(failure["repeat"])[2:]) == failure


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("bash"), reason="needs bash, and any bytes in a name")
def test_names_stay_text_in_the_terminal_the_shell_and_xml():
    name = "<a&b>]]>\"\x1b[31m\n\udcff\uffff'é.momdp"
    write({name: FALSE, "report.xml": "older"})
    Path("report.xml").chmod(0o640)
    outcome = momdp("verify", ".", "--junit", "report.xml")
    assert "\x1b" not in outcome.stdout
    (case,) = ElementTree.parse("report.xml").iter("testcase")
    assert case.get("classname").startswith('<a&b>]]>"\\x1b[31m')
    assert "missing: 2\n      false: 1" in case.find("failure").text
    assert Path("report.xml").stat().st_mode & 0o777 == 0o640
    assert {path.name for path in Path().iterdir()} == {name, "report.xml"}
    quoted = outcome.stdout.partition("repeat: momdp verify ")[2].partition("\n")[0]
    assert subprocess.run(["bash", "-c", f"cat {quoted}"], capture_output=True, text=True).stdout == FALSE


def test_an_unwritable_junit_file_is_refused_before_any_check_runs():
    write({"a.momdp": TRUE})
    outcome = momdp("verify", "a.momdp", "--junit", "a.momdp/report.xml")
    assert (outcome.exit_code, outcome.stdout) == (2, "")
