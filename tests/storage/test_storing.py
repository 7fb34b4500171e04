import csv
import io
import json
import os
import subprocess
import sys
import zipfile
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import momdp_dsl as md
from momdp_dsl.algorithms import ALGORITHMS
from momdp_dsl.storage.results import KINDS
from tests.commands import momdp
from tests.storage.behaviour import behaviour

KEPT = Path(__file__).parent / "version_1"
RUNS = {
    "exact": ("resource_gathering", {}),
    "convex": ("drifting_treasure", {"constants": {"columns": 3, "drift": 0.3}}),
    "pq": ("space_traders", {"steps": 2000, "seed": 3}),
    "esr": ("inventory", {}),
    "cdqn": ("make_amends", {"steps": 300, "width": 8, "seed": 3}),
    "linear-q": ("space_traders", {"steps": 2000}),
    "lexicographic-q": ("space_traders", {"steps": 2000, "thresholds": [[0.8], [1]]}),
    "nsw-q": ("fair_taxi", {"steps": 2000}),
    "eupg": ("inventory", {"steps": 2000}),
    "mocac": ("make_amends", {"steps": 2000}),
}


def test_every_algorithms_policies_act_the_same_in_a_new_process(tmp_path):
    assert set(RUNS) == set(ALGORITHMS)
    runs = {algo: run for algo, run in RUNS.items() if algo != "cdqn" or find_spec("torch")}
    expected = []
    for algo, (spec, options) in runs.items():
        result = md.solve(spec, algo, **options)
        result.save(tmp_path / algo)
        loaded = md.load_result(tmp_path / algo)
        assert (type(loaded), loaded.spec, loaded.options) == (type(result), result.spec, result.options)
        assert str(loaded) == str(result)
        expected.append(behaviour(result))
    command = [sys.executable, "-m", "tests.storage.behaviour", *(tmp_path / algo for algo in runs)]
    printed = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, check=True).stdout
    assert json.loads(printed) == expected


def test_a_kept_file_of_every_kind_still_loads_and_is_worth_what_it_says():
    results = [md.load_result(path) for path in sorted(KEPT.parent.glob("version_*/*"))]
    assert {type(result) for result in results} == set(KINDS.values())
    for result in results:
        points = result.front if hasattr(result, "front") else [result.mean]
        for policy, point in zip(result.policies, points, strict=True):
            assert md.evaluate(result.spec, policy) == pytest.approx(point, abs=1e-12)
    assert md.load_result(KEPT / "exact.result").front[3] == pytest.approx([0.9, 14.5])
    assert md.load_result(KEPT / "exact.result").to_json()["build_seconds"] is None


def test_the_file_needs_no_spec_beside_it(tmp_path):
    spec = tmp_path / "mine.momdp"
    spec.write_text("maximize a\nconst sizes = [1, 2]\nhorizon 3\naction go { a += sizes[1]; end }")
    md.solve(spec, constants={"sizes": [0, 0.1 + 0.2], "horizon": None}).save(tmp_path / "kept")
    spec.unlink()
    loaded = md.load_result(tmp_path / "kept")
    assert loaded.spec.overrides == {"sizes": (0, 0.1 + 0.2), "horizon": None}
    assert md.evaluate(loaded.spec, loaded.policies[0]).tolist() == [0.1 + 0.2]


def test_a_result_without_policies_loads_and_has_nothing_to_pick(tmp_path):
    spec = md.loads("minimize a\nvar x: 0..50 = 0\naction stay { a += 1 }\naction go { x += 1 }\nterminal when x == 50")
    md.solve(spec, "pq", steps=5).save(tmp_path / "empty")
    with pytest.raises(md.MomdpError, match="No policy that is sure to end"):
        md.pick(tmp_path / "empty", minimize="a")


class Nested(gymnasium.Wrapper):
    """Observations that are no plain row, and actions that do not count from 0."""

    def __init__(self, env):
        super().__init__(env)
        parts = [("where", env.observation_space), ("fixed", spaces.Tuple([spaces.Discrete(9)]))]
        self.observation_space, self.action_space = spaces.Dict(parts), spaces.Discrete(3, start=5)

    def reset(self, **options):
        observation, info = self.env.reset(**options)
        return {"fixed": (7,), "where": observation}, info

    def step(self, action):
        observation, *rest = self.env.step(action - 5)
        return {"fixed": (7,), "where": observation}, *rest


def test_a_result_without_a_spec_saves_loads_and_picks(tmp_path):
    spec = md.loads("maximize a, b\nactions x, y, z\nstates s, t\nstart s\nterminal t\n"
                    "s, x -> t\ns, y -> t reward (1, 0)\ns, z -> t reward (0, 1)")  # fmt: skip
    env = Nested(md.make_env(spec))
    md.solve(env, "pq", steps=100).save(tmp_path / "learned")
    loaded = md.load_result(tmp_path / "learned")
    assert loaded.spec is None
    assert [loaded.pick(maximize=name).policy.act(env.reset()[0]) for name in ("r0", "r1")] == [6, 7]
    with pytest.raises(md.MomdpError, match="learned in an environment"):
        loaded.simulate(0)


def test_a_csv_gets_just_the_points(tmp_path):
    assert momdp("solve", "drifting_treasure", "--out", tmp_path / "front.csv").exit_code == 0
    header, *rows = csv.reader((tmp_path / "front.csv").read_text().splitlines())
    assert header == ["treasure", "time"]
    assert np.array(rows, float).tolist() == md.solve("drifting_treasure").front.tolist()
    md.solve("fair_lottery", "esr").save(tmp_path / "returns.CSV")
    assert (tmp_path / "returns.CSV").read_text() == "ann,bob,probability\n0.2,0.2,1.0\n"


@pytest.mark.parametrize(
    "arguments",
    [("--out", "."), ("--out", "mine.momdp/x"), ("--out", "mine.momdp"), ("--plot", "mine.momdp/x.png")],
)
def test_an_unwritable_path_fails_before_the_solve(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.momdp").write_text("maximize a\naction go { end }")
    monkeypatch.setattr("momdp_dsl.cli.solve.api", SimpleNamespace(solve=lambda *_, **__: pytest.fail("it solved")))
    outcome = momdp("solve", "mine.momdp", *arguments)
    assert (outcome.exit_code, "cannot write" in outcome.stderr) == (2, True)
    assert os.listdir() == ["mine.momdp"]


def test_a_failed_write_keeps_the_old_file_and_prints_the_answer(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "kept").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    outcome = momdp("solve", "space_traders", "--out", tmp_path / "kept")
    assert (outcome.exit_code, "No space left" in outcome.stderr, "5 points" in outcome.stdout) == (2, True, True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept", "old")]


def members_of(name):
    with zipfile.ZipFile(next(KEPT.parent.glob(f"version_*/{name}.result"))) as archive:
        return {member: archive.read(member) for member in archive.namelist()}


def loaded_from(members, folder):
    with zipfile.ZipFile(folder / "changed", "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    return md.load_result(folder / "changed")


def as_npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def test_a_newer_file_says_so(tmp_path):
    members = members_of("exact")
    members["result.json"] = members["result.json"].replace(b'"version": 1', b'"version": 3')
    with pytest.raises(md.MomdpError, match=r"version 3 .*\nfix: upgrade"):
        loaded_from(members, tmp_path)


def test_other_files_are_named_as_such(tmp_path):
    (tmp_path / "empty").touch()
    np.savez(tmp_path / "other.npz", np.ones(1))
    for name, cause in [("empty", "not a result"), ("other.npz", "not a result"), ("none", "cannot"), (".", "cannot")]:
        outcome = momdp("pick", tmp_path / name, "--point", 0)
        assert (outcome.exit_code, cause in outcome.stderr) == (2, True)


def test_a_cut_or_flipped_file_is_refused_or_unchanged(tmp_path):
    whole, path = (KEPT / "exact.result").read_bytes(), tmp_path / "damaged"
    original, refusals = md.load_result(KEPT / "exact.result"), 0
    for place in range(0, len(whole), 7):
        path.write_bytes(whole[:place])
        with pytest.raises(md.MomdpError):
            md.load_result(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :])
        try:
            assert md.load_result(path).to_json() == original.to_json()
        except md.MomdpError:
            refusals += 1
    assert refusals > len(whole) / 14


@pytest.mark.parametrize("name", ["exact", "convex", "esr", "cdqn", "optimum"])
def test_arrays_that_do_not_fit_are_refused(name, tmp_path):
    members = members_of(name)
    for member in set(members) - {"result.json"}:
        array = np.load(io.BytesIO(members[member]))
        changes = [array[None, None], np.array([print], object), np.array(["text"])]
        if array.dtype.kind == "i" and array.size:
            changes += [array.astype(int) + 1000, array.astype(int) - 1000, array + 0.5]
        for changed in changes:
            with pytest.raises(md.MomdpError, match="is damaged"):
                loaded_from(members | {member: as_npy(changed)}, tmp_path)


@pytest.mark.parametrize("name", ["pq", "convex", "esr", "optimum"])
def test_a_header_with_a_value_of_the_wrong_kind_is_refused(name, tmp_path):
    members = members_of(name)
    header = json.loads(members["result.json"])
    for part in (header, header["spec"], header["fields"], header["policies"]):
        for key, value in list(part.items()):
            part[key] = [[1]]
            with pytest.raises(md.MomdpError):
                loaded_from(members | {"result.json": json.dumps(header)}, tmp_path)
            part[key] = value


def test_an_option_that_is_no_longer_valid_does_not_cost_the_result(tmp_path):
    result = md.solve("space_traders", "pq", steps=500)
    replace(result, options=result.options.model_copy(update={"update": "retired"})).save(tmp_path / "old")
    assert md.load_result(tmp_path / "old").options.update == "retired"
