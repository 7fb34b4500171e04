"""Seeds, budgets, interruptions, devices and the policy that comes back."""

import subprocess
import sys

import gymnasium
import numpy as np
import pytest
import torch

import momdp_dsl as md
from benchmarks.cdqn import SPECS
from momdp_dsl.base import progress
from momdp_dsl.base.errors import LimitError, MomdpError
from momdp_dsl.compiler.utility import compile_utility
from momdp_dsl.envs.outside import world_of_env
from momdp_dsl.envs.world import world_of_program
from momdp_dsl.learners.cdqn import CdqnLearner, CdqnOptions, outcomes, replay, schedule, scouting
from momdp_dsl.learners.cdqn.policy import NetworkPolicy
from momdp_dsl.planning.budget import INTERRUPTED
from momdp_dsl.policies.stored import Parts
from tests.commands import momdp_json


def problem(name, seed=0):
    program = md.make_env(name).unwrapped.program
    return world_of_program(program, seed), compile_utility(program)


def arrays_of(policy):
    return NetworkPolicy.stored([policy])["arrays"]


def same_network(one, other):
    return all(map(np.array_equal, arrays_of(one.policy).values(), arrays_of(other.policy).values()))


def test_a_seed_fixes_the_result_whatever_the_snapshots_on_the_way():
    options = CdqnOptions(steps=600, seed=3, device="cpu")
    whole, learner = CdqnLearner(*problem("orchard"), options).finish(), CdqnLearner(*problem("orchard"), options)
    for steps in (1, 31, 400, 600):
        learner.advance(steps)
        assert learner.snapshot().steps == steps
    assert same_network(whole, learner.snapshot())
    np.testing.assert_array_equal(whole.curve, learner.snapshot().curve)
    assert not same_network(whole, CdqnLearner(*problem("orchard"), options.model_copy(update={"seed": 4})).finish())


def test_global_state_is_left_as_it_was():
    def state():
        random = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()
        return random, torch.get_num_threads(), torch.is_grad_enabled()

    with torch.no_grad():
        before = state()
        md.solve("fair_lottery", "cdqn", steps=50)
        assert state() == before


@pytest.mark.parametrize("steps", [1, 2, 11])
def test_the_smallest_budgets_give_a_policy(steps):
    learned = md.solve("fishwood", "cdqn", steps=steps)
    assert (learned.steps, learned.episodes) == (steps, 0)
    assert 0 <= learned.utility <= 1.54396


def test_only_offered_actions_are_taken():
    class Strict(gymnasium.Wrapper):
        def reset(self, **arguments):
            observation, self.info = self.env.reset(**arguments)
            return observation, self.info

        def step(self, action):
            assert self.info["action_mask"][action]
            *outcome, self.info = self.env.step(action)
            return *outcome, self.info

    world = world_of_env(Strict(md.make_env("inventory")), 1.0, 0)
    assert CdqnLearner(world, problem("inventory")[1], CdqnOptions(steps=900, updates=50)).finish().episodes == 300


def test_ctrl_c_returns_the_policy_so_far():
    world, utility = problem("make_amends")
    learner, run = CdqnLearner(world, utility, CdqnOptions(steps=2_500)), world.run

    def interrupted_run(*arguments):
        if learner.steps >= 1_000:
            raise KeyboardInterrupt
        run(*arguments)

    world.run = interrupted_run
    learned = learner.finish()
    assert learned.stopped == INTERRUPTED
    assert 1_000 <= learned.steps < 1_050
    assert md.evaluate("make_amends", learned.policy, "fairness") == 1


def test_the_default_budget_suits_the_world():
    world, utility = problem("inventory")
    outside = world_of_env(md.make_env("inventory"), 1.0, 0)
    assert [CdqnLearner(each, utility, CdqnOptions()).last_step for each in (world, outside)] == [5_000_000, 100_000]


@pytest.mark.parametrize("steps", [None, 3_000])
def test_a_full_table_retires_the_scouts_and_only_a_default_budget_loses_their_steps(monkeypatch, steps):
    monkeypatch.setattr(scouting, "_MOST_STATES", 3)
    monkeypatch.setattr(schedule, "COMPILED_STEPS", 3_000)
    learned = CdqnLearner(*problem("inventory"), CdqnOptions(steps=steps, updates=5)).finish()
    assert learned.stopped is None
    assert learned.steps == 3_000 if steps else 2_200 < learned.steps < 2_300


def test_a_run_that_is_cut_short_has_doubts():
    learner = CdqnLearner(*problem("fishwood"), CdqnOptions(steps=2_000, updates=100))
    learner.advance(100)
    assert learner.snapshot().doubts == (
        "The budget ended before the estimates settled: the network had hardly been trained.",
    )
    learner.advance(800)
    (doubt,) = learner.snapshot().doubts
    assert doubt.endswith("of the rounds, exploration and the learning rate had yet to fade.")


def test_a_run_that_never_saw_the_end_of_a_corridor_has_doubts():
    spec = md.load(SPECS / "corridor.momdp", constants={"n": 100})
    (doubt,) = CdqnLearner(*problem(spec), CdqnOptions(steps=300, updates=10)).finish().doubts[-1:]
    assert "never tried" in doubt


def test_the_time_limit_stops_a_run_that_reports_its_progress():
    reports = []
    with progress.watched_by(lambda *report: reports.append(report)):
        learned = CdqnLearner(*problem("fishwood"), CdqnOptions(steps=10**12, time_limit=0.3)).finish()
    assert learned.stopped == "reached the time limit of 0.3 s"
    assert reports[-1][0] == f"learning: {learned.steps:,} steps, {learned.episodes:,} episodes"
    assert all(0 <= done <= 1 for _, done in reports)


def test_a_replay_that_overflows_still_teaches(monkeypatch):
    monkeypatch.setattr(replay, "_MOST_ROWS", 101)
    monkeypatch.setattr(outcomes, "_MOST_BYTES", 1_000)
    assert md.solve("make_amends", "cdqn", steps=1_000).utility == 1


def test_the_command_gives_the_estimate_and_a_rising_curve():
    result = momdp_json("solve", "fair_lottery", "--algo", "cdqn", "--steps", 1_000, "--device", "cpu")
    steps, recent, estimates = np.array(result["curve"]).T
    assert (result["utility"], result["steps"], result["device"]) == (0.2, 1_000, "cpu")
    assert (np.diff(steps) > 0).all()
    assert (steps[-1], estimates[-1]) == (1_000, result["estimates"])
    assert recent[0] < 0.15 < recent[-1]


def test_the_policy_survives_as_plain_arrays(tmp_path):
    world, utility = problem("inventory")
    policy = CdqnLearner(world, utility, CdqnOptions(steps=600, updates=50)).finish().policy
    np.savez(tmp_path / "policy.npz", **arrays_of(policy))
    with np.load(tmp_path / "policy.npz", allow_pickle=False) as arrays:
        (restored,) = NetworkPolicy.restored(Parts({"arrays": dict(arrays)}, 2, None, None, lambda: utility, None))
    situations, masks = np.random.default_rng(0).integers(-4, 4, (50, 5)).astype(np.float64), np.ones((50, 5), np.bool_)
    np.testing.assert_array_equal(restored.network.values(situations, masks), policy.network.values(situations, masks))


def test_too_large_a_batch_is_refused():
    with pytest.raises(LimitError, match="8,192 steps x 5 actions x 5,000 atoms"):
        md.solve("inventory", "cdqn", batch_size=8_192, atoms=5_000)


def test_a_missing_gpu_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(MomdpError, match="no CUDA device"):
        md.solve("fair_lottery", "cdqn", device="cuda")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("support", ["seen", "grid"])
def test_it_learns_on_cuda(support):
    learned = md.solve("make_amends", "cdqn", steps=1_000, support=support, device="cuda")
    assert (learned.utility, learned.device) == (1, "cuda")


def test_without_torch_the_rest_works_and_the_message_says_what_to_install():
    script = """
import sys
sys.modules["torch"] = None
import momdp_dsl as md
print(md.solve("fair_lottery", "esr").utility)
md.solve("fair_lottery", "cdqn")
"""
    outcome = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert outcome.stdout == "0.2\n"
    assert "MomdpError: cdqn needs torch\nfix: run `pip install torch`" in outcome.stderr
