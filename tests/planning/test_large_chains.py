"""Each way of solving a large component is taken where it should be, and is right without help from the others."""

import numpy as np
import pytest

import momdp_dsl as md
from momdp_dsl.planning import chains, iterative, policy_iteration
from momdp_dsl.planning.budget import Budget
from momdp_dsl.planning.krylov import Bicgstab
from momdp_dsl.planning.min_degree import elimination_pattern
from momdp_dsl.planning.regeneration import Regeneration
from tests.planning import oracles
from tests.planning.checks import MEMORY, assert_solved
from tests.planning.models import choice, corridor, grid, spec_of, tangle, with_one_exit

pytestmark = pytest.mark.usefixtures("first_rung")
WEIGHTS = 0.25, 0.75


def eliminated(calls):
    return [factors for _, factors in calls if factors]


@pytest.mark.parametrize("model", [lambda: tangle(600, 1e-4), lambda: grid(40, 1e-3)], ids=["tangle", "grid"])
def test_bicgstab_solves_chains_that_mix(model, watch, monkeypatch):
    monkeypatch.setattr(chains, "NARROW_PASSES", 0)
    steps, eliminations = watch(Bicgstab, "step"), watch(chains, "factorised")
    assert_solved(model(), WEIGHTS)
    assert steps
    assert not eliminated(eliminations)


def test_components_of_every_size_feed_one_another(watch):
    model, sizes = [], [150, 1, 40, 3, 101, 100, 1, 1, 200]
    for seed, size in enumerate(sizes):
        first, following = len(model), len(model) + size
        for (one,) in tangle(size, 0.0, actions=1, seed=seed):
            targets = [first + target for target in one.onward] + [following]
            model.append([choice(one.reward, 0.0, targets, [*one.onward.values(), 1e-3])])
    model.append([choice((5, -5), 1.0)])
    steps, eliminations = watch(Bicgstab, "step"), watch(chains, "factorised")
    assert_solved(model, WEIGHTS)
    assert steps
    assert eliminated(eliminations)


def test_a_component_that_earns_nothing_is_worth_exactly_nothing():
    idle = [[choice((0, 0), 1e-4, [300 + target for target in one.onward])] for (one,) in tangle(300, 0.0, actions=1)]
    busy = [
        [choice(one.reward, 0.0, [*one.onward, 300], [*one.onward.values(), 1e-4]) for one in state]
        for state in tangle(300, 0.0)
    ]
    (best,) = assert_solved(busy + idle, WEIGHTS, worth=oracles.slow_worth).solutions
    assert not best.sizes[300:600].any()


def test_sliding_sweeps_solve_a_chain_that_drifts(watch, monkeypatch):
    monkeypatch.setattr(chains, "NARROW_PASSES", 0)
    monkeypatch.setattr(policy_iteration, "CHEAP_EDGES", 0)
    passes, steps = watch(iterative, "relax"), watch(Bicgstab, "step")
    assert_solved(corridor(2000, 20, 30), WEIGHTS)
    assert any(arguments[-1] == iterative.PASSES for arguments, _ in passes)
    assert not steps


def test_a_narrow_band_is_eliminated_at_once(watch):
    """In a fair walk off a wall, the steps from state k to the next are 2 * (k + 1) on average."""
    states = 3000
    model = [[choice((-1,), 0.0, [max(state - 1, 0), state + 1])] for state in range(states)]
    steps, eliminations = watch(Bicgstab, "step"), watch(chains, "factorised")
    spec = spec_of([*model, [choice((0,), 1.0)]])
    result = md.solve(spec, weights=[1])
    assert result.optimal
    assert result.value == pytest.approx(-states * (states + 1), rel=oracles.EXACT)
    assert md.evaluate(spec, result.policy) == pytest.approx([-states * (states + 1)], rel=oracles.EXACT)
    assert eliminated(eliminations)
    assert not steps


def test_iteration_that_gets_nowhere_gives_way_to_elimination(watch):
    steps, eliminations = watch(Bicgstab, "step"), watch(chains, "factorised")
    assert_solved(with_one_exit(grid(18, 0.0, actions=1), 1e-13), WEIGHTS, worth=oracles.slow_worth)
    assert steps
    assert eliminated(eliminations)


def test_hubs_are_eliminated_last_and_fill_nothing_in(watch):
    states, hubs, rng = 600, [0, 7, 300], np.random.default_rng(0)
    model = [
        [choice(rng.normal(size=2), 0.0, range(states) if state in hubs else [(state + 1) % states, *hubs])]
        for state in range(states)
    ]
    eliminations = watch(chains, "factorised")
    assert_solved(with_one_exit(model, 1e-15), WEIGHTS, worth=oracles.slow_worth)
    assert eliminated(eliminations)
    assert all(len(factors.later) <= (len(hubs) + 2) * states for factors in eliminated(eliminations))


@pytest.mark.parametrize("seed", range(6))
def test_the_pattern_of_elimination_has_room_for_all_that_fills_in(seed):
    rng, size = np.random.default_rng(seed), 250
    block = np.repeat([0, 1], size)
    one = np.append(rng.integers(2 * size, size=4 * size), np.tile(np.arange(2 * size), seed % 3))
    other = block[one] * size + np.append(rng.integers(size, size=4 * size), np.repeat(np.arange(seed % 3), 2 * size))
    one, other = one[one != other], other[one != other]
    pattern = elimination_pattern(block, one, other, np.inf, Budget(MEMORY))
    assert sorted(pattern.order) == list(range(2 * size))
    meets = np.zeros((2 * size, 2 * size), bool)
    meets[one, other] = meets[other, one] = True
    is_left = np.ones(2 * size, bool)
    for place, node in enumerate(pattern.order):
        later, is_left[node] = pattern.later[pattern.start[place] : pattern.start[place + 1]], False
        assert sorted(later) == np.flatnonzero(meets[node] & is_left).tolist()
        meets[np.ix_(later, later)] = True


@pytest.mark.parametrize("chance", [1e-13, 1e-16])
def test_a_lingering_chain_with_no_room_to_eliminate_it_regenerates(chance, watch, monkeypatch):
    monkeypatch.setattr(chains, "factorised", lambda *_: None)
    solves = watch(Regeneration, "solve")
    assert_solved(with_one_exit(tangle(300, 0.0, actions=1, successors=8), chance), WEIGHTS, worth=oracles.slow_worth)
    assert solves
