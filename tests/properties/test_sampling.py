"""What is sampled against what is enumerated, on random specs in both forms."""

from collections import Counter, defaultdict
from random import Random

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.stats import binom

import momdp_dsl as md
from momdp_dsl.model.compiled import CompiledSpec
from momdp_dsl.testing import assert_front_close, assert_learns, programs, specs
from tests.compiler.steps import observed, outcomes_of
from tests.compiler.test_random_programs import Writer

STEPS = 3_000
# The chance that a true sampler fails one comparison. The long profile makes about a million of them.
SIGNIFICANCE = 1e-10
TANGLED_PROGRAMS = st.integers(0, 2**32).map(lambda seed: md.loads(Writer(Random(seed)).program()))


@given(specs(cycles=True, horizon=True) | TANGLED_PROGRAMS)
def test_sampled_steps_follow_the_enumerated_probabilities(spec):
    try:
        model = CompiledSpec(spec).model
    except md.SpecError:
        assume(False)
    assume(model.start_target.min() >= 0)  # the environment does not show that a start is terminal
    states = {observed(model, state): state for state in range(len(model.observations))}
    env, random, seen, ended = md.make_env(spec), Random(0), defaultdict(Counter), True
    env.reset(seed=0)
    for _ in range(STEPS):
        if ended or random.random() < 0.1:
            observation, info = env.reset()
            seen["start"][states[tuple(observation)]] += 1
        state = states[tuple(observation)]
        choices = range(*model.choice_start[state : state + 2])
        assert info["action_mask"].nonzero()[0].tolist() == model.action[choices.start : choices.stop].tolist()
        choice = random.choice(choices)
        observation, reward, ended, _, info = env.step(model.action[choice])
        seen[choice][None if ended else tuple(observation), tuple(reward)] += 1
    starts, rows = dict(zip(model.start_target, model.start_probability, strict=True)), []
    for choice, counts in seen.items():
        expected = starts if choice == "start" else outcomes_of(model, choice)
        assert counts.keys() <= expected.keys()
        rows += [(counts[outcome], counts.total(), min(p, 1)) for outcome, p in expected.items()]
    count, total, p = np.array(rows).T
    assert np.minimum(binom.cdf(count, total, p), binom.sf(count - 1, total, p)).min() > SIGNIFICANCE


@given(programs(chance=False, cycles=True, horizon=True, max_states=8, objectives=(1, 4)))
def test_without_chance_pq_finds_a_programs_exact_front(spec):
    learned = md.solve(spec, "pq", steps=3_000)
    assert_front_close(learned, md.solve(spec), within=1e-9)
    assert_front_close(learned.estimates, learned, within=1e-9)


@settings(max_examples=settings().max_examples // 2)
@given(programs(discount=True, objectives=2))
def test_with_chance_pq_comes_close_to_a_programs_front_and_believes_nothing_false(spec):
    # Returns have a standard deviation of up to 10, and 100,000 steps give an action at least 5,000 tries.
    (check,) = assert_learns("pq", spec, steps=100_000, tolerance=0.02, within=0.5).checks
    assert not check.overclaimed


@settings(max_examples=settings().max_examples // 2)
@given(specs(chance=False, discount=True, ties=False))
def test_without_chance_stamps_mix_no_policies_into_an_estimate(spec):
    learned = md.solve(spec, "pq", update="stamps", steps=5_000)
    assert_front_close([*learned.estimates, *learned.other_estimates], md.solve(spec), within=1e-9)
