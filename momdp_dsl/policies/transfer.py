"""Carrying a policy to the same spec under other constants.

Observations count from the bottom of each domain and actions from the first combination of parameters, and constants
can move both. So states are matched by their variables' values, and actions by name.
"""

from dataclasses import replace

import numpy as np

from momdp_dsl.base.errors import LimitError, MomdpError
from momdp_dsl.compiler.program import Program
from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.language.meaning import Domain
from momdp_dsl.planning.fallbacks import FIRST_OFFERED
from momdp_dsl.policies.accruing import AccruingPolicy
from momdp_dsl.policies.controller import ControllerPolicy, Controllers

_ABSENT = FIRST_OFFERED  # which a policy takes in place of an action that is gone
_MOST_REPEATED = 20_000_000  # states and links of a controller that is laid out over a new horizon


def carried(
    policy: AccruingPolicy | ControllerPolicy, made_for: Program, program: Program
) -> AccruingPolicy | ControllerPolicy:
    """The policy that acts in `program` as the given one does in `made_for`."""
    if difference := _difference(made_for, program, isinstance(policy, AccruingPolicy)):
        raise MomdpError(f"the policy does not fit {program.name}: it was made for {difference}")
    if _vocabulary(made_for) == _vocabulary(program):
        return policy
    if isinstance(policy, AccruingPolicy):
        return _Interpreted(policy, made_for, program)
    controllers = policy.controllers
    action = np.append(_places(made_for.actions, program.actions), _ABSENT)[controllers.action]
    controllers = replace(controllers, action=action)
    observations = _observed_in(program, made_for, controllers.observations)
    if made_for.horizon is None and program.horizon is not None:
        return ControllerPolicy(_at_every_step(controllers, observations, program.horizon), policy.index)
    return ControllerPolicy(replace(controllers, observations=observations), policy.index)


def _vocabulary(program: Program) -> tuple[object, ...]:
    variables = [(variable.name, variable.domain.low, variable.domain.labels) for variable in program.variables]
    return variables, program.actions, program.horizon is None, program.discount


def _difference(made_for: Program, program: Program, sees_rewards: bool) -> str | None:
    def variables(side: Program) -> list[str]:
        return sorted(f"{item.name}[{len(item.initial)}]" if item.is_array else item.name for item in side.variables)

    def actions(side: Program) -> list[str]:
        return sorted(side.actions if side.spec.table else (str(action.name) for action in side.spec.actions))

    def states(side: Program) -> list[str]:
        return sorted(side.spec.table.states) if side.spec.table else []

    def objectives(side: Program) -> list[str]:
        return [f"{item.sense} {item.name}" for item in side.spec.objectives] if sees_rewards else []

    for names in (variables, actions, states, objectives):
        if (old := names(made_for)) != (new := names(program)):
            only_old, only_new = set(old) - set(new), set(new) - set(old)
            return f"other {names.__name__}, {_listed(only_old or old)} and not {_listed(only_new or new)}"
    if made_for.horizon is not None and program.horizon is None:
        return "a horizon, and acts by the step count"
    return None


def _listed(names: set[str] | list[str]) -> str:
    shown = sorted(names) if isinstance(names, set) else names
    return f"({', '.join(shown[:6])}{', ...' if len(shown) > 6 else ''})"


def _places(names: tuple[object, ...], among: tuple[object, ...]) -> Ints:
    place = {name: number for number, name in enumerate(among)}
    return np.array([place.get(name, _ABSENT) for name in names], np.int64)


def _observed_in(program: Program, source: Program, observations: np.ndarray) -> Ints:
    """The source's states as `program` shows them, with a step count only if both have one."""
    columns, first = {}, 0
    for variable in source.variables:
        columns[variable.name] = variable.domain, observations[:, first : first + len(variable.initial)]
        first += len(variable.initial)
    parts = [_renumbered(*columns[variable.name], variable.domain) for variable in program.variables]
    if source.horizon is not None and program.horizon is not None:
        parts.append(observations[:, -1:])
    elif not parts:  # with nothing to observe, there is one entry all the same
        parts.append(np.zeros((len(observations), program.horizon is None), np.int64))
    return np.hstack(parts).astype(np.int64)


def _renumbered(old: Domain, entries: np.ndarray, new: Domain) -> Ints:
    """A value that the new domain lacks stays apart from every other, outside that domain."""
    if not (old.labels and new.labels):
        return entries + old.low - new.low
    places = _places(old.labels, new.labels)[entries]
    return np.where(places == _ABSENT, -1 - entries, places)


def _at_every_step(controllers: Controllers, observations: Ints, horizon: int) -> Controllers:
    if (controllers.fallback.size + len(controllers.link_state)) * horizon > _MOST_REPEATED:
        raise LimitError("the policy is too large to lay out over this horizon", "solve again with the horizon")
    steps = np.arange(horizon)
    return replace(
        controllers,
        observations=np.column_stack([observations.repeat(horizon, axis=0), np.tile(steps, len(observations))]),
        fallback=np.hstack([controllers.fallback[:, :-1].repeat(horizon, axis=1), controllers.fallback[:, -1:]]),
        link_start=controllers.link_start * horizon,
        link_state=(controllers.link_state[:, None] * horizon + steps).ravel(),
        link_node=controllers.link_node.repeat(horizon),
    )


class _Interpreted(AccruingPolicy):
    """Puts each situation to a policy in its own terms. It sees the reward accrued under the new discount."""

    def __init__(self, policy: AccruingPolicy, made_for: Program, program: Program) -> None:
        entries, actions = len(program.observation_sizes), len(program.actions)
        super().__init__(discount=program.discount, entries=entries, actions=actions, objectives=policy.objectives)
        self.policy, self.made_for, self.program = policy, made_for, program
        self.weighs_each_action = policy.weighs_each_action
        self._action = _places(made_for.actions, program.actions)

    def choose(self, observations: np.ndarray, steps: Ints, accrued: Floats, masks: Bools) -> Ints:
        known = masks[:, self._action] & (self._action != _ABSENT)
        actions, asked = masks.argmax(axis=1), known.any(axis=1)
        own = _observed_in(self.made_for, self.program, observations[asked])
        actions[asked] = self._action[self.policy.choose(own, steps[asked], accrued[asked], known[asked])]
        return actions
