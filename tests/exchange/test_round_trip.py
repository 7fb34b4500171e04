"""Export, then import."""

import csv
import warnings

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import momdp_dsl as md
from momdp_dsl.compiler.lowering import compile_spec
from momdp_dsl.language.loading import bundled
from momdp_dsl.language.slips import KEYWORDS
from momdp_dsl.model.build import build_model
from momdp_dsl.testing import specs
from tests.commands import momdp
from tests.oracles import same_points, uncovered

MOST_STATES = 3000
CLOCKED = """
maximize gain
horizon 3
var x: 0..1 = 0
action flip { x = 1 - x; gain += AMOUNT }
"""


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table.csv"


def round_trip(spec, table):
    md.export(spec, table)
    with warnings.catch_warnings(action="error"):  # an export leaves nothing to assume
        return md.import_table(table)


def assert_same_model(spec, back):
    ours, theirs = md.build_model(spec), md.build_model(back)
    for field in ("objectives", "actions", "discount", "horizon"):
        assert getattr(ours.program, field) == getattr(theirs.program, field)
    assert ours.program.signs.tolist() == theirs.program.signs.tolist()
    assert (len(ours.observations), len(ours.target)) == (len(theirs.observations), len(theirs.target))
    assert sorted(ours.action) == sorted(theirs.action)
    assert sorted(ours.reward_rows.tolist()) == sorted(theirs.reward_rows.tolist())
    assert np.sort(ours.probability) == pytest.approx(np.sort(theirs.probability), rel=1e-14, abs=0)


def assert_same_front(ours, theirs):
    if ours.exact and theirs.exact:
        assert same_points(ours.front, theirs.front)
        return
    signs = np.where(np.array(ours.senses) == "maximize", 1, -1)
    for one, other in ((ours, theirs), (theirs, ours)):
        assert not uncovered(one.front * signs, other.front * signs, one.epsilon + 1e-9)


@pytest.mark.parametrize("name", list(bundled()))
def test_a_bundled_spec_keeps_its_front(name, table):
    spec = md.load(name)
    try:
        build_model(compile_spec(spec), MOST_STATES)
    except md.LimitError:
        pytest.skip("too large to solve twice in a test")
    back = round_trip(spec, table)
    assert_same_model(spec, back)
    assert (back.meaning.reference, back.utilities) == (spec.meaning.reference, spec.utilities)
    options = {} if any(line.kind == "front" for line in spec.expectations) else {"epsilon": "10%"}
    assert_same_front(md.solve(spec, **options), md.solve(back, **options))


@given(specs())
def test_a_random_spec_keeps_its_front(table, spec):
    back = round_trip(spec, table)
    assert_same_model(spec, back)
    options = {"epsilon": "10%"} if md.check(spec).cyclic else {}
    assert_same_front(md.solve(spec, **options), md.solve(back, **options))


@given(specs(utilities=True))
def test_a_random_spec_keeps_its_best_expected_utility(table, spec):
    spec = spec if spec.horizon else md.loads(spec.source, {"horizon": 3})
    back = round_trip(spec, table)
    assert md.solve(back, "esr").utility == pytest.approx(md.solve(spec, "esr").utility, abs=1e-9)


def test_a_table_comes_back_as_it_was(table):
    spec = md.loads(
        "minimize b\nmaximize a\ndiscount 0.9\nhorizon 4\n"
        "states lost, home, won, away\nactions never, late, early\nstart 0.25: lost | 0.5: home | 0.25: away\n"
        "terminal lost, won\n"
        "home, early -> 0.5: away reward (0.30000000000000004, 1e-300) | 0.5: away reward (1.234, -1e22)\n"
        "away, late -> won\naway, early -> lost reward (1, 0)\n"
    )
    assert round_trip(spec, table) == spec


@pytest.mark.parametrize(
    ("amount", "states"),
    [
        ("horizon", ("x=0", "x=1", "end")),
        ("now", ("x=0, now=0", "x=1, now=1", "x=0, now=2", "end")),
        ("1 }\nfinally { gain += x", ("x=0, now=0", "x=1, now=1", "x=0, now=2", "end")),
    ],
)
def test_only_what_depends_on_the_time_is_unfolded(amount, states, table):
    spec = md.loads(CLOCKED.replace("AMOUNT", amount))
    back = round_trip(spec, table)
    assert back.table.states == states
    assert md.solve(back).front.tolist() == md.solve(spec).front.tolist()


def ring(states, actions, objectives):
    size = len(states)
    step = np.roll(np.eye(size), 1, axis=1)
    transitions = [step if action % 2 else (step + np.eye(size)) / 2 for action in range(len(actions))]
    names = {"states": states, "actions": actions, "objectives": objectives}
    rewards = np.ones((size, len(actions), len(objectives)))
    start = np.eye(size)[[0, -1]].mean(axis=0)
    return md.from_arrays(transitions, rewards, start=start, terminal=[size - 1], **names)


NAMES = st.lists(st.text("aA=+-@' \t\"\\#,;._01é\x1b", max_size=4), min_size=2, max_size=6, unique=True)


@given(NAMES, NAMES)
@example(["=1+1", "+a", "-a", "@a", "'=a", "007", "1/2", " a ", ""], ["home", "Home", "home."])
def test_any_name_stays_text_and_comes_back(table, states, actions):
    spec = ring(states, actions, ["gain"])
    assert (list(spec.table.states), list(spec.table.actions)) == (states, actions)
    assert round_trip(spec, table) == spec
    with table.open(encoding="utf-8-sig", newline="") as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell.lstrip().startswith(tuple("=+-@"))]


@pytest.mark.parametrize("word", sorted(KEYWORDS | {"_", "state", "probability", "note", "min"}))
def test_a_keyword_can_name_anything(word, table):
    for states in ([word, "other"], ["other", word], ["x" * 99, word, "other"], ["x" * 99, word]):
        spec = ring(states, states, [word])
        assert list(spec.table.states) == list(spec.table.actions) == states
        assert round_trip(spec, table) == spec


def test_the_archive_needs_no_pickle(tmp_path):
    assert momdp("export", "space_traders", "--out", tmp_path / "model.NPZ", "--set", "discount=0.5").exit_code == 0
    with np.load(tmp_path / "model.NPZ", allow_pickle=False) as archive:
        arrays = dict(archive)
    assert (arrays["discount"], arrays["horizon"], arrays["senses"].tolist()) == (0.5, 0, ["maximize", "minimize"])
    assert arrays["states"][arrays["terminal"]].tolist() == ["back", "lost"]
    assert arrays["start"].tolist() == [1, 0, 0, 0]
    direct = (arrays["state"] == 0) & (arrays["actions"][arrays["action"]] == "direct")
    assert arrays["states"][arrays["next_state"][direct]].tolist() == ["planet", "lost"]
    assert (arrays["probability"][direct].tolist(), arrays["reward"][direct].tolist()) == ([0.9, 0.1], [[0, 6], [0, 1]])


@pytest.mark.parametrize("suffix", [".csv", ".npz", ".drn"])
def test_a_spec_that_ends_at_its_start_is_written(suffix, tmp_path):
    spec = md.loads("maximize gain\nterminal when true\naction go { gain += 1 }")
    md.export(spec, out := tmp_path / f"model{suffix}")
    assert out.stat().st_size
    if suffix == ".csv":
        assert md.solve(md.import_table(out)).front.tolist() == [[0]]


def test_an_unknown_extension_is_refused(tmp_path):
    outcome = momdp("export", "space_traders", "--out", tmp_path / "model.xlsx")
    assert (outcome.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert ".csv, .npz, .drn" in outcome.stderr


GOALS = """
maximize gain; minimize cost
horizon 2
reference (-1, 2 * fee)
const fee = 1.5; const price = [1, 2 * fee]; const max = 9
var sky: {dry, wet} = dry
def rainy = sky == wet
def net(rainy, sky) = rainy - price[wet] * sky
action go when not rainy { gain += max; cost += 1 }
utility profit = max(net(gain, cost) / horizon, 0)
"""


def test_utilities_and_the_reference_come_back_with_what_they_need(table):
    back = round_trip(md.loads(GOALS, {"fee": 2}), table)
    assert (md.solve(back, "esr").utility, md.solve(back).hypervolume) == (5, 38)
    assert {constant.name for constant in back.constants} == {"price", "wet"}


def test_goals_follow_an_edited_table_or_are_skipped_with_a_note(table):
    md.export(md.loads(GOALS), table)
    text = table.read_text()
    table.write_text(text.replace("maximize gain,minimize cost", "minimize cost,maximize gain"))
    assert md.import_table(table).meaning.reference == (3, -1)
    table.write_text(text.replace("maximize gain", "maximize gold"))
    outcome = momdp("import", table)
    assert (md.loads(outcome.stdout).reference, outcome.stderr.count("is skipped")) == (None, 2)


def test_each_format_carries_the_goals_or_says_so(tmp_path):
    md.export("reservoir", tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz", allow_pickle=False) as archive:
        assert archive["reference"].tolist() == [3, 4]
        assert str(archive["utilities"]).startswith("utility calm_year = 1 if")
    outcome = momdp("export", "reservoir", "--out", tmp_path / "model.drn")
    assert (outcome.exit_code, "no place for the utilities or the reference point" in outcome.stderr) == (0, True)
    long = md.loads("maximize a\nconst c = [i for i in 0..9999]\naction go { end }\nutility u = c[a]")
    with pytest.warns(UserWarning, match="too long for a cell"):
        md.export(long, tmp_path / "model.csv")
