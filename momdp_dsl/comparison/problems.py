"""What the algorithms are compared on: a spec under some constants, or someone else's environment."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from numbers import Real
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.foreign import AgentFailure, blaming
from momdp_dsl.comparison.parcels import Parcel, parcel_of
from momdp_dsl.comparison.sweeps import Values, combinations, variants
from momdp_dsl.envs.registry import registered_env
from momdp_dsl.evaluation.outside import OutsideEnv
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.language.spec import Spec
from momdp_dsl.pareto.dominance import nondominated


class Problem(NamedTuple):
    name: str
    constants: dict[str, Any]  # those that were set or swept
    spec: Spec  # for an environment, one that has just its objectives and the discount
    env: Parcel | None = None


def problems_from(
    specs: Sequence[Spec], envs: Sequence[Any], constants: Mapping[str, Any], swept: Values
) -> Iterator[Problem]:
    """The specs have the `constants` already."""
    yield from (Problem(name, spec.overrides, spec) for name, spec in variants(specs, swept))
    for name in envs:
        if not isinstance(name, str):
            fix = "register it with gymnasium.register, and give its ID"
            raise MomdpError(f"each run makes its own environment, so --env takes an ID, not {name!r:.60}", fix)
    for name in dict.fromkeys(envs):
        distinct = {repr(values): values for values in combinations(swept)}
        yield from (_env_problem(name, {**constants, **values}) for values in distinct.values())


def _env_problem(name: str, constants: dict[str, Any]) -> Problem:
    """Makes the environment once, to refuse now what every run would."""
    constants = {key: _as_the_command_reads(value) for key, value in constants.items()}
    keywords = {key: value for key, value in constants.items() if key != "discount"}
    with closing(registered_env(name, keywords)) as env:
        spec = OutsideEnv(env, constants.get("discount", 1.0)).program.spec
        try:
            with blaming(f"the reset of `{name}`"):
                env.reset(seed=0)
        except AgentFailure as failure:
            raise MomdpError(str(failure)) from None
        assert env.unwrapped.spec is not None
        entry = gymnasium.spec(env.unwrapped.spec.id)
    # The registry's entry travels too, since the user's script may have made it.
    home = entry.entry_point.partition(":")[0] if isinstance(entry.entry_point, str) else "__main__"
    return Problem(name, constants, spec, parcel_of(name, (entry, keywords), home))


def _as_the_command_reads(value: Any) -> Any:
    return float(value) if isinstance(value, Real) and not isinstance(value, bool) else value


def new_env(parcel: Parcel) -> gymnasium.Env:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Overriding environment")  # its module registers it again
        with blaming("unpacking the environment"):
            entry, keywords = parcel.opened()
        gymnasium.registry[entry.id] = entry
        return registered_env(entry.id, keywords)


@contextmanager
def opened_env(parcel: Parcel, discount: float) -> Iterator[OutsideEnv]:
    with closing(new_env(parcel)) as learned_in, closing(new_env(parcel)) as scored_in:
        yield OutsideEnv(learned_in, discount, scored_in)


def declared_front(outside: OutsideEnv) -> Floats:
    """What the environment's `pareto_front` gives, without its dominated points."""
    if not outside.env.has_wrapper_attr("pareto_front"):
        raise MomdpError("the environment has no `pareto_front`")
    with blaming("the environment's `pareto_front`"):
        given = list(outside.env.get_wrapper_attr("pareto_front")(outside.program.discount))
    objectives = len(outside.program.signs)
    with suppress(TypeError, ValueError):
        points = np.array(given, float)
        if points.shape[1:] == (objectives,) and np.isfinite(points).all():
            return points[nondominated(points)]
    raise MomdpError(f"the environment's `pareto_front` gave {given!r:.60}, not vectors of {objectives} finite numbers")
