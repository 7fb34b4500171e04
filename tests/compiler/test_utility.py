import numpy as np
import pytest

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.compiler.lowering import compile_spec
from momdp_dsl.compiler.utility import compile_utility
from momdp_dsl.language.loading import load, loads

TEXT = "maximize gold; minimize time; const k = 2; def twice(n) = k * n; var x: bool = 0; action go { gold += x }\n"


def program_with(utilities=""):
    return compile_spec(loads(TEXT + utilities))


def test_a_utility_reads_returns_in_the_users_signs():
    returns = np.random.default_rng(0).normal(size=(3_000_000, 2))
    utility = compile_utility(program_with("utility net = twice(gold) - max(time, 0)"), None)
    assert utility.name == "net"
    assert np.array_equal(utility(returns), 2 * returns[:, 0] - np.maximum(-returns[:, 1], 0))


def test_a_utility_can_be_named_or_written_out():
    program = compile_spec(load("fishwood"))
    assert compile_utility(program, "meals")([[3, 5]]).tolist() == [2]
    assert compile_utility(program, "fish + p_fish * wood")([[3, 4]]).tolist() == [4]
    assert compile_utility(program, "wood")(np.empty((0, 2))).shape == (0,)


@pytest.mark.parametrize(
    ("declared", "wanted", "says"),
    [
        ("", None, "has no utility"),
        ("utility a = gold; utility b = time", None, "one of: a, b"),
        ("utility fair = gold", "fiar", "did you mean `fair`"),
        ("", "gold + x", "cannot read a variable"),
        ("", "[gold]", "expected a number"),
        ("", "gold +", "--utility:1:6"),
    ],
)
def test_bad_choices_of_utility(declared, wanted, says):
    with pytest.raises(MomdpError, match=says):
        compile_utility(program_with(declared), wanted)


def test_a_value_that_is_not_finite_names_the_return():
    with pytest.raises(MomdpError, match=r"(?s)log\(0\) is not a finite.*utility `u`, for the return gold=0, time=3"):
        compile_utility(program_with("utility u = log(gold)"), "u")([[1, -1], [0, -3]])
