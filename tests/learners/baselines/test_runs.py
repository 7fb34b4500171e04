"""What all five baselines owe to the common interface, and to those who use their results."""

import io
import json
import zipfile

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TransformObservation

import momdp_dsl as md
from momdp_dsl.algorithms import options_for
from momdp_dsl.evaluation import sampling
from momdp_dsl.model.compiled import CompiledSpec
from momdp_dsl.solving.runs import Run
from momdp_dsl.solving.solve import result_of
from tests.commands import momdp, momdp_json
from tests.envs.test_outside import Treadmill
from tests.envs.test_solving_outside import Fork
from tests.storage.test_storing import as_npy, loaded_from

SWEEPS, ACTORS = ["linear-q", "lexicographic-q"], ["eupg", "mocac"]
TABULAR = [*SWEEPS, "nsw-q"]
BASELINES = [*TABULAR, *ACTORS]
COUNTER = "maximize a, b\nvar n: 0..99 = 0\naction up(k: 0..1) { n += 1; a += k; if n == 99 { end } }"


def solve(problem, algo, utility, **options):
    return md.solve(problem, algo, utility=None if algo in SWEEPS else utility, **options)


def findings(result):
    return result.to_json() | {"seconds": 0}


@pytest.fixture(autouse=True)
def _short_scoring(monkeypatch):
    monkeypatch.setattr(sampling, "OUTSIDE", sampling.OUTSIDE._replace(most=200))
    monkeypatch.setattr(sampling, "OUTSIDE_NETWORK", sampling.OUTSIDE_NETWORK._replace(most=200))


@pytest.mark.parametrize(
    ("algo", "options"), [*((algo, {}) for algo in BASELINES), *((algo, {"exploration": "greedy"}) for algo in TABULAR)]
)
def test_pauses_and_snapshots_change_nothing(algo, options):
    compiled, record, seen = (
        CompiledSpec(md.load("fishwood")),
        options_for(algo, {"steps": 3000, "seed": 5} | options),
        [],
    )
    checkpoints = [1, 2, 13, 14, 63, 64, 65, 66, 80, *range(100, 3000, 331)]
    followed = result_of(Run(algo, compiled, record, checkpoints, seen.append))
    assert findings(followed) == findings(result_of(Run(algo, compiled, record)))
    assert findings(followed) != findings(md.solve("fishwood", algo, steps=3000, seed=6, **options)) | {"seed": 5}
    assert [result.steps for result in seen] == checkpoints
    for result in seen[0], seen[-1]:  # later steps have not changed their policies
        json.dumps(result.to_json(), allow_nan=False)
        worth = result.front[0] if algo in SWEEPS else result.mean
        np.testing.assert_allclose(md.evaluate("fishwood", result.policies[0]), worth)


@pytest.mark.parametrize("algo", BASELINES)
def test_every_command_takes_the_result(algo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = ["--algo", algo, "--steps", 3000]
    found = momdp_json("solve", "make_amends", *flags, "--out", "saved", "--plot", "plot.svg")
    assert md.load_result("saved").to_json() == found
    assert "nan" not in str(md.load_result("saved"))
    assert (found["estimates"] is None) == (algo == "eupg")
    point = ["--point", 0]
    for command in (
        ["pick", "saved", *point, "--out", "policy.csv"],
        ["simulate", "saved", *point, "--episodes", 50],
        ["report", "saved", "--out", "page.html"],
        ["graph", "saved", *point, "--out", "graph.dot"],
        ["verify", "fair_lottery" if algo in SWEEPS else "make_amends", *flags],
    ):
        outcome = momdp(*command)
        assert outcome.exit_code == 0, outcome.stdout + outcome.stderr


@pytest.mark.parametrize("algo", BASELINES)
def test_a_policy_is_carried_to_other_constants(algo):
    learned = md.solve("fishwood", algo, steps=2000)
    assert md.evaluate("fishwood", learned.policies[-1], constants={"horizon": 20}).sum() > 0


@pytest.mark.parametrize("algo", ["nsw-q", "eupg"])
def test_a_file_whose_arrays_do_not_fit_is_refused(algo, tmp_path):
    md.solve("make_amends", algo, steps=500).save(tmp_path / "saved")
    with zipfile.ZipFile(tmp_path / "saved") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    parts = json.loads(members["result.json"])["policies"]
    for name in (part["$array"] for part in parts.values() if isinstance(part, dict)):
        array = np.load(io.BytesIO(members[name]))
        wrong = array.astype(int) + 1000 if array.dtype.kind == "i" else array * np.nan
        for changed in (array[None], array[:-1], np.concatenate([array, array], axis=-1), wrong):
            with pytest.raises(md.MomdpError, match="is damaged"):
                loaded_from(members | {name: as_npy(changed)}, tmp_path)


@pytest.mark.parametrize("algo", BASELINES)
def test_it_learns_in_an_outside_environment(algo):
    learned = solve(Fork(), algo, "r0 + r1", steps=2000)
    assert (learned.front[0] if algo in SWEEPS else learned.mean) == pytest.approx([0, 2], abs=0.5)


@pytest.mark.parametrize("algo", BASELINES)
def test_only_a_network_takes_real_observations(algo):
    env = TransformObservation(Fork(), lambda place: np.array([place / 3]), spaces.Box(0, 1, (1,), np.float64))
    if algo in ACTORS:
        assert solve(env, algo, "r0", steps=2000).utility == 1
    else:
        with pytest.raises(md.MomdpError, match="a tabular learner needs integer observations"):
            solve(env, algo, "r0")


@pytest.mark.parametrize("algo", BASELINES)
def test_masks_are_honoured_and_truncation_is_bootstrapped_through(algo):
    """The treadmill fails on an action that it did not offer. EUPG has nothing to bootstrap from."""
    learned = solve(Treadmill(), algo, "r0 + r1", steps=5000, constants={"discount": 0.5})
    if algo != "eupg":
        assert np.sum(learned.estimates) == pytest.approx(6, abs=1)  # and 3 if the cut were an ending


@pytest.mark.parametrize("algo", BASELINES)
def test_a_problem_that_never_ends(algo):
    text = "maximize a, b\naction idle {}\naction work { a += 1; b += 1 }"
    learned = solve(md.loads(text, {"discount": 0.5}), algo, "min(a, b)", steps=3000)
    assert (learned.front[0] if algo in SWEEPS else learned.mean) == pytest.approx([2, 2], rel=0.05)
    assert solve(md.loads(text), algo, "min(a, b)", steps=1500).unending == 1


@pytest.mark.parametrize("algo", TABULAR)
def test_a_table_stops_at_its_limits(algo, monkeypatch):
    spec = md.loads(COUNTER)
    assert solve(spec, algo, "a", max_states=20).stopped == "saw more than 20 states; raise max_states to go on"
    monkeypatch.setenv("MOMDP_MAX_TABLE_NUMBERS", "700")
    assert "raise MOMDP_MAX_TABLE_NUMBERS" in solve(spec, algo, "a").stopped
    with pytest.raises(md.MomdpError, match="raise max_states"):
        solve(md.loads("maximize a\naction pay(n: 1..99) { end }"), algo, "a", max_states=1)


@pytest.mark.parametrize("algo", ACTORS)
def test_a_batch_stops_at_its_limit(algo, monkeypatch):
    spec = md.loads("maximize a\nhorizon 1000\naction go { a += 1 }")
    monkeypatch.setenv("MOMDP_MAX_BATCH_NUMBERS", "300000")
    assert "lower episode_steps" in md.solve(spec, algo, utility="a").stopped
    with pytest.raises(md.MomdpError, match="MOMDP_MAX_BATCH_NUMBERS"):
        md.solve(spec, algo, utility="a", batch_size=8192)


def test_a_grid_that_is_too_large_is_refused():
    with pytest.raises(md.MomdpError, match=r"11\^6 = 1,771,561 atoms.*\nfix: use fewer `atoms`"):
        md.solve("fruit_tree", "mocac", atoms=11)
