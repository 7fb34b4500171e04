import numpy as np
import pytest

import momdp_dsl as md
from momdp_dsl.evaluation.sampling import EPISODES_FOR_A_MODEL
from momdp_dsl.model import compiled as subjects
from tests.commands import momdp, momdp_json

DIE = "maximize gain\nminimize loss\naction roll { let n ~ uniform(1, 10); reward (n, n); end }\nutility u = gain ** 2"
# Constants move the bottom of the variable's domain and of the action's parameter.
MATCHING = """
maximize score
const low = 1
const lowest_call = 1
const first = 1
var card: low..3 = 1
var round: 0..2 = 0
start { card ~ uniform(first, 3) }
terminal when round == 2
action call(n: lowest_call..3) { score += (n == card) * card; card ~ uniform(first, 3); round += 1 }
utility all = score
"""


def test_the_statistics_of_a_known_distribution():
    run = md.solve(md.loads(DIE)).simulate(episodes=400_000, alpha=0.25)
    assert run.mean == pytest.approx([5.5, 5.5], abs=0.02)
    assert run.standard_error == pytest.approx([(99 / 12 / 400_000) ** 0.5] * 2, rel=0.01)
    assert [run.quantiles[level].tolist() for level in ("0.05", "0.25", "0.95")] == [[1, 1], [3, 3], [10, 10]]
    assert run.cvar == pytest.approx([(1 + 2 + 3 / 2) / 2.5, (10 + 9 + 8 / 2) / 2.5], abs=0.02)
    assert run.utility == pytest.approx(38.5, abs=4 * run.utilities["u"]["standard_error"])


@pytest.mark.parametrize("episodes", [5_000, EPISODES_FOR_A_MODEL], ids=["interpreted", "from the model"])
@pytest.mark.parametrize("spec", ["resource_gathering", "inventory", "endless_segment", "drifting_treasure"])
def test_simulating_agrees_with_the_front(spec, episodes):
    result = md.solve(spec, epsilon="5%")
    point = len(result.front) // 2
    run = result.simulate(point, episodes=episodes)
    assert (np.abs(run.mean - result.front[point]) <= 4 * run.standard_error + 1e-5).all()


@pytest.mark.parametrize("episodes", [10, EPISODES_FOR_A_MODEL])
def test_a_policy_that_stops_ending_under_other_constants_is_refused(episodes):
    result = md.solve(md.loads("minimize t\nconst p = 0.5\naction go { t += 1; chance p { end } }"))
    with pytest.raises(md.MomdpError, match="may never end"):
        result.simulate(episodes=episodes, constants={"p": 0})


def test_few_episodes():
    result = md.solve(md.loads(DIE))
    one, ten = result.simulate(episodes=1), result.simulate(episodes=10, alpha=0.15)
    assert (one.standard_error, one.cvar.tolist()) == (None, one.mean.tolist())
    gains = np.sort(ten.returns[:, 0])
    assert ten.cvar[0] == pytest.approx((gains[0] + gains[1] / 2) / 1.5)
    assert ten.quantiles["0.5"].tolist() == [gains[4]] * 2


def test_the_seed_fixes_the_result():
    result = md.solve("space_traders")
    for point in (0, {0: 0.5, 3: 0.5}):
        first, again, other = (result.simulate(point, seed=seed, trace=True).to_json() for seed in (1, 1, 2))
        assert first == again
        assert first["mean"] != other["mean"]


def test_an_esr_result_needs_no_point(tmp_path):
    result = md.solve("inventory", "esr")
    result.save(tmp_path / "esr")
    run = momdp_json("simulate", tmp_path / "esr", "--episodes", "5e4")
    assert run["episodes"] == 50_000
    assert run["utility"] == pytest.approx(result.utility, abs=4 * run["utilities"]["caution"]["standard_error"])


def test_long_episodes_are_not_taken_for_endless():
    spec = md.loads("minimize t\nvar x: 0..300 = 0\naction go { x += 1; t += 1 }\nterminal when x == 300")
    assert md.solve(spec, "esr", utility="-t").simulate(episodes=17_000).mean.tolist() == [300]


def test_a_utility_that_fails_costs_no_other_figure():
    run = md.solve("space_traders").simulate(0, utility="log(success)")
    assert (run.utility, "not defined" in str(run)) == (None, True)


def test_a_trace_is_in_the_specs_names():
    trace = md.solve("deep_sea_treasure").simulate(1, trace=True).to_json()["trace"]
    steps = [(step["state"], step["action"], step["reward"]) for step in trace]
    assert steps == [
        ("row=0, col=0", "right", [0, 1]),
        ("row=0, col=1", "down", [0, 1]),
        ("row=1, col=1", "down", [2, 1]),
    ]
    assert (trace[-1]["accrued"], trace[-1]["ended"]) == ([2, 3], True)


@pytest.mark.parametrize("algo", ["exact", "convex", "esr"])
@pytest.mark.parametrize(
    ("constants", "worth"),
    [
        ({"low": -2}, 4),
        ({"lowest_call": -1}, 4),
        ({"low": 0, "lowest_call": 2}, 10 / 3),  # the call for a 1 is gone
        ({"first": 2}, 5),
        ({"horizon": 1, "low": 0}, 2),
        ({"discount": 0.5, "lowest_call": 0}, 3),
    ],
)
def test_under_other_constants_states_and_actions_go_by_name(algo, constants, worth):
    result = md.solve(md.loads(MATCHING), algo)
    assert md.evaluate(result.spec, result.policies[0], constants=constants) == pytest.approx([worth])
    run = result.simulate(constants=constants)
    assert run.mean == pytest.approx([worth], abs=4 * run.standard_error[0])


def test_a_policy_keeps_its_memory_under_a_new_horizon():
    result = md.solve("resource_gathering")
    for policy, point in zip(result.policies, result.front, strict=True):
        assert md.evaluate(result.spec, policy, constants={"horizon": 40}) == pytest.approx(point)


def test_a_table_may_list_its_states_and_actions_in_another_order():
    result = md.solve("space_traders")
    text = result.spec.source.replace("home, planet, back", "back, planet, home")
    other = md.loads(text.replace("indirect, direct, teleport", "teleport, indirect, direct"))
    assert other != result.spec
    assert md.evaluate(other, result.policies[3]) == pytest.approx([0.9, 14.5])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("card", "suit", r"other variables, \(card\) and not \(suit\)"), ("call(", "shout(", "other actions")],
)
def test_a_policy_for_another_spec_of_the_same_size_is_refused(old, new, cause):
    with pytest.raises(md.MomdpError, match=cause):
        md.evaluate(md.loads(MATCHING.replace(old, new)), md.solve(md.loads(MATCHING)).policies[0])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "points 0 to 4"),
        (["--point", "-1"], "no point -1"),
        (["--point", "best"], "a point's number"),
        (["--point", "1:0.5,2:0.6"], "sum to 1"),
        (["--point", "1", "--episodes", "0"], "at least 1"),
        (["--point", "1", "--episodes", "nan"], "at least 1"),
        (["--point", "1", "--episodes", "1e12"], "at most"),
        (["--point", "1", "--seed", "-1"], "at least 0"),
        (["--point", "1", "--alpha", "5"], "at most 1"),
        (["--point", "1", "--set", "slip=1"], "no such constant"),
        (["--point", "1", "--utility", "joy"], "unknown utility"),
    ],
)
def test_bad_options_are_explained(arguments, cause, tmp_path):
    md.solve("space_traders").save(tmp_path / "traders")
    outcome = momdp("simulate", tmp_path / "traders", *arguments)
    assert outcome.exit_code == 2
    assert cause in outcome.stderr


@pytest.mark.parametrize("algo", ["exact", "esr"])
def test_acting_on_the_whole_of_reset_is_named(algo):
    result = md.solve("inventory", algo)
    with pytest.raises(md.MomdpError, match=r"observation, info = env.reset\(\)"):
        result.policies[0].act(md.make_env(result.spec).reset())


def test_a_rule_is_scored_and_placed_against_the_front():
    worth = md.evaluate("space_traders", lambda state: "direct")
    assert (worth.tolist(), worth.evaluation) == (pytest.approx([0.81, 12.61]), "exact")
    assert (worth.dominated_by, worth.gap) == ([2], pytest.approx([0.04, 4.11]))
    assert "time better by 4.11, at point 2 (0.85, 8.5)" in str(worth)
    on_front = md.evaluate("space_traders", lambda state: "direct" if state == "home" else "indirect")
    assert (on_front.dominated_by, on_front.gap.tolist()) == ([], [0, 0])
    assert md.evaluate("space_traders", lambda state: {"home": "direct"}.get(state["state"], "indirect"))[1] == 14.5


def test_a_rule_is_asked_only_about_the_states_that_it_reaches():
    moves = {(0, 0): "right", (0, 1): "down", (1, 1): "down"}
    assert md.evaluate("deep_sea_treasure", lambda state: moves[state.row, state["col"]]).tolist() == [2, 3]


def test_a_variable_may_have_a_methods_name():
    spec = md.loads(MATCHING.replace("card", "items"))
    assert md.evaluate(spec, lambda state: f"call({state.items})") == pytest.approx([4])


def test_a_rule_is_scored_by_a_utility_or_against_a_given_front():
    spec = md.loads(MATCHING)
    worth = md.evaluate(spec, lambda state: "call(3)", "all")
    assert (float(worth), worth.gap) == pytest.approx((2, 2))
    front = md.solve(spec)
    worth = md.evaluate(spec, lambda state: "call(3)", front=front)
    assert worth.best is front
    assert worth.gap == pytest.approx([2])


def test_a_rule_in_a_model_too_large_to_build_is_simulated(monkeypatch):
    monkeypatch.setattr(subjects, "MAX_STATES_FOR_SCORING", 2)
    worth = md.evaluate(md.loads(MATCHING), lambda state: f"call({state.card})")
    assert worth.evaluation == "monte carlo"
    assert worth[0] == pytest.approx(4, abs=4 * worth.standard_error[0])


@pytest.mark.parametrize(
    ("spec", "answer", "cause"),
    [
        ("space_traders", "drect", "state home, .*\nfix: did you mean `direct`"),
        ("space_traders", None, "not an action's name"),
        ("drifting_treasure", "right", "col=3, the rule chose `right`, which is not offered there\nfix: .* down"),
        ("deep_sea_treasure", "up", "may never end"),
    ],
)
def test_a_rules_slips_are_explained(spec, answer, cause):
    with pytest.raises(md.MomdpError, match=cause):
        md.evaluate(spec, lambda state: answer)
