"""A spec with its program and its model, and the one cache of them."""

import json
import os
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from momdp_dsl.base.errors import LimitError, MomdpError
from momdp_dsl.compiler.lowering import compile_spec
from momdp_dsl.compiler.program import Program
from momdp_dsl.language.loading import load, loads, with_constants
from momdp_dsl.language.spec import Spec
from momdp_dsl.model.build import build_model
from momdp_dsl.model.model import Model

SpecLike = Spec | str | os.PathLike[str]
# Past this, scoring a policy by simulation is quicker than building the model.
MAX_STATES_FOR_SCORING = 2_000_000
# A policy that is run under other constants needs two specs.
KEPT_SPECS = 2


class CompiledSpec:
    def __init__(self, spec: Spec) -> None:
        self.spec, self.program = spec, compile_spec(spec)
        self.solutions: dict[str | None, Any] = {}  # what rules are measured against, by utility
        self._model: Model | None = None
        self._too_few_states = 0

    @property
    def model(self) -> Model:
        self._model = self._model or build_model(self.program)
        return self._model

    @property
    def model_if_small(self) -> Model | None:
        return self._model or self.model_within(MAX_STATES_FOR_SCORING)

    def model_within(self, states: int) -> Model | None:
        """None if it has more states, or is past another limit."""
        if self._model is None and states > self._too_few_states:
            try:
                self._model = build_model(self.program, max_states=states)
            except LimitError:
                self._too_few_states = states
        return self._model if self._model and len(self._model.observations) <= states else None


recent: dict[Hashable, CompiledSpec] = {}


def compiled_spec(spec: SpecLike, constants: Mapping[str, Any] | None = None) -> CompiledSpec:
    """The latest ones are kept by value, so that policy after policy is scored in one model."""
    spec = as_spec(spec, constants)
    return compiled_text(spec.name, spec.source, spec.overrides, spec)


def compiled_text(name: str, text: str, constants: Mapping[str, Any], spec: Spec | None = None) -> CompiledSpec:
    """As `compiled_spec`. The text is read only if it is not among them, and no `spec` of it is at hand."""
    limits = sorted((variable, os.environ[variable]) for variable in os.environ if variable.startswith("MOMDP_MAX_"))
    key = name, text, json.dumps([constants, limits], sort_keys=True)
    recent[key] = found = recent.pop(key, None) or CompiledSpec(spec or loads(text, constants, name=name))
    for old in list(recent)[:-KEPT_SPECS]:
        recent.pop(old, None)
    return found


def program_of_objectives(objectives: Iterable[str], senses: Iterable[str], discount: Any = 1) -> Program:
    """In place of a spec: a program without dynamics, so that discounts and formulas are read as they always are."""
    lines = [f"{sense} {name}" for name, sense in zip(objectives, senses, strict=True)]
    return compile_spec(
        loads("\n".join([*lines, "action stop { end }"]), {"discount": discount}, name="the environment")
    )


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
