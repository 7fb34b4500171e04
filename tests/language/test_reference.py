"""The examples in docs/language.md do what it says."""

import re
from pathlib import Path

import pytest

from momdp_dsl.base import limits
from momdp_dsl.compiler.lowering import compile_spec
from momdp_dsl.language.diagnostics import SpecError
from momdp_dsl.language.loading import loads, parse_value
from momdp_dsl.model.build import build_model
from tests.compiler.steps import rewards_of

PAGE = (Path(__file__).parents[2] / "docs" / "language.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"```momdp\n(.*?)```\n(?:\n```text\n(.*?)```)?", PAGE, re.DOTALL)
VALUES = re.findall(r"^\| `([^`]+)` \| is `([^`]+)` \|", PAGE, re.MULTILINE)
REMAINDERS = re.findall(r"^\| `([^`]+)` \| leave `([^`]+)` \|", PAGE, re.MULTILINE)


def test_the_page_has_examples():
    assert len(EXAMPLES) >= 4
    assert len(VALUES) >= 8
    assert len(REMAINDERS) >= 6


@pytest.mark.parametrize(("text", "message"), EXAMPLES)
def test_an_example_builds_cleanly_or_fails_as_shown(text, message):
    if message:
        with pytest.raises(SpecError) as caught:
            build_model(compile_spec(loads(text, name=message.partition(":")[0])))
        assert str(caught.value) == message.rstrip()
    else:
        program = compile_spec(loads(text))
        assert (*program.warnings, *build_model(program).warnings) == ()


@pytest.mark.parametrize(("expression", "value"), VALUES)
def test_an_expression_has_the_value_shown(expression, value):
    assert parse_value(expression) == parse_value(value)


@pytest.mark.parametrize(("probabilities", "remainder"), REMAINDERS)
def test_probabilities_leave_the_remainder_shown(probabilities, remainder):
    arms = "".join(f"{probability}: {{}}; " for probability in probabilities.split(", "))
    left = rewards_of(f"chance {{ {arms} _: {{ r += 1 }} }}").get(1, 0)
    assert left == pytest.approx(parse_value(remainder), rel=1e-15, abs=0)


def test_every_limit_is_listed_with_its_default():
    for limit in vars(limits).values():
        if isinstance(limit, limits.Limit) and not callable(limit.default):
            assert f"| `{limit.variable}` | {limit.default:,} |" in PAGE
    assert "| `MOMDP_MAX_MEMORY_MB` | a third of the machine's memory |" in PAGE
    assert limits.MEMORY.value == pytest.approx(limits.machine_memory() / 3e6, abs=1)
