"""The program behind a result."""

from collections.abc import Sequence

from momdp_dsl.compiler.lowering import compile_spec
from momdp_dsl.compiler.program import Program
from momdp_dsl.language.loading import loads
from momdp_dsl.language.spec import Spec

_latest: list[Program] = []


def program_of(spec: Spec) -> Program:
    """Keeps the latest one, as a result's spec is asked for again at each step from loading to simulating."""
    if not (_latest and _latest[0].spec is spec):
        _latest[:] = [compile_spec(spec)]
    return _latest[0]


def program_of_objectives(objectives: Sequence[str], senses: Sequence[str]) -> Program:
    """For a result without a spec: a program with nothing but its objectives, in which formulas can be compiled."""
    lines = [f"{sense} {name}" for name, sense in zip(objectives, senses, strict=True)]
    return compile_spec(loads("\n".join([*lines, "action stop { end }"]), name="the environment"))
