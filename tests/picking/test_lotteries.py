"""Choosing at every scale, and what a refusal may claim."""

from dataclasses import replace
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import momdp_dsl as md
from momdp_dsl.picking.simplex import best_vertex
from tests.commands import momdp, momdp_json

RISK = """
minimize risk, hours
action ground { hours += 10; end }
action careful { hours += 5; chance 5e-10 { risk += 1 }; end }
action reckless { hours += 1; chance 0.5 { risk += 1 }; end }
"""
BLANK = {width: md.loads(f"maximize {', '.join('xyz'[:width])}; action a {{ x += 1; end }}") for width in (2, 3)}
MAGNITUDES = st.builds(lambda digit, power: digit * 10.0**power, st.integers(0, 9), st.integers(-12, 27))
ENTRIES = MAGNITUDES | MAGNITUDES.map(lambda size: -size) | st.integers(-3, 3).map(float)


def result_with(points, algo="exact", **fields):
    """Its front is just these points, whatever the solvers would make of them."""
    solved = md.solve(BLANK[len(points[0])], algo)
    return replace(solved, front=np.array(points, float), policies=solved.policies.take([0] * len(points)), **fields)


def solution(equations):
    """Of rows that end in their right sides, by Gauss-Jordan elimination; None if they are singular."""
    for place in range(len(equations)):
        equations[place:] = sorted(equations[place:], key=lambda row: row[place] == 0)
        if not (pivot := equations[place])[place]:
            return None
        pivot = [entry / pivot[place] for entry in pivot]
        equations = [[a - row[place] * b for a, b in zip(row, pivot, strict=True)] for row in equations]
        equations[place] = pivot
    return [row[-1] for row in equations]


def mean(values, shares):
    return sum(Fraction(values[column]) * Fraction(share) for column, share in shares.items())


def all_vertices(rows, count):
    """Of the lotteries in which no row has a negative mean."""
    for size in range(1, len(rows) + 2):
        for columns in combinations(range(count), size):
            for tight in combinations(rows, size - 1):
                equations = [[*(Fraction(row[column]) for column in columns), Fraction(0)] for row in tight]
                if (found := solution([*equations, [Fraction(1)] * (size + 1)])) and min(found) >= 0:
                    shares = dict(zip(columns, found, strict=True))
                    if all(mean(row, shares) >= 0 for row in rows):
                        yield shares


@given(st.integers(1, 6).flatmap(lambda n: st.lists(st.lists(ENTRIES, min_size=n, max_size=n), min_size=1, max_size=4)))
def test_the_simplex_finds_the_best_of_all_vertices(table):
    gains, *rows = table
    vertex = best_vertex(np.array(gains), np.array(rows).reshape(-1, len(gains)))
    candidates = list(all_vertices(rows, len(gains)))
    assert (vertex is None) == (not candidates)
    if candidates:
        best = max(candidates, key=lambda shares: mean(gains, shares))
        assert sum(vertex.shares.values()) == 1
        assert all(mean(row, vertex.shares) >= 0 for row in rows)
        assert vertex.value == mean(gains, vertex.shares)
        assert mean(gains, best) - vertex.value <= 1e-12 * (mean(np.abs(gains), best) + abs(vertex.value))


@given(st.lists(st.tuples(MAGNITUDES, MAGNITUDES, MAGNITUDES), min_size=1, max_size=6), MAGNITUDES, MAGNITUDES)
def test_the_cheapest_lottery_within_two_limits_at_any_scale(costs, most_y, most_z):
    x, y, z = np.array(costs).T
    rows = [[Fraction(most) - Fraction(cost) for cost in column] for most, column in [(most_y, y), (most_z, z)]]
    least = min((mean(x, shares) for shares in all_vertices(rows, len(costs))), default=None)
    result, limits = result_with(-np.array(costs)), [f"-y <= {most_y!r}", f"-z <= {most_z!r}"]
    try:
        choice = result.pick(maximize="x", subject_to=limits, mix=True)
    except md.MomdpError as refusal:
        assert (least, "relax" in str(refusal)) == (None, True)  # noqa: PT017
        return
    assert choice.optimal
    assert mean(y, choice.odds) <= most_y * (1 + 1e-9)
    assert mean(z, choice.odds) <= most_z * (1 + 1e-9)
    assert least is None or mean(x, choice.odds) <= least * (1 + 2e-9)


@pytest.mark.parametrize(
    ("points", "limit", "odds"),
    [
        ([(0, -10), (-5e-10, -5), (-0.5, -1)], "x >= -1e-10", {0: 0.8, 1: 0.2}),
        ([(-1, -10), (-2, -5), (-1e9, -1)], "x >= -1.5", {0: 0.5, 1: 0.5}),
        ([(-1, -10), (-2, -5), (-1e27, -1)], "x >= -1.5", {0: 0.5, 1: 0.5}),
        ([(0, 0), (1e20, -1e27)], "x >= 1", {0: 1, 1: 1e-20}),
        ([(0, 0), (-5e-13, 1)], "x >= -1e-13", {0: 0.8, 1: 0.2}),
        ([(0.1 + 0.2, 1), (0, 1e27)], "x >= 0.3", {0: 1}),
        ([(-0.1, 1), (0.2, 0)], "x == 0", {0: 2 / 3, 1: 1 / 3}),
    ],
)
def test_lotteries_of_awkward_numbers(points, limit, odds):
    choice = result_with(points).pick(maximize="y", subject_to=limit, mix=True)
    assert choice.odds == pytest.approx(odds, rel=1e-12, abs=0)
    assert choice.optimal == ("==" not in limit)


@pytest.mark.parametrize("huge", [1e3, 1e9, 1e27])
def test_a_searched_lottery_keeps_its_constraint(huge):
    choice = result_with([(0, 0, 4), (-5e-10, 4, 0), (-huge, 9, 9)]).pick(
        utility="min(y, z)", subject_to="x >= -4e-10", mix=True
    )
    assert choice.point[0] >= -4e-10 * (1 + 1e-9)
    assert choice.value == pytest.approx(2, abs=1e-5)


def test_limits_that_meet_on_an_edge_are_forgiven_their_rounding():
    for share in np.arange(1, 20) / 20:
        limits = [f"x >= {0.1 + 0.6 * share:.12g}", f"y >= {0.9 - 0.7 * share:.12g}"]
        choice = result_with([(0.1, 0.9), (0.7, 0.2)]).pick(maximize="x", subject_to=limits, mix=True)
        assert choice.odds[1] == pytest.approx(share)


def test_rounding_does_not_decide_a_tie_between_lotteries():
    for unit in (0.1, 0.3, 0.7, 1e-12):
        points = unit * np.array([(0, 7, 0), (3, 4, 0), (7, 0, 7)])
        choice = result_with(points).pick(maximize="y", subject_to=f"x >= {2 * unit}", mix=True)
        assert choice.point / unit == pytest.approx([2, 5, 2])


def test_a_lottery_that_floating_point_cannot_hold_is_not_claimed():
    result = result_with([(-1e27, 1), (2e27, 0)])
    assert result.pick(maximize="y", subject_to="x >= 1", mix=True).point[0] >= 1
    with pytest.raises(md.MomdpError, match="more digits"):
        result.pick(maximize="y", subject_to="x == 1", mix=True)


def test_only_the_constraint_that_rounding_breaks_is_tightened():
    result = result_with([(0, 0, -10), (0, -(10.0**23), -1), (-1, 0, -1)])
    choice = result.pick(maximize="x", subject_to=["y >= -1e21", "z >= -1"], mix=True)
    assert (choice.value, choice.optimal, choice.point[1] >= -1e21) == (pytest.approx(-0.99), True, True)


def test_a_tiny_probability_can_be_printed_and_run(tmp_path):
    md.solve(md.loads(RISK)).save(path := tmp_path / "risk")
    question = "pick", path, "--minimize", "hours", "--subject-to", "risk <= 5e-30", "--mix"
    assert momdp_json(*question)["point"] == [0, 10]  # 5e-20 hours are not worth a lottery
    question = "pick", path, "--minimize", "risk", "--subject-to", "hours <= 9", "--mix"
    assert momdp_json(*question)["point"] == pytest.approx([1e-10, 9], rel=1e-12, abs=0)
    md.solve(md.loads("maximize x, y; action a { end }; action b { reward (1e20, -1e27); end }")).save(path)
    lottery = momdp("pick", path, "--maximize", "y", "--subject-to", "x >= 1", "--mix").stdout.split()[-1]
    assert momdp_json("simulate", path, "--point", lottery)["point"] == pytest.approx([1, -1e7])


def test_a_huge_point_does_not_blur_the_small_ones():
    result = result_with([(3, -1), (2, -0.5), (4, -1e27), (1e27, -1e27 * (1 + 1e-15))])
    assert result.pick(maximize="y").index == 1
    assert result.pick(lexicographic="y,x").index == 1
    assert result_with([(1, 1), (1e27, -1e27)]).pick(weights=[1, 1]).index == 0


def test_a_rare_event_is_not_taken_for_rounding():
    result = md.solve(md.loads(RISK.replace("5e-10", "5e-13").replace("0.5", "5e-12")))
    for limit in ("risk <= 0", "risk <= 1e-13", "risk < 5e-13", "risk == 0 or hours > 20"):
        assert result.pick(minimize="hours", subject_to=limit).point.tolist() == [0, 10]
    assert result.pick(lexicographic="risk<=1e-13,hours").point.tolist() == [0, 10]


def test_rewards_that_cancel_meet_a_limit_of_zero():
    spec = """maximize net, fun; var t: 0..3 = 0; terminal when t == 3
    action trade { net += [0.3, -0.1, -0.2][t]; fun += 1; t += 1 }
    action quit when t == 0 { net += 1; end }"""
    assert md.solve(md.loads(spec)).pick(maximize="fun", subject_to="net >= 0").point[1] == 3


BOUNDED = {"exact": False, "epsilon": np.array([0.5, 0.5])}


@pytest.mark.parametrize(
    ("algo", "fields", "limit", "mix", "advice"),
    [
        ("exact", {}, "x >= 2.2 and y >= 2.2", False, "relax"),
        ("exact", {}, "x >= 2.2 and y >= 2.2", True, "relax"),
        ("exact", {}, "x >= 1 and y >= 1", False, "`mix=True`"),
        ("exact", BOUNDED, "x >= 4.4", False, "`epsilon`"),
        ("exact", BOUNDED, "x >= 4.6", False, "relax"),
        ("exact", BOUNDED, "x >= 2.4 and y >= 2.4", True, "`epsilon`"),
        ("exact", BOUNDED, "x >= 2.6 and y >= 2.6", True, "relax"),
        ("convex", {}, "x >= 1 and y >= 1", False, 'algo="exact"'),
        ("convex", {}, "x * y >= 1", False, 'algo="exact"'),
        ("convex", {}, "min(x, y) >= 5", False, "relax"),
        ("convex", {}, "x >= 2.2 and y >= 2.2", False, "relax"),
        ("exact", {}, "x <= -1", False, "worse return"),
        ("exact", {}, "x + y == 3", True, "worse return"),
        ("exact", {}, "x == 5", False, "relax"),
        ("exact", {}, "x >= 5 and y <= -1", True, "relax"),
        ("exact", {}, "x > 0 and 1 / x > 9", False, "worse return"),
    ],
)
def test_a_constraint_is_to_be_relaxed_only_where_no_policy_can_meet_it(algo, fields, limit, mix, advice):
    with pytest.raises(md.MomdpError, match=advice) as refusal:
        result_with([(0, 4), (4, 0)], algo, **fields).pick(maximize="x", subject_to=limit, mix=mix)
    assert ("relax" in str(refusal.value)) == (advice == "relax")
    assert ("does not settle" in str(refusal.value)) == (advice not in ("relax", "`mix=True`"))


def test_what_was_learned_or_made_for_a_utility_rules_nothing_out():
    for result in (md.solve("fair_lottery", "pq", steps=200), md.solve("fair_lottery", "esr")):
        with pytest.raises(md.MomdpError, match="does not settle") as refusal:
            result.pick(maximize="ann", subject_to="bob >= 9")
        assert "relax" not in str(refusal.value)
