"""`solve --weights`, and all that takes its result."""

import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import momdp_dsl as md
from momdp_dsl.solvers import weighted
from tests.commands import momdp, momdp_json

TREASURE = "deep_sea_treasure"  # its front runs from (1, 1) to (124, 19), and no other point is a vertex
SUM = "the largest 1 * treasure - 2 * time"


@pytest.fixture
def with_bound(monkeypatch):
    """The optimum for the weights 1,2, worth 86 with a size of 162, from a solver that proved only so much."""

    def solve(bound, stopped=None, solver=weighted.solve):
        def weaker(model, weights, options):
            return replace(solver(model, weights, options), bound=bound * weights[0], stopped=stopped)

        monkeypatch.setattr(weighted, "solve", weaker)
        return md.solve(TREASURE, weights=[1, 2])

    return solve


def test_the_json_has_the_point_its_value_and_its_proof():
    printed = momdp_json("solve", TREASURE, "--weights", "1,2", "--time-limit", 5, "--memory-limit", 1)
    wanted = {"front": [[124, 19]], "value": 86, "optimal": True, "prices": [], "weights": [1, 2], "question": SUM}
    wanted |= {"exact": True, "epsilon": [0, 0], "stopped": None}
    assert {key: printed[key] for key in wanted} == wanted
    assert 86 <= printed["bound"] <= 86 + 162e-9


@pytest.mark.parametrize("algo", ["exact", "convex"])
@pytest.mark.parametrize(
    ("weights", "point", "value"),
    [
        ("1,10", [1, 1], -9),
        ({"treasure": 1}, [124, 19], 124),
        ("time=1/2", [1, 1], -0.5),
        (np.array([3e-200, 1e-200]), [124, 19], 353e-200),
        ((1e100, 1e100), [124, 19], 105e100),
    ],
)
def test_weights_are_written_and_scored_as_for_pick(algo, weights, point, value):
    result = md.solve(TREASURE, algo, weights=weights)
    assert (result.front.tolist(), result.optimal) == ([point], True)
    assert result.value == pytest.approx(value, rel=1e-12, abs=0)
    assert result.value == md.pick(md.solve(TREASURE), weights=weights).value
    assert md.evaluate(TREASURE, result.policy).tolist() == point


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ((TREASURE, "--weights", "1,2,3"), "one number for each of treasure, time"),
        ((TREASURE, "--weights", "1,-2"), "must not be negative"),
        ((TREASURE, "--weights", "tim=1"), "`tim`, which is not an objective"),
        ((TREASURE, "--weights", ""), "takes a list"),
        ((TREASURE, "--weights", "1,2", "--epsilon", "1%"), "leave out --epsilon"),
        ((TREASURE, "--weights", "1,2", "--algo", "pq"), "which pq does not give"),
        ((TREASURE, "--weights", "1,2", "--algo", "esr"), "which esr does not give"),
        (("--env", "CartPole-v1", "--weights", "1,2"), "--weights needs a model"),
        (("fair_gamble", "--set", "win=2", "--weights", "money=1"), "without limit"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(arguments, says):
    outcome = momdp("solve", *arguments)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert says in outcome.stderr


@pytest.mark.parametrize(
    ("gap", "exact", "optimal"), [(1e-7, True, True), (2e-7, False, True), (1e-5, False, True), (2e-5, False, False)]
)
def test_exact_and_optimal_go_by_the_size(with_bound, gap, exact, optimal):
    result = with_bound(86 + gap)
    assert (result.exact, result.optimal, result.bound) == (exact, optimal, 86 + gap)
    assert result.weights @ result.epsilon == pytest.approx(0 if exact else gap, rel=1e-6, abs=0)


def test_the_text_says_what_is_proved_and_rounds_the_bound_up(with_bound):
    assert str(with_bound(86)).startswith(f"Optimal policy for {SUM}: 86\n")
    assert "no policy scores more than 86.00002." in str(with_bound(86.000011))
    assert str(with_bound(90.000001, "the time limit")).startswith(
        f"Best policy found for {SUM}: 86, and no policy scores more than 90.00001; stopped early: the time limit\n"
    )


@pytest.mark.parametrize("bound", [86, 90, math.inf])
def test_the_result_is_stored_and_drawn_whatever_was_proved(with_bound, bound, tmp_path):
    result = with_bound(bound)
    assert json.loads(json.dumps(result.to_json(), allow_nan=False))["bound"] == (bound if bound < math.inf else None)
    result.save(tmp_path / "best")
    loaded = md.load_result(tmp_path / "best")
    assert (type(loaded), loaded.to_json(), str(loaded)) == (type(result), result.to_json(), str(result))
    assert SUM in loaded._repr_html_()
    lines = {line.get_label(): line for line in loaded.plot().axes[0].lines}
    assert len(lines["exact Pareto front"].get_xdata()) == 10
    assert lines["optimal policy" if bound == 86 else "best policy found"].get_xydata().tolist() == [[124, 19]]
    if bound < math.inf:
        ceiling = lines["no policy lies beyond"]
        assert (np.array(ceiling.get_xy1()) @ [1, -2], ceiling.get_slope()) == pytest.approx((bound, 0.5))


@pytest.mark.parametrize(
    ("spec", "weights"), [(TREASURE, "1,0"), ("resource_gathering", "1,1,1"), ("fruit_tree", "1,0,0,0,0,2")]
)
def test_the_other_commands_take_the_result(spec, weights, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    solved = momdp_json("solve", spec, "--weights", weights, "--out", "best", "--plot", "best.png")
    simulated = momdp_json("simulate", "best")
    assert simulated["mean"] == pytest.approx(solved["front"][0], abs=0.05)
    assert momdp_json("pick", "best", "--out", "policy.csv")["point"] == solved["front"][0]
    for command in [("graph", "best", "--out", "best.dot"), ("report", "best", "--out", "best.html")]:
        assert momdp(*command).exit_code == 0
    assert all(Path(name).stat().st_size for name in ("best.png", "policy.csv", "best.dot", "best.html"))
    assert momdp("solve", spec, "--weights", weights, "--out", "point.csv").exit_code == 0
    assert np.loadtxt("point.csv", delimiter=",", skiprows=1).tolist() == solved["front"][0]


def test_a_rule_and_a_learner_can_be_set_beside_an_optimum():
    spec = md.loads("maximize a, b\naction good { reward (2, 3); end }\naction poor { reward (1, 1); end }")
    best = md.solve(spec, weights=[1, 1])
    assert md.evaluate(spec, lambda state: "poor", front=best).gap.tolist() == [1, 2]
    figure = md.solve(spec, "pq", steps=50).plot(truth=best)
    assert "optimal policy" in [line.get_label() for line in figure.axes[0].lines]


@pytest.mark.parametrize("options", [{}, {"algo": "convex"}, {"algo": "esr"}, {"weights": [1, 1]}])
def test_a_solvers_seconds_include_its_build(options):
    result = md.solve("inventory", **options)
    assert 0 < result.build_seconds < result.seconds


def test_a_learner_spends_none_of_its_seconds_on_a_build():
    assert md.solve("inventory", "pq", steps=50).build_seconds == 0
    assert md.solve(md.make_env("inventory"), "pq", steps=50).build_seconds == 0


@pytest.mark.parametrize(
    ("asked", "optimal"),
    [
        ({"weights": "1,2"}, True),
        ({"weights": "0.1,0.2", "subject_to": "time <= 19"}, True),
        ({"minimize": "2 * time - treasure"}, True),
        ({"maximize": "2 * time - treasure"}, False),
        ({"weights": "1,10"}, False),
        ({"minimize": "time", "mix": True}, False),
        ({"lexicographic": "time,treasure"}, False),
        ({"utility": "treasure / time"}, False),
    ],
)
def test_pick_calls_the_point_optimal_only_for_its_own_question(with_bound, asked, optimal):
    choice = with_bound(86).pick(**asked)
    assert (choice.optimal, f"made for {SUM}" in str(choice)) == (optimal, not optimal)
    assert not with_bound(90).pick(**asked).optimal


def test_one_point_does_not_pass_for_the_front():
    best = md.solve(TREASURE, weights="1,2")
    with pytest.raises(md.MomdpError, match=r"does not settle.*\nfix: solve for the front"):
        best.pick(maximize="treasure", subject_to="time <= 5")
    nearest = md.solve(TREASURE).policies[0]
    assert f"No point of the result for {SUM} is better" in str(md.evaluate(TREASURE, nearest, front=best))
