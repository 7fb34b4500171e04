"""Options, budgets, stops and snapshots."""

import numpy as np
import pytest
from pydantic import ValidationError

import momdp_dsl as md
from momdp_dsl.base import progress
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.compiler.lowering import compile_spec
from momdp_dsl.envs.world import world_of_program
from momdp_dsl.learners.pq import PqLearner, PqOptions, learner
from momdp_dsl.planning.budget import INTERRUPTED


def start(name, constants=None, **options):
    options = PqOptions(**options)
    return PqLearner(world_of_program(compile_spec(md.load(name, constants)), options.seed), options)


def test_the_preset_gives_way_to_explicit_options():
    paper = PqOptions(preset="paper")
    assert (paper.update, paper.exploration, paper.episodes) == ("stamps", "greedy", 70_000)
    assert (paper.step_size, paper.exploration_rate, paper.confidence) == (0.1, 0.4, 0.3)
    mine = PqOptions(preset="paper", update="exhaustive", steps=10)
    assert (mine.update, mine.exploration, mine.episodes) == ("exhaustive", "greedy", None)


@pytest.mark.parametrize("bad", [{"steps": 0}, {"step_size": 0}, {"confidence": 2}, {"update": "sum"}, {"seed": -1}])
def test_options_out_of_range_are_refused(bad):
    with pytest.raises(ValidationError):
        PqOptions(**bad)


@pytest.mark.parametrize("seed", range(3))
def test_the_paper_preset_finds_all_of_deep_sea_treasure(seed):
    result = md.solve("deep_sea_treasure", "pq", preset="paper", seed=seed)
    assert (result.hypervolume, result.episodes, result.update) == (535, 70_000, "stamps")
    np.testing.assert_allclose(result.estimates, result.front)


def test_the_paper_preset_leaves_home_in_resource_gathering():
    # Going straight home is worth (0, 0, 0), and a hypervolume of 1; so is every detour that fetches nothing.
    runs = [md.solve("resource_gathering", "pq", preset="paper", episodes=3_000, seed=seed) for seed in range(5)]
    assert np.median([run.hypervolume for run in runs]) > 1.767


def test_stamps_lead_policies_through_a_shared_state():
    spec = md.loads("""
        maximize a, b; states s, t, u, done; actions go, left, right; start 0.5: s | 0.5: t; terminal done
        s, go -> u; t, go -> u
        u, left -> done reward (2, 0); u, right -> done reward (0, 2)
    """)
    assert md.solve(spec, "pq", update="stamps", steps=5_000).front.tolist() == [[0, 2], [1, 1], [2, 0]]


def test_stamps_start_from_zero_where_nothing_ends():
    spec = md.loads("maximize a; discount 0.5; action poor { a += 1 }; action rich { a += 2 }")
    result = md.solve(spec, "pq", preset="paper", steps=5_000)
    assert result.front.tolist() == [[pytest.approx(4)]]
    assert result.estimates == pytest.approx(result.front)


def test_exhaustive_says_that_its_sets_exploded():
    result = md.solve("deep_sea_treasure", "pq", preset="paper", update="exhaustive", set_size=100)
    assert result.stopped.startswith("sets passed 100 vectors")
    assert result.episodes < 70_000
    assert len(result.other_estimates) > len(result.front) > 0


def test_weighted_can_explore_greedily():
    run = start("space_traders", exploration="greedy", exploration_rate=0.1, steps=5_000)
    run.advance()
    assert run.explorer.favour.sum() > 0
    assert len(run.snapshot().estimates) >= 5


@pytest.mark.parametrize("options", [{}, {"update": "stamps"}, {"preset": "paper"}, {"exploration": "greedy"}], ids=str)
def test_a_seed_fixes_the_result_wherever_the_run_pauses(options):
    spec = "space_traders" if "exploration" in options else "resource_gathering"  # greedy plans at every review
    whole, paused, other = (start(spec, steps=30_000, seed=seed, **options) for seed in (1, 1, 2))
    for steps in (1, 7, 1_024, 1_025, 9_999):
        paused.advance(steps)
        assert paused.snapshot().steps == steps
    for run in (whole, paused, other):
        run.advance()
    assert whole.episodes == paused.episodes != other.episodes
    np.testing.assert_array_equal(whole.snapshot().estimates, paused.snapshot().estimates)
    np.testing.assert_array_equal(whole.snapshot().controllers.link_node, paused.snapshot().controllers.link_node)


def test_episodes_are_cut_at_their_step_limit():
    result = md.solve("workshop", "pq", exploration="greedy", episodes=50, episode_steps=7)
    assert (result.episodes, result.steps) == (50, 350)


def test_a_huge_problem_stops_at_the_limit_on_states():
    run = start("workshop", {"machines": 20}, max_states=1_000)
    run.advance()
    assert run.experience.states.size[0] == 1_002  # the root, and one too many
    result = run.snapshot()
    assert result.stopped.startswith("saw more than 1,000 states")
    assert len(result.estimates) > 0


def test_the_time_limit_stops_the_run():
    assert "time limit" in md.solve("space_traders", "pq", steps=10**12, time_limit=0.01).stopped


@pytest.mark.parametrize("update", ["weighted", "stamps"])
def test_ctrl_c_returns_what_has_been_learned(update):
    shares = []

    def press_ctrl_c(message, done):
        if message.startswith("learning"):
            shares.append(done)
            raise KeyboardInterrupt

    with progress.watched_by(press_ctrl_c):
        result = md.solve("stamps_figure", "pq", update=update, steps=10**12)
    assert result.stopped == INTERRUPTED
    assert shares == [result.steps / 10**12]
    assert len(result.front) > 0


def test_ctrl_c_while_planning_settles_for_a_coarse_front(monkeypatch):
    plan_policies = learner.weighted.plan_policies

    def slow(counts, discount, size, deadline):
        if size > 8:
            raise KeyboardInterrupt
        return plan_policies(counts, discount, size, deadline)

    monkeypatch.setattr(learner.weighted, "plan_policies", slow)
    run = start("inventory", steps=5_000)
    result = PqLearner(run.world, run.options).finish()
    assert result.stopped == INTERRUPTED
    assert 2 <= len(result.estimates) < 100


@pytest.mark.parametrize("update", ["weighted", "stamps", "exhaustive"])
def test_without_an_ending_there_is_no_policy(update):
    result = md.solve("workshop", "pq", constants={"discount": 1}, update=update, steps=3_000)
    assert result.front.shape == (0, 2)
    assert "no policy has been seen to end" in result.stopped


def test_the_edge_of_what_is_known_is_not_taken_for_an_ending():
    # Every step costs, so a policy that stopped at an unexplored state would look better than any real one.
    result = md.solve("terrain", "pq", steps=150)
    assert len(result.front) > 0
    np.testing.assert_allclose(result.estimates, result.front)


def test_a_chance_trap_does_not_lose_every_policy():
    spec = md.loads("""
        maximize a; states s, pit, done; actions go; start s; terminal done
        s, go -> 0.5: done reward [1] | 0.5: pit
        pit, go -> 0.999999999: pit | _: done
    """)
    assert md.solve(spec, "pq", steps=1_000).front.tolist() == [[pytest.approx(0.5)]]


def test_a_fault_in_the_spec_is_raised():
    program = compile_spec(md.loads("maximize a; var x: 0..3 = 0; action up { x += 1; a += 1 }"))
    with pytest.raises(MomdpError, match="x=3"):
        PqLearner(world_of_program(program, 0), PqOptions()).finish()
