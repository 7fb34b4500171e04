import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import momdp_dsl as md
from momdp_dsl.language.loading import bundled
from tests.commands import momdp, momdp_json
from tests.language.bad_specs import BAD_SPECS, WARNED_SPECS

FRONT_KEYS = {
    "algo",
    "objectives",
    "seconds",
    "build_seconds",
    "states",
    "transitions",
    "front",
    "exact",
    "epsilon",
    "hypervolume",
    "reference",
}


@pytest.mark.parametrize("name", BAD_SPECS)
def test_a_bad_spec_exits_2_with_its_place_and_cause(name, tmp_path):
    bad, path = BAD_SPECS[name], tmp_path / "bad.momdp"
    path.write_bytes(bad.content)
    for command in ("check", "solve"):
        outcome = momdp(command, path)
        assert (outcome.exit_code, outcome.stdout) == (2, "")
        assert f"{path}:{bad.place[0]}:{bad.place[1]}: error: " in outcome.stderr
        assert all(words in outcome.stderr for words in bad.says)


@pytest.mark.parametrize("name", WARNED_SPECS)
def test_warnings_go_to_standard_error_and_pass(name, tmp_path):
    path = tmp_path / "odd.momdp"
    path.write_bytes(WARNED_SPECS[name].content)
    outcome = momdp("check", path, "--json")
    assert outcome.exit_code == 0
    assert all(words in outcome.stderr for words in WARNED_SPECS[name].says)
    assert json.loads(outcome.stdout)["warnings"]


def test_json_keys_are_the_results_attributes():
    printed, result = momdp_json("solve", "deep_sea_treasure"), md.solve("deep_sea_treasure")
    assert printed.keys() >= FRONT_KEYS
    for key in printed.keys() - {"seconds", "build_seconds"}:
        assert np.array_equal(printed[key], getattr(result, key))
    assert (printed["states"], printed["exact"], printed["epsilon"], printed["reference"]) == (
        51,
        True,
        [0, 0],
        [0, 20],
    )


def test_a_learners_json():
    printed = momdp_json("solve", "deep_sea_treasure", "--algo", "pq", "--steps", 2000, "--seed", 3)
    assert printed.keys() >= FRONT_KEYS | {"estimates", "episodes", "unending"}
    assert (printed["exact"], printed["epsilon"], printed["steps"], printed["seed"]) == (False, None, 2000, 3)
    assert (printed["update"], printed["hypervolume"], printed["estimates"]) == ("weighted", 535, printed["front"])


def test_a_windows_file_with_accents_gives_the_same_front(tmp_path):
    text = bundled()["space_traders"].read_text("utf-8").replace("planet", "planète").replace("success", "succès")
    path = tmp_path / "négoce.momdp"
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    printed = momdp_json("solve", path)
    assert printed["front"] == momdp_json("solve", "space_traders")["front"]
    assert printed["objectives"] == ["succès", "time"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("solve nowhere.momdp", "no file or bundled spec"),
        ("solve terrain --algo magic", "choose one of exact"),
        ("solve terrain --steps 5", "it belongs to pq"),
        ("solve terrain --algo pq --steps -1", "--steps"),
        ("solve terrain --algo pq --update best", "'weighted'"),
        ("solve terrain --set size", "NAME=VALUE"),
        ("solve terrain --set sise=3", "did you mean `size`"),
        ("solve terrain --epsilon tiny", "not a number"),
        ("solve terrain --epsilon -1", "not negative"),
        ("solve terrain --epsilon nan", "finite"),
        ("solve terrain --epsilon 1,2,3", "one for each of fuel, risk"),
        ("solve terrain --epsilon 0,5", "decimal comma"),
        ("solve terrain --time-limit 0", "greater than 0"),
        ("solve workshop --set discount=1", "no policy is sure to end"),
        ("solve endless_segment --algo esr", "--set horizon=N"),
        ("solve space_traders --algo esr", "no utility"),
        ("examples deep_sea", "no bundled spec"),
    ],
)
def test_bad_arguments_exit_2(arguments, words):
    outcome = momdp(*arguments.split())
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert words in outcome.stderr


def test_check_goes_on_after_a_bad_spec():
    outcome = momdp("check", "nowhere", "fishwood")
    assert outcome.exit_code == 2
    assert outcome.stdout.startswith(
        "fishwood: 2 states, 2 actions, 8 transitions, 2 objectives; stochastic, horizon 13"
    )


def test_examples_lists_and_prints():
    assert [line.split()[0] for line in momdp("examples").stdout.splitlines()] == list(bundled())
    assert md.loads(momdp("examples", "last_step").stdout) == md.load("last_step")


def test_a_long_front_prints_a_summary():
    lines = momdp("solve", "inventory").stdout.splitlines()
    assert lines[0] == "Exact Pareto front: 343 points"
    assert "(15 of 343 points shown; --json gives them all)" in lines
    assert sum(line.strip()[:1].isdigit() and "|" not in line for line in lines[: lines.index("", 2)]) == 15
    assert any("*" in line for line in lines)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGINT for one process")
@pytest.mark.parametrize(
    "arguments", ["workshop --epsilon 1e-7 --time-limit 300", "workshop --algo pq --steps 100000000000"]
)
def test_ctrl_c_gives_the_result_so_far(arguments):
    command = [sys.executable, "-m", "momdp_dsl", "solve", "--json", *arguments.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        while (line := process.stderr.readline()).startswith("Compiling"):
            pass
        assert line, "no progress was shown"
        process.send_signal(signal.SIGINT)
        printed = json.loads(process.communicate(timeout=120)[0])
    assert process.returncode == 0
    assert "Ctrl-C" in printed["stopped"]
    assert len(printed["front"]) > 10


def test_solving_imports_no_heavy_library():
    code = (
        "import sys; from momdp_dsl.cli.app import app_for;"
        "app_for(['solve'])(['solve', 'space_traders'], standalone_mode=False);"
        "assert not {'torch', 'plotly', 'matplotlib', 'networkx', 'hypothesis'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_check_warns_where_there_is_no_front():
    outcome = momdp("check", "fair_gamble", "--set", "win=2")
    assert outcome.exit_code == 0
    assert "warning: fair_gamble: `money` can be improved without limit" in outcome.stderr
