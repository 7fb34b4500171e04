"""Large undiscounted models in which a policy could go round for ever."""

import numpy as np
import pytest

import momdp_dsl as md
from momdp_dsl.planning import ceilings
from tests.planning.checks import assert_solved
from tests.planning.models import choice, spec_of

ROOMS, ROOM = 4, 120


def rooms(unit, seed):
    """Moves within a room earn the fall in height. Each state may cash in, and a few may pay to go to the next room.

    So a state is worth its height, and the best of what its room's ways out give beyond their own heights.
    """
    rng, states = np.random.default_rng(seed), ROOMS * ROOM
    height, model, optimum = unit * rng.integers(-20, 20, states), [[] for _ in range(states)], np.zeros(states)
    for first in reversed(range(0, states, ROOM)):
        ways_out = []
        for state in range(first, first + ROOM):
            cash = rng.normal() + 3 * first / ROOM
            model[state].append(choice((cash,), 1.0))
            ways_out.append(cash - height[state])
            for targets in ([first + (state + 1) % ROOM], first + rng.integers(ROOM, size=2)):
                model[state].append(choice((height[state] - height[targets].mean(),), 0.0, targets))
            if state % 40 == 0 and state + ROOM < states:
                model[state].append(choice((-0.5,), 0.0, [state + ROOM]))
                ways_out.append(optimum[state + ROOM] - 0.5 - height[state])
        optimum[first : first + ROOM] = height[first : first + ROOM] + max(ways_out)
    return model, optimum


@pytest.mark.usefixtures("first_rung")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("unit", [0, 0.25, 0.1], ids=["no rewards", "rewards that cancel", "rewards that nearly do"])
def test_fair_cycles_are_merged_for_a_proof(unit, seed, watch):
    model, optimum = rooms(unit, seed)
    merges = watch(ceilings, "merged_cycles")
    assert_solved(model, [1], optimum=optimum)
    assert any(merged for _, merged in merges)


def test_a_slight_gain_among_fair_cycles_is_refused():
    model, _ = rooms(0.25, 0)
    reward, stop, onward = model[ROOM + 3][1]
    model[ROOM + 3][1] = choice((reward[0] + 1e-6,), stop, list(onward))
    with pytest.raises(md.MomdpError, match="can be improved without limit"):
        md.solve(spec_of(model), weights=[1])


def test_a_fair_cycle_with_a_state_that_is_hardly_ever_entered_is_proved():
    spec = md.loads("""maximize x; states up, down, aside, out, done; actions go, leave; start up; terminal done
    up, go -> down reward 274877906944
    down, go -> 1e-15: aside | _: up reward -274877906944
    aside, go -> up reward -274877906944
    aside, leave -> out
    out, go -> 1e-15: done | _: up""")
    result = md.solve(spec, weights=[1])
    assert (result.optimal, result.bound) == (True, pytest.approx(274877906944e15))


def test_the_rounding_of_one_potential_leaves_no_gain_in_another_state():
    spec = md.loads("""maximize x; states a, b, c, out, done; actions go, wait, leave; start a; terminal done
    a, go -> 0.6666666666666662: a | _: b reward 2
    b, go -> 0.5: c | 0.5: a reward -2
    b, leave -> 0.125: a reward -2 | 0.875: out reward 1
    c, go -> a reward -2
    c, wait -> 0.875: c | 0.125: b
    out, go -> 5e-16: done | 0.5: b reward 1e8 | _: a""")
    assert md.solve(spec, weights=[1]).optimal


def test_a_ruinous_first_policy_does_not_hide_that_a_near_tie_loses():
    spec = md.loads("""maximize x, y; states a, b, done; actions ruin, go, slow; start a; terminal done
    a, ruin -> b reward (-1e12, 0)
    a, go -> 1e-15: b reward (-1, 0) | _: b
    b, go -> 1e-15: done | _: a
    b, slow -> 5e-16: done reward (0, 1) | _: a""")
    result = md.solve(spec, "convex")
    assert (result.exact, result.front) == (True, pytest.approx(np.array([[-2, 1], [-1, 0]])))
