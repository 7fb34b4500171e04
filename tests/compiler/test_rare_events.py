"""Small probabilities and rewards reach the model with all their digits."""

import math
import pickle
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

import momdp_dsl as md
from momdp_dsl.compiler.lowering import compile_spec
from momdp_dsl.model.build import build_model
from tests.compiler.steps import model_of, outcomes_of, rewards_of

TABLE = "maximize r; states s, done; actions go; start s; terminal done\n{}\ns, go -> {}"
ENDING = None, (0,)


def exactly(expected, roundings=2):
    return pytest.approx(float(expected), rel=roundings * 2.3e-16, abs=0)


def remainders(probabilities, declarations=""):
    """What the probabilities leave in a `chance` block, and in a table's row."""
    arms = "".join(f"{probability}: {{}}; " for probability in probabilities)
    row = "".join(f"{probability}: s | " for probability in probabilities)
    return (
        rewards_of(f"chance {{ {arms} _: {{ r += 1 }} }}", declarations).get(1, 0),
        outcomes_of(model_of(TABLE.format(declarations, f"{row} _: done")), 0).get(ENDING, 0),
    )


@pytest.mark.parametrize(
    ("statements", "chance"),
    [
        ("chance 1e-15 { r += 1 }", 1e-15),
        ("chance 1e-17 { r += 1 }", 1e-17),
        ("chance 1e-300 { r += 1 }", 1e-300),
        ("chance 0.999999999999 {} else { r += 1 }", 1e-12),
        ("chance 0.9999999999999999 {} else { r += 1 }", 1e-16),
        ("chance 1 - 1e-12 {} else { r += 1 }", 1e-12),
        ("chance 1 - 1e-200 {} else { r += 1 }", 1e-200),
        ("chance 1 - 0.999999999999 { r += 1 }", 1e-12),
        ("chance exp(-1e-17) {} else { r += 1 }", 1e-17),
        ("chance 1 - exp(-1e-9) { r += 1 }", 1e-9 - 0.5e-18),
        ("chance safe {} else { r += 1 }", 1e-18 / 3),
        ("chance min(1, safe) {} else { r += 1 }", 1e-18 / 3),
        ("chance safe ** 6 {} else { r += 1 }", 2e-18),
        ("let p = safe; chance 1 - p { r += 1 }", 1e-18 / 3),
        ("let n ~ bernoulli(1e-17); r += n", 1e-17),
        ("let n ~ bernoulli(safe); r += 1 - n", 1e-18 / 3),
        ("let n ~ categorical([1, 1e-17]); r += n", 1e-17),
        ("let n ~ categorical([safe, 1 - safe]); r += n", 1e-18 / 3),
        ("let n ~ categorical([x, 1 - safe]); r += n", 1e-18 / 3),
        ("let n ~ binomial(3, 1e-17); r += n", 3e-17),
        ("let n ~ binomial(3, 1 - safe); r += n", 1e-18),
        ("let n ~ binomial(3 * x, safe); r += 3 - n", 1e-18),
        ("let n ~ poisson(1e-17, 1); r += n", 1e-17),
        ("chance x * 1e-17 { r += 1 }", 1e-17),
        ("chance [0.9, 0.999999999][x] {} else { r += 1 }", 1e-9),
        ("chance [0.9, 0.99999999999999][x] {} else { r += 1 }", 1e-14),
    ],
)
def test_a_rare_branch_keeps_its_digits(statements, chance):
    assert rewards_of(statements, "const safe = 1 - 1e-18 / 3; var x: 0..1 = 1")[1] == exactly(chance)


@pytest.mark.parametrize(
    ("row", "chance"),
    [
        ("1e-15: done | _: s", 1e-15),
        ("1: s | 1e-17: done", 1e-17),
        ("999999999999999/1000000000000000: s | 1/1000000000000000: done", 1e-15),
        ("999999999999999/1000000000000000: s | _: done", 1e-15),
        ("0.999999999: s | _: done", 1e-9),
        ("0.999999999: s | 1 - 0.999999999: done", 1e-9),
    ],
)
def test_a_rare_outcome_of_a_table_keeps_its_digits(row, chance):
    assert outcomes_of(model_of(TABLE.format("", row)), 0)[ENDING] == exactly(chance)


@pytest.mark.parametrize(
    "probabilities",
    [
        ["0.1", "0.2", "0.7"],
        ["0.7", "0.2", "0.1"],
        ["0.1"] * 10,
        ["1/49"] * 49,
        ["0.7", "0.3", "1 - 0.7 - 0.3"],
        ["0.6", "0.4000000001"],
        ["0.3333333333333333"] * 3,
        ["sqrt(0.3) ** 2", "0.7"],
        ["exp(log(0.35))", "0.65"],
        ["exp(-0.1) * exp(0.1)"],
        ["exp(-0.3)", "1 - exp(-0.1) ** 3"],
        ["1 / sqrt(2) / sqrt(2)", "0.5"],
        [f"exp({n}) / sum(exp(i) for i in 1..3)" for n in (1, 2, 3)],
        ["(1e17 + 0.5) - 1e17 + 1"],
    ],
    ids=lambda probabilities: " ".join(probabilities)[:30],
)
def test_noise_is_no_remainder(probabilities):
    assert remainders(probabilities) == (0, 0)


def test_noise_is_no_remainder_when_it_depends_on_the_state():
    for count in range(2, 200, 7):
        statements = f"chance sum(x / {count} for i in 1..{count}) {{}} else {{ r += 1 }}"
        assert rewards_of(statements, "var x: 0..1 = 1") == {0: 1}


@given(st.lists(st.integers(1, 999), min_size=1, max_size=4), st.integers(0, 9), st.integers(1, 40))
def test_a_remainder_is_that_of_the_fractions(shares, digit, places):
    probabilities = [f"(1 - rare) * {share} / {sum(shares)}" for share in shares]
    left = Fraction(digit, 10**places)
    assert remainders(probabilities, f"const rare = {digit}e-{places}") == (exactly(left, 4), exactly(left, 4))


def test_the_far_tails_of_counts():
    successes = rewards_of("let n ~ binomial(20, 0.999999999); r += n")
    failure = Fraction(1, 10**9)
    for n in range(21):
        assert successes[n] == exactly(math.comb(20, n) * (1 - failure) ** n * failure ** (20 - n), 30)
    terms = [Fraction(1, 2**n * math.factorial(n)) for n in range(80)]
    assert rewards_of("let n ~ poisson(0.5, 25); r += n")[25] == exactly(sum(terms[25:]) / sum(terms), 30)


def test_constants_are_still_floats_outside_probabilities():
    assert rewards_of("r += 1 - 0.999999999999") == {1 - 0.999999999999: 1}


def test_a_rare_exit_survives_pickling_printing_and_exchange(tmp_path):
    spec = md.loads(TABLE.format("const safe = 1 - 1e-17", "safe: s | _: done"))
    md.export(spec, tmp_path / "rare.csv")
    copies = [pickle.loads(pickle.dumps(spec)), md.loads(md.dumps(spec)), md.import_table(tmp_path / "rare.csv")]
    for copy in [*copies, md.from_arrays(**md.build_model(spec).to_arrays())]:
        assert outcomes_of(build_model(compile_spec(copy)), 0)[ENDING] == 1e-17


def test_tiny_rewards_stay_apart_beside_huge_ones():
    rewards = [(1e12, 1e-9), (1e12, 1.000000000001e-9), (1e-9, 1e12), (1e-15, 0), (0, 0), (1 + 1e-13, 0), (1, 0)]
    row = " | ".join(f"1/7: done reward {reward}" for reward in rewards)
    arms = "; ".join(f"1/7: {{ a += {a} * x; b += max({b}, 0) }}" for a, b in rewards)
    table = f"maximize a, b; states s, done; actions go; start s; terminal done; s, go -> {row}"
    for text in table, f"maximize a, b; var x: 0..1 = 1; action go {{ chance {{ {arms} }}; end }}":
        assert {reward for _, reward in outcomes_of(model_of(text), 0)} == set(rewards)
