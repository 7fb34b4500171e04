import pickle

import pytest

from momdp_dsl.base.errors import LimitError, MomdpError
from momdp_dsl.language.loading import loads
from momdp_dsl.language.printing import dumps
from tests.compiler.steps import model_of, rewards_of

HEAD = "maximize r\nvar x: 0..999 = 1\n"


def doubling(first, next_one, levels):
    return HEAD + first + "\n" + "".join(next_one.format(new=n + 1, old=n) + "\n" for n in range(levels))


@pytest.mark.parametrize(
    ("variable", "low", "high", "text"),
    [
        ("MOMDP_MAX_FILE_MB", 1, 3, HEAD + "action go {} #" + "x" * 2_000_000),
        ("MOMDP_MAX_NESTING", 64, 200, HEAD + "action go { r += " + "abs(" * 150 + "x" + ")" * 150 + " }"),
        (
            "MOMDP_MAX_NESTING",
            64,
            200,
            doubling("rule r0 {}", "rule r{new} {{ r{old}() }}", 900) + "action a { r900() }",
        ),
        ("MOMDP_MAX_LIST_LENGTH", 99, 100, HEAD + "const c = [i for i in 1..100]; action go {}"),
        ("MOMDP_MAX_ACTIONS", 99, 100, HEAD + "action go(i: 1..10, j: 1..10) {}"),
        (
            "MOMDP_MAX_FOLDING",
            1000,
            10**5,
            doubling("def f0 = 1", "def f{new} = f{old} + f{old}", 12) + "action a { r += f12 }",
        ),
        (
            "MOMDP_MAX_INSTRUCTIONS",
            1000,
            10**4,
            doubling("def f0 = x", "def f{new} = f{old} + f{old}", 12) + "action a { r += f12 }",
        ),
        ("MOMDP_MAX_WORK", 1000, 10**5, HEAD + "action go { for i in 1..1000 { r += i } }"),
        ("MOMDP_MAX_BRANCHES", 1000, 10**4, HEAD + "action go { for i in 1..10 { chance 0.5 { r += 2 ** i } } }"),
        ("MOMDP_MAX_STATES", 999, 1000, HEAD + "action go { x = (x + 1) % 1000 }"),
        ("MOMDP_MAX_MEMORY_MB", 1, 30, HEAD + "action go { x ~ uniform(0, 999) }"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_refusal_names_the_variable_that_lifts_it(variable, low, high, text, monkeypatch):
    monkeypatch.setenv(variable, str(low))
    with pytest.raises(LimitError, match=f"(?s)limit of {low:,} .*{variable}"):
        model_of(text)
    monkeypatch.setenv(variable, str(high))
    assert model_of(text).states >= 1


def test_a_limit_must_be_a_number(monkeypatch):
    monkeypatch.setenv("MOMDP_MAX_STATES", "lots")
    with pytest.raises(MomdpError, match="MOMDP_MAX_STATES is 'lots'"):
        model_of(HEAD + "action go {}")


def test_two_hundred_coins_that_do_not_merge_are_refused():
    with pytest.raises(LimitError, match="MOMDP_MAX_BRANCHES"):
        model_of("maximize r; var b[200]: bool = 0; action go { for i in 0..199 { b[i] ~ bernoulli(0.5) } }")


@pytest.mark.parametrize(
    "expression", ["-" * 5000 + "x", "not " * 5000 + "x", "x ** " * 5000 + "x", '"a"' + "[0]" * 5000]
)
def test_nesting_without_brackets_meets_the_same_limit(expression):
    with pytest.raises(LimitError, match="MOMDP_MAX_NESTING"):
        loads(HEAD + f"action go {{ let y = {expression} }}")


@pytest.mark.parametrize(
    ("statements", "reward"),
    [
        ("r += " + " + ".join(["x"] * 5000), 5000 * 499),
        ("r += " + " or ".join(f"x == {n}" for n in range(2000)), 1),
        ("r += " + "".join(f"{2 * n} if x == {n} else " for n in range(500)) + "0", 998),
        (" else ".join(f"if x == {n} {{ r += {2 * n} }}" for n in range(500)), 998),
        ("if x { " * 60 + "r += 1" + " }" * 60, 1),
    ],
    ids=["sum", "or", "conditional", "else if", "blocks"],
)
def test_long_chains_are_not_deep(statements, reward):
    assert rewards_of(statements, "var x: 0..499 = 499") == {reward: 1}
    spec = loads(HEAD + f"action go {{ {statements} }}")
    assert loads(dumps(spec)) == spec == pickle.loads(pickle.dumps(spec))


def test_a_long_chain_of_constants_in_any_order():
    constants = "".join(f"const c{n} = c{n + 1} + 1\n" for n in range(3000))
    assert rewards_of("r += c0", constants + "const c3000 = 0") == {3000: 1}
