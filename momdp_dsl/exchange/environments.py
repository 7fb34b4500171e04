"""A spec as a Gymnasium environment, with its ground truth attached."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium
from gymnasium.vector import AutoresetMode

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.compiler.lowering import compile_spec
from momdp_dsl.envs.gym_env import SpecEnv, WeightedReward
from momdp_dsl.envs.vector_env import SpecVectorEnv
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.language.loading import loads
from momdp_dsl.language.spec import Spec
from momdp_dsl.model.compiled import SpecLike, as_spec


def make_env(spec: SpecLike, *, constants: Mapping[str, Any] | None = None, render_mode: str | None = None) -> SpecEnv:
    """An environment in MO-Gymnasium's conventions. It steps without enumerating the states."""
    spec = as_spec(spec, constants)
    program = compile_spec(spec)
    env = SpecEnv(program, partial(_maximised_front, spec, program.signs), render_mode)
    # Gymnasium copies these keywords and writes them as JSON, so they are plain data, and need no file.
    keywords = {"text": spec.source, "name": spec.name, "constants": spec.overrides, "render_mode": render_mode}
    name = re.sub(r"[^A-Za-z0-9_]+", "_", program.name) or "spec"
    env.spec = replace(gymnasium.spec("momdp/Spec-v0"), id=f"momdp/{name}-v0", kwargs=keywords)
    return env


def make_vector_env(
    spec: SpecLike,
    num_envs: int,
    *,
    constants: Mapping[str, Any] | None = None,
    render_mode: str | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    max_episode_steps: int | None = None,
) -> SpecVectorEnv:
    """Copies of `make_env`'s environment that step in one kernel call. `max_episode_steps` truncates episodes."""
    single = make_env(spec, constants=constants, render_mode=render_mode)
    return SpecVectorEnv(single, num_envs, autoreset_mode, max_episode_steps)


def env_from_path(
    path: SpecLike | None = None,
    text: str | None = None,
    name: str = "<text>",
    weights: Sequence[float] | None = None,
    **settings: Any,
) -> gymnasium.Env:
    """What `gymnasium.make` calls for `momdp/Spec-v0`."""
    env = make_env(_given(path, text, name), **settings)
    return env if weights is None else WeightedReward(env, weights)


def vector_env_from_path(
    path: SpecLike | None = None, text: str | None = None, name: str = "<text>", **settings: Any
) -> SpecVectorEnv:
    """What `gymnasium.make_vec` calls for `momdp/Spec-v0`."""
    return make_vector_env(_given(path, text, name), **settings)


def _given(path: SpecLike | None, text: str | None, name: str) -> SpecLike:
    if path is not None:
        return path
    if text is None:
        raise MomdpError("momdp/Spec-v0 needs `path`", "give a .momdp file, or a bundled spec's name")
    return loads(text, name=name)


def _maximised_front(spec: Spec, signs: Floats, gamma: float) -> Floats:
    from momdp_dsl.solving.solve import solve

    result = solve(spec, constants={"discount": gamma})
    if result.epsilon is not None and not result.exact:
        warnings.warn(f"this front is not exact, but within epsilon {result.epsilon.tolist()} of it", stacklevel=3)
    front: Floats = result.front * signs + 0.0
    return front
