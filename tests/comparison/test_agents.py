"""Users' own learners and environments. Each comparison costs a process, so tests share them."""

import importlib
import json
import math
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import momdp_dsl as md
from momdp_dsl.base.tables import latex_text
from tests.commands import momdp

# The front is (0, 0), (1, 3) and (4, 4), with `cost` minimised.
DENT = """
maximize gain; minimize cost; reference (-1, 5)
action rest { end }
action some { gain += 1; cost += 3; end }
action all { gain += 4; cost += 4; end }
utility net = 2 * gain - cost
"""
AGENTS = """
import os
import time

print("a greeting")


def always(action):
    return lambda observation: action


def spend(env, steps):
    for _ in range(steps):
        env.reset()
        env.step(0)


def growing(env, steps, seed):
    for action in range(3):
        spend(env, steps // 3)
        yield [always(each) for each in range(action + 1) if (each, seed) != (1, 0)]


def plain(env, steps, eval_env, per_action=1000):
    spend(env, steps)
    spend(eval_env, 2 * steps)
    return [always(action) for action in range(steps // per_action + 1)]


def chooser(env, utility):
    return always(2)


def boaster(env):
    return [(9, 0)]


def faulty(env, seed):
    if seed == 0:
        return 1 / 0
    if os.fork() == 0:
        time.sleep(1000)
    os._exit(3)


def sleepy(env, seed):
    time.sleep(1000 * (seed == 0))
    return always(0)
"""
ENVS = """
import gymnasium
import numpy as np
from gymnasium import spaces


class Tolls(gymnasium.Env):
    action_space, reward_space = spaces.Discrete(2), spaces.Box(0, 9, (2,))
    observation_space = spaces.Dict({"leg": spaces.Discrete(3)})

    def __init__(self, prize=0.7):
        self.prize = prize

    def reset(self, *, seed=None, options=None):
        self.leg = 0
        return {"leg": 0}, {}

    def step(self, action):
        self.leg += 1
        return {"leg": self.leg}, np.float32([self.prize * action, 1 - action]), self.leg == 2, False, {}


class Known(Tolls):
    def pareto_front(self, gamma):
        return [(0, 0), *((self.prize * (a + gamma * b), 1 - a + gamma * (1 - b)) for a in (0, 1) for b in (0, 1))]


gymnasium.register("Known-v0", "my_envs:Known")
"""
LABEL = "[a_b & 50%]"


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("agents"))
        patch.syspath_prepend(folder)
        patch.setattr("momdp_dsl.views.curves.as_pdf", lambda figures: b"")  # slow, and tested elsewhere
        patch.setattr("momdp_dsl.views.curves.figure_of", lambda page: None)
        for name, text in (("dent.momdp", DENT), ("my_agents.py", AGENTS), ("my_envs.py", ENVS)):
            Path(name).write_text(text)
        yield
    for name in ("my_agents", "my_envs"):
        sys.modules.pop(name, None)
    for name in ("Known-v0", "Unknown-v0"):
        gymnasium.registry.pop(name, None)


@pytest.fixture(scope="module")
def command():
    agents = f"growing:label={LABEL}", "plain:per-action=150", "chooser", "boaster", "faulty", "sleepy:time-limit=0.1"
    arguments = [word for agent in agents for word in ("--agent", f"my_agents:{agent}")]
    shared = "--steps", 300, "--every", 100, "--rerun", "--seeds", 2, "--cores", 1, "--out", "out", "--json"
    return momdp("compare", "dent.momdp", "--algo", "exact", *arguments, *shared)


@pytest.fixture(scope="module")
def found(command):
    return json.loads(command.stdout)


@pytest.fixture(scope="module")
def first_table(command):
    return Path("out/summary.tex").read_text()


@pytest.fixture(scope="module")
def resumed(first_table):
    """It replaces that table."""
    agents = [{"agent": importlib.import_module("my_agents").growing, "label": LABEL}, "my_agents:chooser"]
    options = {"steps": 300, "every": 100, "rerun": True, "seeds": 2, "out": "out", "figures": "svg"}
    return md.compare("dent.momdp", algo="exact", agent=agents, **options)


def rows(table, *columns, **wanted):
    return [tuple(row[name] for name in columns) for row in table if wanted.items() <= row.items()]


def test_a_generator_has_a_checkpoint_for_each_yield(found):
    assert rows(found["curves"], "steps", "hypervolume", label=LABEL, seed=1) == [(100, 5), (200, 7), (300, 10)]
    assert rows(found["scores"], "gap", "steps_to_target", "file", label=LABEL) == [(0.25, None, None), (0, 300, None)]


def test_another_agent_is_rerun_for_each_budget_with_its_own_options(found):
    curve = rows(found["curves"], "steps", "cardinality", label="my_agents:plain:per-action=150", seed=0)
    assert curve == [(100, 1), (200, 2), (300, 3)]


def test_an_agent_that_names_a_utility_is_scored_on_it(found):
    assert (
        rows(found["scores"], "utility", "expected_utility", "regret", algo="my_agents:chooser") == [("net", 4, 0)] * 2
    )


def test_values_without_policies_are_marked_and_win_nothing(found, first_table):
    assert rows(found["scores"], "evaluation", algo="my_agents:boaster") == [("unchecked",)] * 2
    assert r"my\_agents:boaster (unchecked) & 2 & $50$ &" in first_table


def test_an_agent_that_raises_dies_or_hangs_loses_no_other_run(command, found):
    assert (command.exit_code, len(found["runs"]), "Traceback" in command.stderr) == (2, 10, False)
    raised, died, hung = found["failures"]
    assert "seed 0, failed:\nthe agent raised ZeroDivisionError" in raised
    assert raised.endswith("in faulty: return 1 / 0")
    assert "its process exited with code 3" in died
    assert "took no step and gave no answer for 0.1 s" in hung


def test_python_finds_the_commands_runs_and_gives_their_points(resumed):
    assert resumed.reused == 5
    truth, partial, whole, chooser, _ = resumed.runs
    assert (whole.front.tolist(), whole.senses, whole.steps) == (truth.front.tolist(), truth.senses, 300)
    assert (chooser.utility, chooser.front) == (4, None)
    indicators = md.hypervolume(partial), *(f(partial, truth) for f in (md.additive_epsilon, md.igd, md.utility_loss))
    assert rows(resumed.scores, "hypervolume", "additive_epsilon", "igd", "utility_loss", run=1) == [indicators]


def test_an_edited_agent_is_run_again(resumed, monkeypatch):
    monkeypatch.setattr("momdp_dsl.comparison.store.Store.fill", lambda store, jobs, *_: sys.exit(len(jobs)))
    Path("my_agents.py").write_text(AGENTS.replace("always(2)", "always(1)"))
    with pytest.raises(SystemExit, match=r"^2$"):
        md.compare("dent.momdp", agent="my_agents:chooser", steps=300, every=100, rerun=True, seeds=2, out="out")
    Path("my_agents.py").write_text(AGENTS)


def test_the_latex_table_escapes_names_and_marks_the_best(resumed):
    assert Path("out/summary.tex").read_text() == resumed.latex()
    lines = resumed.latex(["hypervolume", "steps_to_target"]).splitlines()
    assert r"exact & 1 & $\mathbf{10}$ & -- \\" in lines
    assert r"{[}a\_b \& 50\%] & 2 & $9.5 \pm 6.4$ & $300$ (1 of 2) \\" in lines
    assert latex_text("\\input{x}\n^~--$") == r"\textbackslash{}input\{x\}\textbackslash{}n" + (
        r"\textasciicircum{}\textasciitilde{}-{}-\$"
    )
    with pytest.raises(md.MomdpError, match="did you mean `igd`"):
        resumed.latex("IGD")


def test_each_curve_is_a_figure_whose_band_ends_at_the_optimum(resumed):
    figures = resumed.curve_figures()
    assert len(figures) == 7 + 4
    assert {path.name for path in Path("out/curves").iterdir()} == {f"{name}.svg" for name in figures}
    (axes,) = figures["dent.momdp-hypervolume-by-steps"].axes
    assert rows(resumed.summary, "high", label=LABEL, score="hypervolume")[0][0] > 15
    assert max(path.vertices[:, 1].max() for band in axes.collections for path in band.get_paths()) == 10


@pytest.fixture(scope="module")
def outside():
    def first_leg(env, gamma):
        assert (gamma, env.prize) == (0.5, 0.7)
        return [lambda observation: int(observation["leg"] == 0), lambda observation: 0]

    gymnasium.register("Unknown-v0", importlib.import_module("my_envs").Tolls)
    options = {"constants": {"discount": 0.5}, "seeds": 1, "steps": 50, "every": 25, "cores": 1, "reference": (-1, -1)}
    return md.compare(env=["my_envs:Known-v0", "Unknown-v0"], algo="pq", agent=first_leg, **options)


def test_an_environment_is_scored_against_its_own_front_or_else_the_best_found(outside):
    assert rows(outside.truths, "truth", "points", "reference") == [
        ("declared", 4, [-1, -1]),
        ("best found", 4, [-1, -1]),
    ]
    assert "No ground truth: the environment has no `pareto_front`." in str(outside)
    assert rows(outside.scores, "gap", "igd", label="pq") == [(0, 0)] * 2  # though the rewards are float32
    assert outside.runs[1].front == pytest.approx(np.array([[0, 1.5], [0.7, 0.5]]))
    known, unknown = (row for row in outside.scores if row["label"] != "pq")
    assert (known["gap"], known["igd"]) == pytest.approx((1 / 3, math.hypot(0.35, 0.5) / 2))
    assert (unknown["gap"], unknown["hypervolume"]) == pytest.approx((1 / 3, 2.5 + 0.7 * 1.5))


def test_scoring_in_mid_episode_does_not_disturb_a_learner_in_an_environment(outside):
    alone = md.solve(env="my_envs:Known-v0", algo="pq", steps=50, constants={"discount": 0.5})
    assert outside.runs[0].to_json() | {"seconds": 0} == alone.to_json() | {"seconds": 0}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("dent.momdp --agent my_agents", "--agent takes MODULE:FUNCTION"),
        ("dent.momdp --agent my_agents:absent", "has no function `absent`"),
        ("dent.momdp --agent my_agents:plain", "has no default for `steps`"),
        ("dent.momdp --agent my_agents:plain:per-actoin=1", "did you mean `per_action`?"),
        ("dent.momdp --agent my_agents:plain:eval_env=1", "gets `eval_env` from the comparison"),
        ("dent.momdp --agent my_agents:plain:steps=few", "option --steps is 'few'"),
        ("dent.momdp --agent my_agents:boaster --atoms 5", "an agent has no option --atoms"),
        ("dent.momdp --agent my_agents:boaster --rerun", "--rerun needs the largest budget"),
        ("dent.momdp --algo pq --rerun", "--rerun is for your own learners"),
        ("dent.momdp --algo pq --reference 1", "--reference has 1 number, and dent.momdp has 2 objectives"),
        ("dent.momdp --algo pq --figures gif", "pdf, svg or png"),
        ("dent.momdp --algo pq --figures png", "--figures needs a folder"),
        ("--algo pq", "give a spec, or --env"),
        ("--env my_envs:Knwon-v0 --algo pq", "no environment is registered"),
        ("--env my_envs:Known-v0 --algo pq --sweep price=1,2", "cannot make the environment"),
        ("--env my_envs:Known-v0 --algo exact", "exact needs a model"),
        ("--env my_envs:Known-v0 --agent my_agents:chooser", '--utility "min(r0, r1)"'),
    ],
)
def test_bad_input_is_refused_before_anything_runs(arguments, message):
    outcome = momdp("compare", *arguments.split())
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert message in outcome.stderr
