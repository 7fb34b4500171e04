"""Pareto fronts with rare exits, long episodes and rewards of all magnitudes, against arithmetic with 150 digits."""

from dataclasses import replace
from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import momdp_dsl as md
from momdp_dsl.model.compiled import CompiledSpec
from momdp_dsl.planning import labels
from momdp_dsl.solvers import exact
from momdp_dsl.solvers.fronts import FrontOptions
from tests.oracles import same_points
from tests.random_specs import END, Table

SEEDS = st.integers(0, 2**32)
# Doubling an episode's length this often outlasts three exits of 1e-15 in a row.
DOUBLINGS = 170


class Amount(Decimal):
    __repr__ = Decimal.__str__


def awkward_table(seed, *, cycles, chance=True, objectives=(2, 3, 4)):
    """Without a discount, a step that goes on gains nothing, and action 0 heads for the end."""
    random = np.random.default_rng(seed)
    count, objectives = int(random.integers(1, 4 if cycles else 5)), int(random.choice(objectives))
    discount = Fraction(random.choice(["1", "1", "0.9", "0.999999"]) if chance else 1)
    exponents = random.choice([-9, -1, 0, 0, 6, 12], random.integers(1, 4))

    def outcome(probability, state, goes_forward):
        to = int(random.integers(state + 1 if goes_forward else 0, count + 1))
        most = 0 if cycles and discount == 1 and to < count else 3
        digits = random.integers(-3, most + 1, objectives)
        reward = tuple(Amount(f"{digit}e{random.choice(exponents)}") for digit in digits)
        return probability, END if to == count else to, reward

    def outcomes(state, action):
        rare = Fraction(random.choice(["1", "1", "0.5", "0.3", "1e-6", "1e-15"]) if chance else 1)
        arms = outcome(rare, state, action == 0 or not cycles), outcome(1 - rare, state, not cycles)
        return arms[: 1 + (rare < 1)]

    rows = tuple({action: outcomes(state, action) for action in range(2 if chance else 3)} for state in range(count))
    return Table((1,) * objectives, rows, ((Fraction(1), 0),), discount).without_the_unreachable()


def step(table, state, action):
    """The mean reward followed by the mean absolute reward, and the weight of each next state."""
    weights, earned = np.full(len(table.rows), Decimal(0)), 0
    for probability, to, reward in table.rows[state][action]:
        earned += as_decimal(probability) * np.array([*reward, *map(abs, reward)])
        if to is not END:
            weights[to] += as_decimal(probability * table.discount)
    return earned, weights


def as_decimal(fraction):
    return Decimal(fraction.numerator) / fraction.denominator


def every_policy(table, state=0):
    """Values followed by sizes, where there are no cycles."""
    found = []
    for action in table.rows[state]:
        earned, weights = step(table, state, action)
        onward = [[weight * row for row in every_policy(table, to)] for to, weight in enumerate(weights) if weight]
        found += [earned + sum(picks) for picks in product(*onward)]
    return found


def switching_policies(table):
    """Values followed by sizes, of following one stationary policy for 2 ** k steps and then another that ends."""
    beginnings, endings = [], []
    for actions in product(*table.rows):
        earned, moves = map(np.array, zip(*(step(table, *pair) for pair in enumerate(actions)), strict=True))
        for doubling in range(DOUBLINGS):
            if doubling < 64 and doubling % 3 == 0:
                beginnings.append((earned[0], moves[0]))
            earned, moves = earned + moves @ earned, moves @ moves
        if moves.sum() < 1e-60:
            endings.append(earned)
    return [ending[0] for ending in endings] + [so_far + at @ rest for so_far, at in beginnings for rest in endings]


def rivals_of(table, policies):
    with localcontext(prec=150):
        return np.hsplit(np.array(policies(table), float), 2)


def solved(spec, **options):
    return exact.solve(CompiledSpec(spec).model, FrontOptions(**options))


def assert_covers(found, values, sizes):
    for value, size in zip(values, sizes, strict=True):
        slack = found.epsilon + 1e-9 * np.maximum(size, found.sizes)
        assert (found.points + slack >= value).all(axis=1).any()


def assert_none_is_dominated(points):
    assert ((points[:, None] >= points[None]).all(axis=2).sum(axis=0) == 1).all()


@given(SEEDS)
def test_without_cycles_the_front_is_exact_at_every_magnitude(seed):
    table = awkward_table(seed, cycles=False)
    found, (values, sizes) = solved(table.spec), rivals_of(table, every_policy)
    assert not found.epsilon.any()
    assert_covers(found, values, sizes)
    assert_none_is_dominated(found.points)
    for point, size in zip(found.points, found.sizes, strict=True):
        assert ((np.abs(values - point) <= 1e-11 * sizes) & (size <= 1.000001 * sizes)).all(axis=1).any()


@given(SEEDS, st.booleans())
def test_cycles_of_certain_steps_leave_the_front_exact(seed, by_labels):
    table = awkward_table(seed, cycles=True, chance=False, objectives=(2,) if by_labels else (2, 3, 6))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(labels, "FEWEST_EDGES", 0 if by_labels else 10**9)
        found = solved(table.spec)
    assert not found.epsilon.any()
    assert_covers(found, *rivals_of(table, switching_policies))
    assert_none_is_dominated(found.points)


@settings(max_examples=settings().max_examples // 2)
@given(SEEDS)
def test_with_chance_on_cycles_no_exact_is_false_and_no_bound_broken(seed):
    table = awkward_table(seed, cycles=True)
    found, (values, sizes) = solved(table.spec, epsilon="10%", time_limit=0.3), rivals_of(table, switching_policies)
    assert_covers(found, values, sizes)
    if found.stopped is None:
        assert (found.points + 1e-9 * np.maximum(found.sizes, sizes[:, None]) >= values[:, None]).any(axis=1).all()


@given(SEEDS, st.sampled_from(["1e-9", "1", "1e12", "1e100"]), st.booleans())
def test_a_dominated_action_changes_nothing(seed, penalty, cycles):
    table = awkward_table(seed, cycles=cycles, chance=not cycles)

    def penalised(row):
        return tuple((p, to, (Amount(first - Decimal(penalty)), *rest)) for p, to, (first, *rest) in row[0])

    padded = replace(table, rows=tuple({**row, 3: penalised(row)} for row in table.rows))
    plain, other = solved(table.spec), solved(padded.without_the_unreachable().spec)
    assert not other.epsilon.any()
    assert_covers(plain, other.points, other.sizes)
    assert_covers(other, plain.points, plain.sizes)


@pytest.mark.parametrize("big", ["1e3", "1e12", "1e200"])
@pytest.mark.parametrize("third", ["", "maximize rest"])
def test_one_huge_point_does_not_blur_the_small_ones(big, third):
    spec = md.loads(f"""
        maximize gain; minimize cost; {third}
        action buy(n: 1..3) {{ gain += n * 1e-9; cost += n * n * 1e-9; end }}
        action waste {{ gain += 1e-9; cost += 2e-9; end }}
        action splurge {{ gain += {big}; cost += {big}; end }}
        action forbidden {{ cost += 10 * {big}; end }}
    """)
    result = md.solve(spec)
    assert result.exact
    wanted = [[1e-9, 1e-9], [2e-9, 4e-9], [3e-9, 9e-9], [float(big)] * 2]
    assert result.front[:, :2] == pytest.approx(np.array(wanted), rel=1e-12, abs=0)


def test_a_rare_state_with_a_huge_cost_blurs_nothing():
    result = md.solve(
        md.loads("""
            minimize cost; maximize quality
            states s, crash, done; actions cheap, dear, pay; start s; terminal done
            s, cheap -> 1e-12: crash reward (1, 0) | _: done reward (1, 0)
            s, dear -> 1e-12: crash reward (1.9, 1) | _: done reward (1.9, 1)
            crash, pay -> done reward (1e12, 0)
        """)
    )
    assert result.exact
    assert same_points(result.front, [[2, 0], [2.9, 1]])


@pytest.mark.parametrize("chance", [1e-13, 1e-15, 1e-17])
def test_sets_that_only_look_stable_are_not_called_exact(chance):
    spec = md.loads(f"""
        maximize gold; minimize time
        action dig {{ time += 1; chance {chance} {{ gold += 100; end }} }}
        action quit {{ gold += 50; end }}
    """)
    result = md.solve(spec, time_limit=1)
    assert not result.exact
    assert result.front[:, 0].max() == pytest.approx(100, rel=1e-9)
    for found in np.linspace(0, 1, 21):  # digging until gold has been found with this chance
        rival = np.array([50 + 50 * found, -found / chance])
        assert (result.front * [1, -1] + result.epsilon >= rival).all(axis=1).any()


@pytest.mark.parametrize(
    ("rows", "front"),
    [
        # After the decision one policy is best, however long it takes.
        (
            "s, a -> t reward (0, 1); s, b -> done reward (1, 0)\n"
            "t, a -> 1e-15: done reward (5, 0) | _: t reward (0, 1)",
            [[1, 0], [5, 1e15]],
        ),
        # Stalling involves chance and never ends, but costs too much time to matter.
        (
            "s, a -> done reward (1, 1); s, b -> done reward (5, 2)\n"
            "s, c -> 0.5: s reward (0, 3) | _: t reward (0, 3)\n"
            "t, a -> s; t, b -> t",
            [[1, 1], [5, 2]],
        ),
        # Every step on the cycle may end the episode.
        (
            "s, a -> done reward (1, 1); s, b -> done reward (5, 2)\n"
            "s, c -> 0.5: t reward (0, 3) | _: done reward (0, 3)\n"
            "t, a -> 0.5: s | _: done",
            [[1, 1], [5, 2]],
        ),
    ],
)
def test_a_finite_front_with_chance_on_a_cycle_is_proved(rows, front):
    spec = md.loads(f"maximize gold; minimize time; states s, t, done; actions a, b, c; start s; terminal done\n{rows}")
    result = md.solve(spec)
    assert result.exact
    assert result.front == pytest.approx(np.array(front), rel=1e-9)


@pytest.mark.parametrize(
    "amounts", [(0.1, 0.2, -0.3), (-0.1, -0.2, 0.3), (0.1, 1000.2, -1000.3), (1e6 + 0.1, -1e6, -0.1)]
)
@pytest.mark.parametrize("third", ["", "maximize c"])
def test_rewards_that_cancel_leave_no_noise(amounts, third):
    spec = md.loads(f"""
        maximize a, b; {third}
        const amounts = {list(amounts)}
        var x: 0..2 = 0
        action plain when x == 0 {{ b += 2; end }}
        action other when x == 0 {{ a += 1e-5; end }}
        action round {{ a += amounts[x]; x = (x + 1) % 3 }}
        action last when x == 2 {{ a += amounts[x]; b += 1; end }}
    """)
    result = md.solve(spec)
    assert result.exact
    assert same_points(result.front[:, :2], [[0, 2], [1e-5, 0]])


def test_sizes_count_the_rewards_that_cancel():
    spec = md.loads("""
        maximize a, b; discount 0.5
        states s, t, u, done; actions borrow, leave, go; start s; terminal done
        s, borrow -> t reward (10, 0); s, leave -> done reward (0, 1)
        t, go -> u reward (-4, 0); u, go -> t reward (2, 0)
    """)
    found = solved(spec)
    assert same_points(np.hstack([found.points, found.sizes]), [[0, 1, 0, 1], [8, 0, 10 + 10 / 3, 0]])


def test_small_gains_add_up_along_a_chain():
    spec = md.loads("""
        minimize cost, risk
        var x: 0..3000 = 0
        terminal when x == 3000
        action a { cost += 0.00109; x += 1 }
        action b { cost += 0.001; x += 1 }
        action cut when x == 0 { risk += 1; x += 1 }
        action forbidden when x == 0 { cost += 1e9; x += 1 }
    """)
    for fewest_edges in (0, 10**9):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(labels, "FEWEST_EDGES", fewest_edges)
            result = md.solve(spec)
        assert result.exact
        assert same_points(result.front, [[2.999, 1], [3, 0]])


def test_label_setting_proves_a_front_that_reaches_zero_in_tenths(monkeypatch):
    spec = md.loads("""
        minimize fuel, risk
        var x: 0..39 = 0; var y: 0..39 = 0
        terminal when x == 39 and y == 39
        rule go(dx, dy) {
          let on_road = y == 0 or x == 39
          fuel += 30.1 if on_road else 1 + (x * x + 7 * y) % 5 / 10
          risk += 0 if on_road else 0.1 + 10 * ((3 * x + y * y) % 7)
          x = clamp(x + dx, 0, 39); y = clamp(y + dy, 0, 39)
        }
        action e { go(1, 0) }; action s { go(0, 1) }; action w { go(-1, 0) }; action n { go(0, -1) }
    """)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(labels, "FEWEST_EDGES", 10**9)
        white = md.solve(spec, epsilon=0)
    monkeypatch.delattr(exact, "ExactSets")
    searched = md.solve(spec)
    assert (white.exact, searched.exact, searched.front[:, 1].min()) == (True, True, 0)
    assert same_points(searched.front, white.front)


@pytest.mark.filterwarnings("error")
def test_a_front_that_ends_only_by_underflow_is_bounded():
    spec = md.loads("""
        maximize gold; minimize risk; discount 0.5
        action wait {}
        action take { gold += 1; risk += 1; end }
    """)
    result = md.solve(spec)
    assert not result.exact
    for worth in 0.5 ** np.arange(60):
        assert (result.front * [1, -1] + result.epsilon >= [worth, -worth]).all(axis=1).any()


@pytest.mark.parametrize(
    "points",
    [
        [(0, 2000, 6000), (0, 2e-9, 5e9)],
        [(0, 0.002, 1000), (0, 2e9, 0), (5000, -5000, -0.009), (-4e6, 0, 2000)],
        [(0, -2, 0), (0, -8000, 7e-6), (-7000, -2, 6e6)],
    ],
)
def test_a_vertex_is_kept_however_far_apart_the_sizes_are(points):
    actions = "\n".join(f"action take{place} {{ reward {point}; end }}" for place, point in enumerate(points))
    result = md.solve(md.loads(f"maximize a, b, c\n{actions}"), "convex")
    assert result.exact
    assert result.front.tolist() == sorted(map(list, points))


@pytest.mark.parametrize(("discount", "value"), [(0.999999999, 1e9), (1 - 2.0**-40, 2.0**40)])
def test_a_discount_is_the_decimal_written_or_the_float_computed(discount, value):
    result = md.solve(md.loads(f"maximize x; discount {discount!r}; action go {{ x += 1 }}"))
    assert result.front.item() == pytest.approx(value, rel=1e-12)
