import csv
import json
from pathlib import Path

import numpy as np
import pytest

import momdp_dsl as md
from tests.commands import momdp, momdp_json

GAMBLE = """
maximize gain, safety
const prize = 2
const pair = (1, 1)
action safe { safety += pair[0]; end }
action bold { chance 0.5 { gain += prize }; end }
utility bold_one = gain
utility both = gain + safety
"""


@pytest.fixture(autouse=True)
def gamble(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("gamble.momdp").write_text(GAMBLE)


def table(name):
    with open(f"out/{name}.csv", newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_sweeps_multiply_and_solvers_run_once():
    sweeps = "--sweep", "prize=4, 6", "--sweep", "pair=(1, 1),(5, 0)"
    found = momdp_json(
        "compare", "gamble.momdp", "--algo", "exact", "--algo", "pq", "--seeds", 2, "--steps", 300, *sweeps
    )
    assert [(row["const_prize"], row["const_pair"], row["label"], row["seed"]) for row in found["scores"]] == [
        (prize, pair, *run)
        for prize in (4, 6)
        for pair in ("(1, 1)", "(5, 0)")
        for run in (("exact", None), ("pq", 0), ("pq", 1))
    ]
    for row in found["scores"]:
        front = found["runs"][row["run"]]["front"]
        assert front == [[0, int(row["const_pair"][1])], [row["const_prize"] / 2, 0]]


def test_an_algorithms_own_options_win_over_shared_ones():
    own = "pq:update=stamps, exploration=greedy,exploration-rate=0.5,steps=70,label=@old"
    algos = "--algo", "pq:exploration=greedy", "--algo", own, "--algo", "exact:epsilon=1,2"
    shared = "--seeds", 1, "--steps", "5e1", "--exploration-rate", 0.2
    outcome = momdp("compare", "gamble.momdp", *algos, *shared, "--out", "out")
    assert outcome.stdout.splitlines()[3].split() == ["pq:exploration=greedy", "@old", "exact:epsilon=1,2"]
    plain, old, exact = (md.load_result(f"out/{row['file']}").options for row in table("scores"))
    assert (plain.update, plain.exploration_rate, plain.steps) == ("weighted", 0.2, 50)
    assert (old.update, old.exploration_rate, old.steps) == ("stamps", 0.5, 70)
    assert exact.epsilon == "1,2"
    assert table("scores")[1]["label"] == "'@old"  # or a spreadsheet would run it


def test_a_swept_option_multiplies_the_algorithms_that_it_changes():
    algos = "--algo", "pq", "--algo", "linear-q", "--algo", "linear-q:step-size=1"
    arguments = "--seeds", 1, "--steps", 50, "--sweep", "step-size=0.1,0.5", "--sweep", "prize=2..3", "--out", "out"
    assert momdp("compare", "gamble.momdp", *algos, *arguments).exit_code == 0
    labels = ["pq", "linear-q:step-size=0.1", "linear-q:step-size=0.5", "linear-q:step-size=1"]
    assert [(row["const_prize"], row["label"]) for row in table("scores")] == [
        (p, label) for p in "23" for label in labels
    ]
    assert [md.load_result(f"out/{row['file']}").options.step_size for row in table("scores")[1:4]] == [0.1, 0.5, 1]


def test_a_sweep_may_be_an_array():
    found = md.compare("gamble.momdp", algo="linear-q", seeds=1, steps=9, sweep={"step_size": np.linspace(0.5, 1, 2)})
    assert [row["label"] for row in found.scores] == ["linear-q:step-size=0.5", "linear-q:step-size=1"]


def test_solve_warns_of_an_option_without_effect():
    arguments = "solve", "gamble.momdp", "--algo", "pq", "--steps", 50, "--step-size", 0.5
    assert "warning: `step_size` has no effect on the weighted update" in momdp(*arguments).stderr
    assert "warning" not in momdp(*arguments, "--update", "stamps").stderr


def test_the_files_hold_the_tables_the_curves_and_the_policies():
    arguments = "gamble.momdp", "deep_sea_treasure", "--algo", "pq", "--seeds", 2, "--steps", 200, "--out", "out"
    found = momdp_json("compare", *arguments)
    for name in ("summary", "scores", "curves"):
        assert table(name) == [
            {key: "" if cell is None else str(cell) for key, cell in row.items()} for row in found[name]
        ]
    assert Path("out/curves.pdf").read_bytes().count(b"/Type /Page ") == 2
    for row, run in zip(found["scores"], found["runs"], strict=True):
        stored = md.load_result(f"out/{row['file']}")
        assert stored.to_json() == run
        assert [md.evaluate(row["spec"], policy).tolist() for policy in stored.policies] == run["front"]


def test_the_curves_show_the_means_of_the_table():
    found = md.compare("deep_sea_treasure", algo=["pq", "convex"], seeds=3, steps=700, sweep={"discount": [0.9, 1]})
    sweep, _, undiscounted = found.figures()
    means = [row["mean"] for row in found.summary if row["score"] == "hypervolume"]
    assert [line.get_xydata().tolist() for line in sweep.axes[0].lines] == [
        [[0.9, means[0]], [1, means[2]]],
        [[0.9, means[1]], [1, means[3]]],
    ]
    learner, solver, best = undiscounted.axes[0].lines
    at_300 = [row["hypervolume"] for row in found.curves if (row["const_discount"], row["steps"]) == (1, 300)]
    assert learner.get_xydata()[3] == pytest.approx([300, sum(at_300) / 3])
    assert (solver.get_ydata()[0], best.get_ydata()[0]) == (142, 535)


def test_each_utility_is_a_case_unless_one_is_named():
    found = momdp_json("compare", "gamble.momdp", "--algo", "esr", "--algo", "esr:utility=max(gain, 3 * safety)")
    assert [(row["utility"], row["expected_utility"]) for row in found["scores"]] == [
        ("bold_one", 1),
        ("both", 1),
        ("max(gain, 3 * safety)", 3),
    ]


def test_a_failed_run_is_reported_and_the_rest_go_on():
    Path("fault.momdp").write_text("maximize a, b; const top = 1; var x: 0..top = 0; horizon 3; action up { x += 1 }")
    arguments = "fault.momdp", "--algo", "pq", "--seeds", 2, "--steps", 100, "--sweep", "top=1,3", "--out", "out"
    outcome = momdp("compare", *arguments, "--json")
    found = json.loads(outcome.stdout)
    assert outcome.exit_code == 2
    assert outcome.stderr.count("pq on fault.momdp, top=1, seeds 0, 1, failed:") == 1
    assert "fault.momdp:1:" in outcome.stderr
    assert [(row["run"], bool(row["error"])) for row in found["scores"]] == [(None, True)] * 2 + [
        (0, False),
        (1, False),
    ]
    assert len(found["runs"]) == 2
    assert "0, and 2 failed" in momdp("compare", *arguments).stdout


def test_users_text_stays_text():
    found = md.compare(md.loads(GAMBLE, name="$a_$\x1b[2J"), algo={"algo": "exact", "label": "_$x^$\x07"}, out="out")
    assert "\x1b" not in str(found)
    assert "\x07" not in str(found)
    assert found.figures()[0].legends[0].texts[0].get_text() == r"_\$x^\$\x07"


def test_specs_of_one_name_stay_apart():
    specs = [md.loads(GAMBLE), md.loads(GAMBLE.replace("= 2", "= 8")), md.loads(GAMBLE)]
    found = md.compare(specs, algo="exact")
    assert [row["spec"] for row in found.scores] == ["<text>", "<text> (2)"]
    assert [run.front.max() for run in found.runs] == [1, 4]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give --algo with"),
        ("--algo pq,exact", "is not one algorithm's name"),
        ("--algo qp", "there is no algorithm `qp`"),
        ("--algo pq:stamps", "`stamps` has no value"),
        ("--algo pq:updat=stamps", "did you mean `update`?"),
        ("--algo pq:steps=5,steps=6", "`steps` is set twice"),
        ("--algo pq:seed=3", "use --seed and --seeds"),
        ("--algo pq:label=a --algo exact:label=a", "two algorithms have the label `a`"),
        ("--algo pq:step-size=0.5", "no effect on the weighted update"),
        ("--algo pq --sweep step-size=0.1,0.5", "no effect on the weighted update"),
        ("--algo linear-q --exploration-rate 0.1", "only with greedy exploration"),
        ("--algo pq linear-q", "name each algorithm with --algo"),
        ("--algo pq --sweep prize=1,O.2", "in the sweep of `prize`, `O.2` is not a value"),
        ("--algo pq --sweep prize=1..999999999999", "MOMDP_MAX_RUNS"),
        ("--algo pq --atoms 5", "it belongs to"),
        ("--algo pq --utility both", "it belongs to"),
        ("--algo pq --epsilon 1,2,3", "epsilon has 3 numbers"),
        ("--algo esr --utility bold", "unknown utility `bold`"),
        ("--algo pq --seeds 0", "option --seeds"),
        ("--algo pq --target 5", "such as 0.02 or 2%"),
        ("--algo pq --steps 1000000 --every 1", "raise --every to 100"),
        ("--algo pq --seeds 100000 --sweep prize=1,2", "MOMDP_MAX_RUNS"),
        ("--algo pq --sweep prize", "--sweep takes NAME=A,B"),
        ("--algo pq --sweep prize=1,5..2", "the range 5..2 is empty"),
        ("--algo pq --sweep prize=1,,2", "--sweep takes NAME=A,B"),
        ("--algo pq --sweep price=1,2", "did you mean `prize`?"),
        ("--algo pq --sweep prize=1 --sweep prize=2", "swept twice"),
        ("--algo pq --sweep prize=1 --set prize=2", "both set and swept"),
        ("--algo pq --scheduler here --cores 2", "--cores is for this machine"),
        ("missing.momdp --algo pq", "no file or bundled spec"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(arguments, message):
    outcome = momdp("compare", "gamble.momdp", *arguments.split(), "--out", "out")
    assert (outcome.exit_code, outcome.stdout, Path("out").exists()) == (2, "", False)
    assert message in outcome.stderr


@pytest.mark.parametrize("out", [".", "summary.csv"])
def test_the_users_own_files_are_spared(out):
    Path("summary.csv").write_text("mine")
    outcome = momdp("compare", "gamble.momdp", "--algo", "exact", "--out", out)
    assert (outcome.exit_code, Path("summary.csv").read_text()) == (2, "mine")
