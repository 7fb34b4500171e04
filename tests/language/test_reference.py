"""The examples in docs/language.md do what it says."""

import re
from pathlib import Path

import pytest

from momdp_dsl import limits
from momdp_dsl.compiler.lowering import compile_spec
from momdp_dsl.language.diagnostics import SpecError
from momdp_dsl.language.loading import loads, parse_value
from momdp_dsl.model.build import build_model

PAGE = (Path(__file__).parents[2] / "docs" / "language.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"```momdp\n(.*?)```\n(?:\n```text\n(.*?)```)?", PAGE, re.DOTALL)
VALUES = re.findall(r"^\| `([^`]+)` \| is `([^`]+)` \|", PAGE, re.MULTILINE)


def test_the_page_has_examples():
    assert len(EXAMPLES) >= 4
    assert len(VALUES) >= 8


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


def test_every_limit_is_listed_with_its_default():
    for limit in vars(limits).values():
        if isinstance(limit, limits.Limit):
            assert f"| `{limit.variable}` | {limit.default:,} |" in PAGE
