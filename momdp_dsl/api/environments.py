"""A spec as a Gymnasium environment, with its ground truth attached."""

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

from momdp_dsl.api.subjects import SpecLike, as_spec
from momdp_dsl.compiler.lowering import compile_spec
from momdp_dsl.envs.gym_env import SpecEnv
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.language.spec import Spec


def make_env(spec: SpecLike, *, constants: Mapping[str, Any] | None = None, render_mode: str | None = None) -> SpecEnv:
    """An environment in MO-Gymnasium's conventions. It steps without enumerating the states."""
    spec = as_spec(spec, constants)
    program = compile_spec(spec)
    return SpecEnv(program, partial(_maximised_front, spec, program.signs), render_mode)


def _maximised_front(spec: Spec, signs: Floats, gamma: float) -> Floats:
    from momdp_dsl.api.solve import solve

    result = solve(spec, constants={"discount": gamma})
    if not result.exact:
        warnings.warn(f"this front is not exact, but within epsilon {result.epsilon.tolist()} of it", stacklevel=3)
    front: Floats = result.front * signs + 0.0
    return front
