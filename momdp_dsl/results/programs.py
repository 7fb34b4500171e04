"""The program behind a result."""

from collections.abc import Sequence

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.compiler.lowering import compile_spec
from momdp_dsl.compiler.program import Program
from momdp_dsl.language.loading import loads
from momdp_dsl.model.compiled import CompiledSpec, compiled_spec
from momdp_dsl.results.records import Result


def program_of_objectives(objectives: Sequence[str], senses: Sequence[str]) -> Program:
    """For a result without a spec: a program with nothing but its objectives, in which formulas can be compiled."""
    lines = [f"{sense} {name}" for name, sense in zip(objectives, senses, strict=True)]
    return compile_spec(loads("\n".join([*lines, "action stop { end }"]), name="the environment"))


def program_for_formulas(result: Result) -> Program:
    return (
        compiled_spec(result.spec).program if result.spec else program_of_objectives(result.objectives, result.senses)
    )


def spec_for_running(result: Result) -> CompiledSpec:
    if result.spec is None:
        raise MomdpError(
            "this result was learned in an environment, so no spec names its states or can step them",
            "run its policy in that environment, with policy.reset() and policy.act(observation)",
        )
    return compiled_spec(result.spec)
