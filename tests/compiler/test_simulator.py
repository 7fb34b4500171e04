import pickle
from collections import Counter

import numpy as np
import pytest

from momdp_dsl.compiler.lowering import compile_spec
from momdp_dsl.compiler.simulator import ENDED, FAILED, RUNNING, failure, new_simulator, reset, step
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.language.loading import bundled, load, loads
from momdp_dsl.model.build import build_model
from tests.compiler.steps import observed, outcomes_of

DRAWS = """maximize r
var x: 0..1 = 0
start { x ~ bernoulli(0.3) }
action a { let k ~ binomial(200, 0.3); r += k // 5 }
action b { let k ~ poisson(2 + 40 * x, 45); r += k // 2 }
action c { let k ~ categorical([0, 0.2, 0, 0.8, 0]); x ~ uniform(0, 1); r += k }
"""


@kernel
def play(simulator, action):
    return reset(simulator) if action < 0 else step(simulator, action)


def simulator_of(text):
    program = compile_spec(loads(text))
    return program, new_simulator(program, 0)


@pytest.mark.parametrize(
    "text", [DRAWS, *(path.read_text("utf-8") for path in bundled().values())], ids=["draws", *bundled()]
)
def test_sampled_steps_follow_the_enumerated_probabilities(text):
    program, simulator = simulator_of(text)
    model, choose = build_model(program), np.random.default_rng(0)
    states = {observed(model, state): state for state in range(len(model.observations))}
    seen, status = {}, ENDED
    for pick in choose.random(10_000):
        if status == ENDED:
            assert play(simulator, -1) == RUNNING
        state = states[tuple(simulator.observation)]
        choices = range(model.choice_start[state], model.choice_start[state + 1])
        assert np.flatnonzero(simulator.mask).tolist() == model.action[choices].tolist()
        choice = choices[int(pick * len(choices))]
        status = play(simulator, int(model.action[choice]))
        outcome = None if status == ENDED else tuple(simulator.observation), tuple(simulator.reward)
        seen.setdefault(choice, Counter())[outcome] += 1
    for choice, counts in seen.items():
        expected, total = outcomes_of(model, choice), counts.total()
        assert set(counts) <= set(expected)
        for outcome, p in expected.items():  # five standard deviations, and room for rare outcomes
            assert abs(counts[outcome] - total * p) <= 5 * np.sqrt(total * p * abs(1 - p)) + 2


def test_observations_masks_and_the_horizon():
    program, simulator = simulator_of(
        "minimize r; horizon 2; var x: 5..7 = 6; var side: {left, right} = right; var on[2]: bool = [true, false]\n"
        "action never when x > 7 {}; action up { x = 7; r += 1 }; action down { x = 5 }"
    )
    assert program.observation_sizes.tolist() == [3, 2, 2, 2, 3]
    assert play(simulator, -1) == RUNNING
    assert (simulator.observation.tolist(), simulator.mask.tolist()) == ([1, 1, 1, 0, 0], [False, True, True])
    assert program.describe(simulator.observation) == "x=6, side=right, on=[true, false], now=0"
    assert program.named_state(simulator.observation) == {"x": 6, "side": "right", "on": [True, False], "now": 0}
    assert play(simulator, 0) == RUNNING  # not offered, so `up` runs
    assert (simulator.observation[0], simulator.reward[0]) == (2, -1)
    assert play(simulator, 2) == ENDED
    assert (simulator.observation.tolist(), simulator.mask.all()) == ([0, 1, 1, 0, 2], True)


def test_a_terminal_start_ends_on_its_first_step():
    _, simulator = simulator_of("maximize r; terminal when true; action go { r += 1 }; finally { r += 1 }")
    assert play(simulator, -1) == RUNNING
    assert simulator.mask.all()
    assert (play(simulator, 0), simulator.reward[0]) == (ENDED, 0)


def test_a_model_too_big_to_enumerate_steps_and_a_seed_fixes_the_episode():
    program = pickle.loads(pickle.dumps(compile_spec(load("workshop", {"machines": 40}))))

    def episode(seed):
        simulator = new_simulator(program, seed)
        assert [play(simulator, action) for action in (-1, *[0] * 20)] == [RUNNING] * 21
        return simulator.observation.tolist()

    assert episode(1) == episode(1) != episode(2)


def test_a_sampled_failure_has_a_shortest_path():
    program, simulator = simulator_of("maximize r; var x: 0..2 = 0; action slow { x += 1 }; action fast { x = 2 }")
    assert [play(simulator, action) for action in (-1, 0, 0, 0)] == [RUNNING, RUNNING, RUNNING, FAILED]
    notes = failure(program, simulator).diagnostic.notes
    assert notes == ("state: x=2", "action: slow", "shortest path from the start:", "  x=0: fast")


def test_a_sampled_failure_in_a_huge_model_still_has_its_state_and_action():
    program, simulator = simulator_of(
        "maximize r; var x: 0..10**9 = 0\naction go { r += 1 / (x == 0); x ~ uniform(1, 10**9) }"
    )
    assert [play(simulator, action) for action in (-1, 0)] == [RUNNING, RUNNING]
    state = simulator.observation[0]
    assert play(simulator, 0) == FAILED
    found = failure(program, simulator).diagnostic
    assert (found.cause, found.notes) == ("division by zero", (f"state: x={state}", "action: go"))


def test_remembered_masks_change_no_step():
    text = """maximize r; horizon 50; var x: 0..9999 = 0
        action go(k: 0..99) when (x + now + k) % 7 < 3 { let d ~ uniform(0, 60); x = (x + d * k) % 10000; r += k }"""
    program = compile_spec(loads(text))
    plain, remembering = new_simulator(program, 0), new_simulator(program, 0, remembers_masks=True)
    remembering = remembering._replace(recent=remembering.recent[:64])  # so that slots are often taken over
    status = ENDED
    for action in np.random.default_rng(0).integers(100, size=5_000).tolist():
        (status,) = {play(each, -1 if status == ENDED else action) for each in (plain, remembering)}
        assert (plain.mask == remembering.mask).all()
        assert plain.reward == remembering.reward
    assert remembering.recent[:, -1].all()
