import csv
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import momdp_dsl as md
from momdp_dsl.base.tables import write_table
from tests.commands import momdp, momdp_json
from tests.episodes import mean_return


def front_of(points, more=""):
    """The result of a spec with one action for each point."""
    actions = (f"action a{place} {{ reward {list(point)}; end }}" for place, point in enumerate(points))
    return md.solve(md.loads("\n".join([f"maximize {', '.join('xyz'[: len(points[0])])}", *actions, more])))


@pytest.fixture(scope="module")
def traders():
    return md.solve("space_traders")


@pytest.fixture(scope="module")
def saved(traders, tmp_path_factory):
    traders.save(path := tmp_path_factory.mktemp("results") / "traders")
    return path


def test_the_quickest_safe_enough_trader_and_simulating_it(saved):
    question = "pick", saved, "--minimize", "time", "--subject-to", "success >= 0.88"
    single, mixed = momdp_json(*question), momdp_json(*question, "--mix")
    assert (single["index"], single["point"], single["optimal"]) == (3, pytest.approx([0.9, 14.5]), True)
    assert (mixed["index"], mixed["point"], mixed["optimal"]) == (None, pytest.approx([0.88, 11.2]), True)
    lottery = momdp(*question, "--mix").stdout.split()[-1]
    for point, choice in [(3, single), (lottery, mixed)]:
        run = momdp_json("simulate", saved, "--point", point, "--episodes", 200_000)
        assert (np.abs(np.subtract(run["mean"], choice["point"])) < 4 * np.array(run["standard_error"])).all()


def test_a_lottery_is_a_policy_like_any_other(traders):
    choice = traders.pick(minimize="time", subject_to="success >= 0.88", mix=True, seed=0)
    assert md.evaluate(traders.spec, choice.policy) == pytest.approx([0.88, 11.2])
    returns, probabilities = md.return_distribution(traders.spec, choice.policy)
    assert returns.tolist() == [[0, 0], [1, 10], [1, 22]]
    assert probabilities == pytest.approx([0.12, 0.68, 0.2])
    mean, error = mean_return(md.make_env(traders.spec), choice.policy, 2000)
    assert (np.abs(mean - choice.point) < 4 * error).all()


@pytest.mark.parametrize(
    ("criteria", "index"),
    [
        ({"weights": [100, 1]}, 4),
        ({"weights": "time=1"}, 0),
        ({"weights": {"success": 80, "time": 1}}, 2),
        ({"lexicographic": "success,time"}, 4),
        ({"lexicographic": ["success >= 0.8", "time"]}, 2),
        ({"lexicographic": {"time": 10, "success": None}}, 2),
        ({"lexicographic": "time<=15,success>=0.8"}, 2),
        ({"maximize": "success", "subject_to": ["time <= 20", "time < 14.5"]}, 2),
        ({"maximize": "success", "subject_to": "time == 0 or time == 5.5"}, 1),
        ({"utility": "min(success - 0.7, (22 - time) / 100)"}, 2),
        ({"weights": [100, 1], "mix": True}, 4),
        ({"minimize": "time", "subject_to": "success >= 0.85", "mix": True}, 2),
        ({"minimize": "time", "subject_to": "1 / 2 * success >= 0.425", "mix": True}, 2),
        ({"point": 1}, 1),
    ],
)
def test_each_way_to_choose(traders, criteria, index):
    choice = md.pick(traders, **criteria)
    assert (choice.index, choice.point.tolist()) == (index, traders.front[index].tolist())


def test_rounding_is_forgiven():
    result = front_of([(0.7 + 0.1, 2), (1, 1)])
    assert result.front[0, 0] < 0.8
    for mix in (False, True):
        assert result.pick(maximize="y", subject_to="x >= 0.8", mix=mix).index == 0
        assert result.pick(lexicographic="x>=0.8,y", mix=mix).index == 0
    assert result.pick(maximize="y", subject_to="x >= 0.8000001").index == 1


def test_with_nothing_feasible_the_nearest_point_is_shown(saved, traders):
    outcome = momdp("pick", saved, "--minimize", "time", "--subject-to", "success >= 0.88 and time <= 12")
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert "point 2: success = 0.85, time = 8.5\nfix: a lottery" in outcome.stderr
    with pytest.raises(md.MomdpError, match="relax") as refusal:
        traders.pick(minimize="time", subject_to="success >= 1.01", mix=True)
    assert refusal.value.index == 4


def test_the_best_of_the_front_is_not_called_optimal_for_a_utility_that_can_fall():
    choice = md.solve("balanced_utility").pick(utility="envy")
    assert (choice.value, choice.optimal) == (-2, False)
    assert "optimal" not in str(choice)
    assert "dominated" in str(choice)


RISING = ["min(x, 2 * y)", "sqrt(x) + log(y) / 2", "-exp(-x) - 2 ** -y", "x ** 3 - -y", "kept(x, half) + (y > 1)"]
RISING += ["x >= 2 and not y < 1", "sum([x, y]) * half", "max([x, y]) // 2", "1 - 0.5 ** x"]
RISING += ["1 / 2 * x + 2 * half * y", "(1 - kept(1, half)) * x", "-kept(1, -half) * x"]
NOT_PROVED = ["x - y", "x * y", "(x - 2) ** 2", "kept(x, -half)", "1 / x", "x % 2", "x == 2", "x if y > 1 else 9"]
NOT_PROVED += ["not x", "x or 9", "0.5 ** x", "x / -2", "1 < x < 3", "clamp(1, -x, 2)", "[3, 1, 2][x - 1]"]
NOT_PROVED += ["-1 / 2 * x", "(kept(1, half) - 1) * x", "x ** kept(4, half)"]


@pytest.mark.parametrize("utility", RISING + NOT_PROVED)
def test_a_utility_is_optimal_only_where_its_text_proves_that_it_rises(utility):
    result = front_of([(1, 3), (2, 2), (3, 1)], "const half = 0.5\ndef kept(v, share) = v * share")
    assert result.pick(utility=utility).optimal == (utility in RISING)


def test_fronts_that_may_miss_something_say_so(traders):
    convex, limited = md.solve("space_traders", "convex"), {"minimize": "time", "subject_to": "success >= 0.88"}
    doubted = {
        "bounded": md.solve("endless_segment", epsilon="5%").pick(weights=[1, 1]),
        "learned": md.solve("space_traders", "pq", steps=500).pick(minimize="time"),
        "only the vertices": convex.pick(**limited),
        "dominated": traders.pick(maximize="success", subject_to="time >= 5"),
        "no front": md.solve("fair_lottery", "esr").pick(maximize="ann"),
    }
    for reason, choice in doubted.items():
        assert (choice.optimal, reason in str(choice)) == (False, True)
    assert convex.pick(weights=[1, 1]).optimal
    assert convex.pick(**limited, mix=True).optimal


@pytest.mark.parametrize(
    ("points", "utility", "best"),
    [
        ([(1, 0), (0.3, 0.3), (0, 3)], "min(x, y)", 0.75),
        ([(1, 0), (0, 3)], "x * y", 0.75),
        ([(1, 0, 0), (0, 2, 0), (0, 0, 2)], "min(x, y, z)", 0.5),
        ([(1, 0, 0), (0, 1, 0), (0, 0, 1)], "sqrt(x) + sqrt(y) + sqrt(z)", 3**0.5),
        ([(1, 0), (0, 3)], "x * x + y * y", 9),
    ],
)
def test_lotteries_are_searched_for_a_utility(points, utility, best):
    choice = front_of(points).pick(utility=utility, mix=True)
    assert (choice.value, choice.optimal) == (pytest.approx(best, abs=1e-5), False)


def test_a_lottery_that_ties_is_not_dominated():
    choice = front_of([(0, 4, 0), (2, 2, 0), (4, 0, 2)]).pick(maximize="y", subject_to="x >= 2", mix=True)
    assert choice.point == pytest.approx([2, 2, 1])
    choice = front_of([(3, 1, 0), (1, 3, 0), (0, 4, 2), (4, 0, 2)]).pick(utility="min(x, y)", mix=True)
    assert choice.point == pytest.approx([2, 2, 2], abs=1e-5)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=6), st.integers(0, 17))
def test_the_best_lottery_is_the_best_over_all_pairs(points, halves):
    least = halves / 2
    candidates = [(y, x) for x, y in points if x >= least]
    for (x0, y0), (x1, y1) in combinations(sorted(points), 2):
        if x0 < least < x1:
            candidates.append((y0 + (y1 - y0) * (least - x0) / (x1 - x0), least))
    criteria = {"maximize": "y", "subject_to": f"x >= {least}", "mix": True}
    if candidates:
        assert front_of(points).pick(**criteria).point[::-1] == pytest.approx(max(candidates))
    else:
        with pytest.raises(md.MomdpError, match="nearest"):
            front_of(points).pick(**criteria)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "exactly one"),
        (["--weights", "1,1", "--minimize", "time"], "exactly one"),
        (["--weights", "1"], "one number for each"),
        (["--weights", "time=1,success=2,time=3"], "`time` twice"),
        (["--weights", "1,-1"], "negative"),
        (["--weights", "1,nan"], "where a number"),
        (["--weights", "1e308,1e308"], "only their ratios"),
        (["--weights", "tim=1"], "did you mean `time`"),
        (["--minimize", "tim"], "did you mean `time`"),
        (["--minimize", ""], "error"),
        (["--utility", "log(time)"], "time=0"),
        (["--maximize", "log(time)"], "1 | log(time)\n"),
        (["--lexicographic", "time>=3"], "write time <= 3"),
        (["--lexicographic", "time<3"], "optional thresholds"),
        (["--minimize", "time", "--subject-to", "success"], "must compare"),
        (["--minimize", "time", "--subject-to", "success = 1"], "=="),
        (["--minimize", "time", "--subject-to", "sucess > 1"], "did you mean `success`"),
        (["--minimize", "time", "--subject-to", "success * time >= 1", "--mix"], "linear"),
        (["--point", "5"], "points 0 to 4"),
        (["--point", "1", "--mix"], "something to optimise"),
    ],
)
def test_bad_questions_are_explained(saved, arguments, cause):
    outcome = momdp("pick", saved, *arguments)
    assert outcome.exit_code == 2
    assert cause in outcome.stderr


def test_a_table_has_only_what_the_policy_reaches(saved, tmp_path):
    assert momdp("pick", saved, "--point", 3, "--out", tmp_path / "policy.csv").exit_code == 0
    assert (tmp_path / "policy.csv").read_text() == "state,action\nhome,direct\nplanet,indirect\n"
    assert md.solve("deep_sea_treasure").pick(point=0).table() == (["row", "col", "action"], [["0", "0", "down"]], 1)
    header, rows, total = md.pick(saved, point={2: 0.8, 4: 0.2}).table(max_rows=3)
    assert (header[:2], rows[2], total) == (["policy", "probability"], ["2", "0.2", "home", "indirect"], 4)


def test_the_table_of_a_policy_with_memory_can_be_followed_by_hand():
    result = md.solve("resource_gathering")
    env, tables = md.make_env(result.spec), [result.pick(point=k).table() for k in range(len(result.front))]
    remembering = [(policy, table) for policy, table in zip(result.policies, tables, strict=True) if "then" in table[0]]
    assert remembering
    for policy, table in remembering:
        rules = {row[0]: row for row in table.rows}
        (observation, _), rule, ended = env.reset(seed=1), "start", False
        while not ended:
            links = dict(link.split(": rule ") for link in rules[rule][-1].split("; "))
            rule, action = links[env.program.describe(observation)], policy.act(observation)
            assert rules[rule][-2] == env.program.actions[action]
            observation, _, ended, _, _ = env.step(action)


def test_the_table_of_an_esr_policy_has_the_reward_accrued():
    header, rows, _ = md.solve("make_amends", "esr").pick().table()
    assert header == ["state", "step", "ann so far", "bob so far", "action"]
    assert rows[1:] == [["second", "1", "0", "1", "pay_ann"], ["second", "1", "1", "0", "pay_bob"]]


def test_a_csv_is_guarded_as_an_export_is(tmp_path):
    names, numbers = ["1/2", "007", "1.10", "1e5", "-a", "'a", " a", ".5"], ["7", "-3", "0.25", "1e-07", -0.5, ""]
    write_table(path := tmp_path / "table.csv", ["a"], [names, numbers])
    assert path.read_bytes() == b"a\n'1/2,'007,'1.10,'1e5,'-a,''a,' a,'.5\n7,-3,0.25,1e-07,-0.5,\n"


def test_a_lottery_with_a_byte_order_mark_is_not_taken_for_a_model(tmp_path):
    rows = "café, a -> z reward (1, 0)\ncafé, b -> z reward (0, 1)"
    result = md.solve(md.loads(f"maximize x\nmaximize y\nstates café, z\nactions a, b\nstart café\nterminal z\n{rows}"))
    for odds in ("0:0.5,1:0.5", "0:0.25,1:0.75"):
        result.pick(point=odds).save(tmp_path / "table.csv")
    table = "\ufeffpolicy,probability,state,action\n1,0.25,café,b\n2,0.75,café,a\n"
    assert (tmp_path / "table.csv").read_text("utf-8") == table


def test_names_stay_text(tmp_path):
    lines = ["maximize a", 'states "=1+1", z', 'actions "go\x1b[2J"', 'start "=1+1"', "terminal z"]
    result = md.solve(md.loads("\n".join([*lines, '"=1+1", "go\x1b[2J" -> z'])))
    for name in ("table.csv", "table.txt"):
        result.pick().save(tmp_path / name)
    assert list(csv.reader((tmp_path / "table.csv").read_text().splitlines()))[1] == ["'=1+1", "go\\x1b[2J"]
    for text in ((tmp_path / "table.txt").read_text(), str(result.simulate(trace=True))):
        assert "go\\x1b[2J" in text


def test_a_constraint_needs_something_to_optimise():
    with pytest.raises(md.MomdpError, match="`subject_to` and `mix=True` need something to optimise"):
        md.solve("space_traders").pick(point=0, subject_to="time <= 9")
