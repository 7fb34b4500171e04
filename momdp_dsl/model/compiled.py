"""What a user hands to the API, a spec, a path or a bundled name, with its program and its model."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from momdp_dsl.base.errors import LimitError, MomdpError
from momdp_dsl.base.options import Options
from momdp_dsl.compiler.lowering import compile_spec
from momdp_dsl.kernels.jit import clock
from momdp_dsl.language.loading import load, with_constants
from momdp_dsl.language.spec import Spec
from momdp_dsl.model.build import build_model
from momdp_dsl.model.model import Model

SpecLike = Spec | str | os.PathLike[str]
# Past this, scoring a policy by simulation is quicker than building the model.
MAX_STATES_FOR_SCORING = 2_000_000

Solved = TypeVar("Solved")


class Timing(NamedTuple):
    seconds: float
    build_seconds: float = 0.0  # the part of `seconds` that built the model; a learner needs none


class CompiledSpec:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.program = compile_spec(spec)

    @cached_property
    def model(self) -> Model:
        return build_model(self.program)

    @cached_property
    def model_if_small(self) -> Model | None:
        if "model" not in self.__dict__:
            try:
                self.model = build_model(self.program, max_states=MAX_STATES_FOR_SCORING)
            except LimitError:
                return None
        return self.model

    def solved_by(self, solver: Callable[..., Solved], *arguments: Any) -> tuple[Solved, Timing]:
        """What `solver(model, *arguments)` returns, and how long that took with the build."""
        began = clock()
        model = self.model
        built = clock()
        solved = solver(model, *arguments)
        return solved, Timing(clock() - began, built - began)


def as_spec(spec: SpecLike, constants: Mapping[str, Any] | None = None) -> Spec:
    if isinstance(spec, Spec):
        return with_constants(spec, constants)
    if isinstance(spec, str) and "\n" in spec:
        raise MomdpError("this looks like the text of a spec, not its path; read it with md.loads first")
    if isinstance(spec, str | os.PathLike):
        return load(spec, constants)
    raise MomdpError(f"expected a spec, its path or a bundled spec's name, not {spec!r:.60}")


def each_spec(specs: Iterable[SpecLike | list[SpecLike]]) -> list[SpecLike]:
    """Specs may be given one by one, or in lists."""
    return [place for given in specs for place in (given if isinstance(given, list | tuple) else [given])]


def short_cause(refusal: str, spec: Spec) -> str:
    """Why a solver refused the spec, without the place or the fix, to go inside a sentence."""
    cause = refusal.split("\n")[0].removeprefix(f"{spec.name}: ").removeprefix("error: ")
    return cause.split("; ")[0].rstrip(".")


def common_fields(
    algo: str, compiled: CompiledSpec, model: Model | None, options: Options, timing: Timing, stopped: str | None
) -> dict[str, Any]:
    """What every result says about its run."""
    return {
        "algo": algo,
        "objectives": [str(name) for name in compiled.program.objectives],
        "senses": ["maximize" if sign > 0 else "minimize" for sign in compiled.program.signs],
        **timing._asdict(),
        "states": model and model.states,
        "transitions": model and model.transitions,
        "stopped": stopped,
        "spec": compiled.spec,
        "options": options,
    }


_latest: list[CompiledSpec] = []


def compiled_spec(spec: SpecLike) -> CompiledSpec:
    """Keeps the latest one, so that evaluating a front's policies one by one builds the model once."""
    spec = as_spec(spec)
    for compiled in _latest:
        if compiled.spec is spec:
            return compiled
    compiled = CompiledSpec(spec)
    _latest[:] = [compiled]
    return compiled
