"""Look a spec over: its errors, its warnings, its size and its kind."""

from dataclasses import dataclass

import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.kernels.jit import clock
from momdp_dsl.language.diagnostics import Diagnostic
from momdp_dsl.model.analysis import has_chance, has_cycle
from momdp_dsl.model.compiled import CompiledSpec, SpecLike, as_spec
from momdp_dsl.model.model import END, Model
from momdp_dsl.solvers.fronts import FrontOptions, posed

# Beyond this, finding out whether a front exists would take much longer than the check itself.
MOST_OUTCOMES_TO_SOLVE = 200_000


@dataclass(frozen=True)
class Checked:
    name: str
    objectives: list[str]
    states: int
    actions: int
    transitions: int
    discount: float
    horizon: int | None
    stochastic: bool
    cyclic: bool
    can_end: bool
    seconds: float
    warnings: list[Diagnostic]
    no_front: str | None  # why the solvers of fronts would refuse


def check(spec: SpecLike) -> Checked:
    """Build the whole model, so that every error that a run could meet is raised now."""
    compiled = CompiledSpec(as_spec(spec))
    program, began = compiled.program, clock()
    model: Model = compiled.model
    cyclic = has_cycle(model)
    return Checked(
        name=program.name,
        objectives=[str(name) for name in program.objectives],
        states=model.states,
        actions=len(program.actions),
        transitions=model.transitions,
        discount=program.discount,
        horizon=program.horizon,
        stochastic=has_chance(model),
        cyclic=cyclic,
        can_end=bool(np.min(model.target, initial=0) == END or model.start_target[0] == END),
        seconds=clock() - began,
        warnings=[*program.warnings, *model.warnings],
        no_front=_refusal(model) if cyclic and program.discount == 1 else None,
    )


def _refusal(model: Model) -> str | None:
    if len(model.target) <= MOST_OUTCOMES_TO_SOLVE:
        try:
            posed(model, FrontOptions.model_validate({}).budget())
        except MomdpError as refusal:
            return str(refusal)
    return None
