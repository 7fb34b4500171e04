"""Ways of rewriting a spec whose effect on the answer is known."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import momdp_dsl as md
from momdp_dsl.testing import assert_front_close, specs
from tests.oracles import weighted_optimum
from tests.random_specs import END, tables

TABLES = tables(objectives=(2, 3))
UTILITY = "min({0}, 2) * {1} - abs({0} - {1})"


def front_of(spec, algo="exact"):
    result = md.solve(spec, algo)
    assume(result.exact)
    return result.front


def best_utility(spec, first="r0", second="r1"):
    return md.solve(spec, "esr", utility=UTILITY.format(first, second)).utility


def with_outcomes(table, change):
    """`change` maps an action's outcomes to new ones."""
    rows = tuple({action: tuple(change(outcomes)) for action, outcomes in row.items()} for row in table.rows)
    return replace(table, rows=rows)


def with_rewards(table, change):
    return with_outcomes(table, lambda outcomes: ((p, to, tuple(change(reward))) for p, to, reward in outcomes))


@given(TABLES, st.data())
def test_the_names_and_order_of_states_actions_and_objectives_do_not_matter(table, data):
    states, actions, order = (data.draw(st.permutations(range(n))) for n in (len(table.rows), 3, len(table.signs)))
    renamed = dict(enumerate(states)) | {END: END}
    moved = with_outcomes(table, lambda outcomes: ((p, renamed[to], reward) for p, to, reward in outcomes[::-1]))
    moved = with_rewards(moved, lambda reward: (reward[place] for place in order))
    rows = [moved.rows[states.index(state)] for state in range(len(states))]
    moved = replace(
        moved,
        signs=tuple(table.signs[place] for place in order),
        rows=tuple({actions[action]: outcomes for action, outcomes in row.items()} for row in rows),
        starts=tuple((p, renamed[state]) for p, state in table.starts),
    )
    spec = md.loads(moved.text.replace("s0", '"the hall"').replace("a1", "zurück").replace("r0", "β"))
    for algo in ("exact", "convex"):
        assert_front_close(front_of(spec, algo), front_of(table.spec, algo)[:, order], within=1e-9)
    names = ["β" if place == 0 else f"r{place}" for place in (order.index(0), order.index(1))]
    assert best_utility(spec, *names) == pytest.approx(best_utility(table.spec))


@given(TABLES, st.sampled_from([1e-15, 1e-6, 0.3, 7, 1e13]))
def test_scaling_an_objective_scales_the_front(table, factor):
    scales = np.append(factor, np.ones(len(table.signs) - 1))
    scaled = with_rewards(table, lambda reward: (reward * scales).tolist()).spec
    for algo in ("exact", "convex"):
        found, wanted = front_of(scaled, algo) / scales, front_of(table.spec, algo)
        assert len(found) == len(wanted)
        assert_front_close(found, wanted, within=1e-9)
    assert best_utility(scaled, f"(r0 / {factor})") == pytest.approx(best_utility(table.spec), abs=1e-9)


def test_a_vertex_stays_whose_objective_is_far_smaller_than_the_others():
    spec = md.loads("maximize a, b, c; action x { a += 1e-15; end }; action y { c += 1; end }")
    assert md.solve(spec, "convex").front.tolist() == [[0, 0, 1], [1e-15, 0, 0]]


@given(TABLES)
def test_minimizing_is_maximizing_the_negation(table):
    flips = np.append(-1, np.ones(len(table.signs) - 1, int))
    flipped = replace(with_rewards(table, lambda reward: (reward * flips).tolist()), signs=tuple(table.signs * flips))
    plain, negated = (
        md.loads(f"{each.text}reference {[-20 * int(s) for s in each.signs]}") for each in (table, flipped)
    )
    assert_front_close(front_of(negated), front_of(plain) * flips, within=1e-9)
    assert md.solve(negated).hypervolume == pytest.approx(md.solve(plain).hypervolume)
    assert best_utility(negated, "(-r0)") == pytest.approx(best_utility(plain))


@given(TABLES)
def test_splitting_an_outcome_around_its_reward_leaves_the_front(table):
    def halves(outcomes):
        return ((p / 2, to, tuple(r + noise for r in reward)) for p, to, reward in outcomes for noise in (-1, 1))

    assert_front_close(front_of(with_outcomes(table, halves).spec), front_of(table.spec), within=1e-9)


@given(specs(objectives=3, cycles=True, horizon=3, discount=True) | specs(objectives=3, discount=True), st.data())
def test_a_linear_utilitys_optimum_is_the_best_weighted_point(spec, data):
    signs = [1 if objective.sense == "maximize" else -1 for objective in spec.objectives]
    weights = np.array([sign * data.draw(st.integers(0, 4)) for sign in signs])
    optimum = md.solve(spec, "esr", utility=" + ".join(f"{w} * r{n}" for n, w in enumerate(weights))).utility
    for algo in ("exact", "convex"):
        assert optimum == pytest.approx((front_of(spec, algo) @ weights).max(), abs=1e-9)


@given(TABLES)
def test_verify_accepts_an_oracles_answer_and_rejects_one_beside_it(table):
    best = weighted_optimum(table, np.eye(len(table.signs))[0])
    claims = "".join(f"expect utility u = {best + error}\n" for error in (0, 1e-5, -1e-5))
    report = md.verify(md.loads(f"{table.text}utility u = {table.signs[0]} * r0\n{claims}"))
    assert [check.verdict for check in report.checks] == ["pass", "fail", "fail"]


@pytest.mark.parametrize("amounts", list(permutations([-1, -2, 3])))
def test_rewards_that_cancel_invent_no_point_in_any_order(amounts):
    for sign in (1, -1):
        arms = " | ".join(f"1/3: done reward ({sign * amount}, 0)" for amount in amounts)
        rows = f"s, gamble -> {arms}; s, sure -> done reward (0, 1)"
        spec = md.loads(f"maximize a, b; states s, done; actions gamble, sure; start s; terminal done; {rows}")
        assert md.solve(spec).front.tolist() == [[0, 1]]
