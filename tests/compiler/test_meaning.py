import math

import pytest
from scipy import stats

from momdp_dsl.language.loading import parse_value
from tests.compiler.steps import model_of, outcomes_of, rewards_of

# {n} is the number n: a literal where the constant is folded, and a value read from the state where it is run.
EXPRESSIONS = {
    "{7} // {2} + -{7} // {2}": -1,
    "-{7} % {3} + {7} % -{3} * 10": -18,
    "-{2} ** {2} + {2} ** -{1} + {2} ** {3} ** {2}": 508.5,
    "{3} * 0.1 <= 0.3 and {3} * 0.1 == 0.3 and not {3} * 0.1 > 0.3": 1,
    "2 ** 52 + {1} == 2 ** 52": 0,
    "floor(0.7 / 0.1 * {1}) + ceil({3} * 0.1 * 10) * 10": 37,
    "{3} / 10 // 0.1 + {3} / 10 % 0.1": 3,
    "{7} / 2 % 1.5": 0.5,
    "round({1} / 2) + round({3} / 2) + round({5} / 2)": 4,
    "{1} < {2} <= {2} != {3}": 1,
    "{2} < {1} < 1 / {0}": 0,
    "({0} or {5}) + ({2} and {3}) + ({0} and 1 / {0})": 8,
    "1 / {0} if {0} else 2 if {0} else {3}": 3,
    "clamp({7}, 0, {5}) + abs(-{2}) + sqrt({4}) + exp({0}) + log({1})": 10,
    "[10, 20, 30][{6} / {3}]": 30,
    "[[{1}, {2}], [{3}, {4}]][{1}][{0}]": 3,
    "len([[], [1], [1, 2, 3]][{2}]) + sum([[], [5, 6]][{1}]) + prod([[], [5]][{0}])": 15,
    '["ab", "cde"][{1}][{2}] == "e" and "d" in ["ab", "cde"][{1}]': 1,
    '["ab", "cde"][{0}] == ["a", "b"] and ["ab", "cde"][{0}] != "a"': 1,
    '[("a", 1), ("b", 2)][{1}][1]': 2,
    "({1}, {2}) in [(2, 1), (1, 2)] and ({1}, {1}) not in [(1, 2), [1]]": 1,
    "[[1], [1, 0.3]][{1}] == [1, {3} * 0.1]": 1,
    "([1, 2] if {0} else [3])[0] + ([{1}, 2] if {1} else (5, 6))[1]": 5,
    "sum(i * i for i in {1}..{4} if i != {2})": 26,
    "sum(i for i in {3}..{2}) + sum(i for i in 1..1000 if i % {2})": 250_000,
    "min(abs(i - {3}) + 1 for i in 0..500) + max(i for i in [1, 7, 3] if i < {5})": 4,
    "min({3}, {1}, {2}) + max([{3}, {7}])": 8,
    "any(1 / (i - 2) < 0 for i in {1}..{2}) + all(i < 300 for i in 0..{1} * 300) + all([[], [0]][{0}])": 2,
    "any(i == {7} for i in 0..999 if i % 2) + any(i == {6} for i in 0..999 if i % 2)": 1,
    "[i * {2} for i in 1..5 if i != 2][{1}]": 6,
    "true + {1} + False": 2,
}


@pytest.mark.parametrize(("template", "value"), EXPRESSIONS.items())
def test_an_expression_means_the_same_folded_and_run(template, value):
    folded = template.format(*range(8))
    assert parse_value(folded) == value
    assert rewards_of(f"r += {folded}") == {value: 1}
    run = template.format(*(f"n[{number}]" for number in range(8)))
    assert rewards_of(f"r += {run}", "var n[8]: 0..7 = [i for i in 0..7]") == {value: 1}


@pytest.mark.parametrize(
    ("statements", "rewards"),
    [
        ("let old = x; x = 3; r += old", {1: 1}),
        ("bump(x); r += x", {2 + 2: 1}),
        ("let old = v; v[x] = 0; r += old[x] + v[1]", {2: 1}),
        ("v = [v[2], v[0], v[1]]; r += 100 * v[0] + 10 * v[1] + v[2]", {312: 1}),
        ("for i in 0..x { x = 3; r += 1 }", {2: 1}),
        ("for item in v { v[2] = 0; r += item }", {6: 1}),
        ("for i in 1..0 { r += 1 / 0 }", {0: 1}),
        ("for i in 0..999 { if i == 5 { end }; r += 1 }", {5: 1}),
        ("for i in 0..199 { r += len([0 for j in 1..i]) }", {199 * 100: 1}),
        ("x = 50; x -= 49; r += x", {1: 1}),
        ("let t = [0, 0]; t[x] += 4; t[0] -= 1; r += t[0] * t[1]", {-4: 1}),
        ('let s = "a"; if x { s = "bcd" }; r += len(s)', {3: 1}),
        ('let t = ["a", "b"]; t[x] = "cde"; r += len(t[1]) + len(t[x - 1])', {4: 1}),
        ("let t = edges[x]; if x { t = edges[2] }; for j in t { r += j }", {3: 1}),
        ("if false { r += 1 / 0 }; if x == 0 { r += [1][5] }; chance 0 { r += log(0) }", {0: 1}),
        ("chance x - 1 { r += 1 / (x - 1) }", {0: 1}),
        ("chance { 0.1: r += 1; 0.2: r += 1; 0.7 * x: r += 1; _: r += 1 / 0 }", {1: 1}),
        ("chance { 0.25: r += 1; 0: r += 1 / 0; _: r += 2 }", {1: 0.25, 2: 0.75}),
        ("chance { 0.5 + 4e-10: r += 1; 0.5 + 4e-10: r += 2 }", {1: 0.5, 2: 0.5}),
        ("chance 1e-200 { chance 1e-200 { r += 1 } }", {0: 1}),
        ("let a ~ bernoulli(0.5); let b ~ bernoulli(0.5); r += a + b", {0: 0.25, 1: 0.5, 2: 0.25}),
        ("let k ~ categorical([[1], [0.25, 0, 0.75]][x]); r += k", {0: 0.25, 2: 0.75}),
        ("v[x] ~ uniform(x - 1, x); r += v[1]", {0: 0.5, 1: 0.5}),
        ("let k ~ bernoulli(0.5); for i in 0..x { r += k; chance 0.5 { r += 0 } }", {0: 0.5, 2: 0.5}),
        ("let k ~ poisson(3, 0); r += k", {0: 1}),
        ("let k ~ poisson(1e9, 4); r += k", {4: 1}),
        ("let k ~ binomial(5, x); r += k", {5: 1}),
    ],
)
def test_statements(statements, rewards):
    declarations = "var x: 0..3 = 1; var v[3]: 0..3 = [1, 2, 3]; const edges = [[], [0], [1, 2]]\n"
    declarations += "rule bump(n) { x += 1; n += 1; r += n }"
    assert rewards_of(statements, declarations) == pytest.approx(rewards, rel=1e-14)


@pytest.mark.parametrize(("n", "p"), [(3, 0.5), (40, 0.9), (5000, 0.3), (10**7, 1e-6)])
def test_binomial(n, p):
    found = rewards_of(f"let k ~ binomial({n}, {p}); r += k")
    assert math.fsum(found.values()) == pytest.approx(1, abs=1e-13)
    assert list(found.values()) == pytest.approx(stats.binom.pmf(list(found), n, p), rel=1e-9, abs=0)


@pytest.mark.parametrize(("rate", "most"), [(2, 3), (0.01, 8), (100, 90), (1000, 5000)])
def test_poisson_gives_its_tail_to_the_last_value(rate, most):
    found = rewards_of(f"let k ~ poisson({rate}, {most}); r += k")
    expected = [stats.poisson.sf(k - 1, rate) if k == most else stats.poisson.pmf(k, rate) for k in found]
    assert math.fsum(expected) == pytest.approx(1)
    assert list(found.values()) == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    "statements",
    [
        "for i in 1..60 { chance 0.5 { r += 1 } }",
        "let n = 0; for i in 1..59 + x { let coin ~ bernoulli(0.5); n += coin }; r += n",
        "; ".join(f"let c{i} ~ bernoulli(0.5); r += c{i}" for i in range(60)),
        "for i in 1..60 { chance 0.25 { r += 1 } else { chance 1/3 { r += 1 } } }",
    ],
)
def test_sixty_coins_merge_into_their_sum(statements, monkeypatch):
    monkeypatch.setenv("MOMDP_MAX_BRANCHES", "300000")
    assert rewards_of(statements, "var x: bool = true") == pytest.approx(
        {k: math.comb(60, k) / 2**60 for k in range(61)}, rel=1e-12, abs=0
    )


@pytest.mark.parametrize("high", [2, 400])
def test_parameters_count_with_the_last_fastest(high):
    model = model_of(f"maximize r\naction a(i: -1..{high}, j: {{p, q}}) when i != j {{ r += 10 * i + j; end }}")
    pairs = [(i, j) for i in range(-1, high + 1) for j in (0, 1) if i != j]
    assert [model.program.actions[action] for action in model.action] == [f"a({i}, {'pq'[j]})" for i, j in pairs]
    assert model.reward_rows[:, 0].tolist() == [10 * i + j for i, j in pairs]


def test_a_terminal_start_runs_nothing():
    model = model_of(
        "minimize r; var x: 0..3 = 0; start { x ~ uniform(0, 3) }; terminal when x == 3; terminal when x == 2\n"
        "action go { x = 3 }; finally { chance 0.5 { r += x } }"
    )
    assert model.start_target.tolist() == [-1, 0, 1]
    assert model.start_probability.tolist() == [0.5, 0.25, 0.25]
    assert outcomes_of(model, 0) == {(None, (-3,)): 0.5, (None, (0,)): 0.5}


def test_only_the_parameters_of_a_def_may_hide_a_name():
    assert rewards_of("r += f(5) + g", "var x: 0..1 = 1; def f(x) = x * g; def g = x + 1") == {12: 1}
