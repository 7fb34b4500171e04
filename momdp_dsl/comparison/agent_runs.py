"""A user's agent as a contender: its options, and its runs as records."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np
from pydantic import Field

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.foreign import AgentFailure, blaming, parameters_of, wanted_keywords
from momdp_dsl.base.options import UtilityOptions
from momdp_dsl.base.text import nearest, printable
from momdp_dsl.comparison.parcels import Parcel, parcel_of
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.pareto.dominance import nondominated
from momdp_dsl.results.records import as_json
from momdp_dsl.solving.fronts import front_fields
from momdp_dsl.verification.agents import OFFERED, Checkpoint, Task, train
from momdp_dsl.verification.user_code import Agent, agent_from, module_in


class AgentOptions(UtilityOptions):
    steps: int | None = Field(None, ge=1, description="a whole number from 1")
    seed: int = 0
    time_limit: float | None = Field(None, gt=0, description="a number of seconds")
    utility: str | None = Field(None, description="a utility's name, or an expression")
    rerun: bool = Field(False, description="true or false")


@dataclass(frozen=True, eq=False, kw_only=True)
class AgentRun:
    """As a learner's result, but without the policies: they are the user's own objects, which no result file holds."""

    algo: str
    objectives: list[str]
    senses: list[str]
    seed: int
    steps: int
    episodes: int
    seconds: float
    stopped: str | None
    evaluation: str  # "exact", "monte carlo", or "unchecked" for values that came without policies
    unending: int
    standard_error: Floats | float | None
    front: Floats | None = None  # in the spec's own signs; None for a utility, as are the next two
    hypervolume: float | None = None
    reference: Floats | None = None
    utility_name: str | None = None
    utility: float | None = None

    def to_json(self) -> dict[str, Any]:
        return as_json(self)


def packed_agent(agent: Agent, keywords: Mapping[str, Any]) -> Parcel:
    """`keywords` are for the function's own parameters."""
    parameters, offered = parameters_of(agent.function), wanted_keywords(agent.function, *OFFERED)
    own = [name for name in list(parameters)[1:] if name not in offered]
    takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    for name in keywords:
        if name in offered:
            raise MomdpError(printable(f"`{agent.name}` gets `{name}` from the comparison"), "leave it out")
        if name not in own and not takes_any:
            known = ["label", *(AgentOptions.model_fields.keys() - {"seed"}), *own]
            fix = nearest(name, known, f"its options are {', '.join(sorted(known))}")
            raise MomdpError(printable(f"`{agent.name}` has no option `{name}`"), fix)
    # By name where it has one, as not everything in a module can be pickled.
    home = module_in(agent.name) if agent.is_importable else "__main__"
    return parcel_of(agent.name, (agent.function if home == "__main__" else agent.name, dict(keywords)), home)


def agent_runs(name: str, parcel: Parcel, task: Task, smaller_budgets: Iterable[int]) -> list[AgentRun]:
    """A record for each checkpoint. An agent that gives none on the way is run afresh for each of the budgets."""
    checkpoints, stopped = train(_function_in(parcel), task)
    if len(checkpoints) == 1 and not stopped:
        (last,), by_steps = checkpoints, {}
        for budget in takewhile(lambda steps: steps < last.steps, smaller_budgets):
            try:
                checkpoint = train(_function_in(parcel), task._replace(steps=budget)).checkpoints[-1]
            except AgentFailure as failure:
                fix = "if that budget is too small for it, choose the budgets with --every"
                raise MomdpError(f"with a budget of {budget:,} steps, {failure}", fix) from None
            by_steps[checkpoint.steps] = checkpoint
        checkpoints = [*(by_steps[steps] for steps in sorted(by_steps)), last]
    return [_record(name, task, checkpoint, stopped) for checkpoint in checkpoints]


def _function_in(parcel: Parcel) -> Callable[..., Any]:
    with blaming("unpacking the agent"):
        given, keywords = parcel.opened()
    return partial(agent_from(given).function, **keywords)


def _record(name: str, task: Task, checkpoint: Checkpoint, stopped: str | None) -> AgentRun:
    (answer, steps, episodes, seconds), program = checkpoint, task.source.program
    kept = nondominated(answer.points)
    kept = kept[np.lexsort((answer.points[kept] * (program.signs if task.utility is None else 1)).T[::-1])]
    points, errors = answer.points[kept], None if answer.standard_errors is None else answer.standard_errors[kept]
    found: dict[str, Any]
    if task.utility is None:
        found = front_fields(program, points) | {"standard_error": errors}
    else:
        found = {"utility_name": task.utility, "utility": points.item() if len(points) else None}
        found["standard_error"] = None if errors is None else errors.item()
    return AgentRun(
        algo=name,
        objectives=[str(objective.name) for objective in program.spec.objectives],
        senses=[objective.sense for objective in program.spec.objectives],
        seed=task.seed,
        steps=steps,
        episodes=episodes,
        seconds=seconds,
        stopped=stopped,
        evaluation=answer.evaluation,
        unending=answer.unending,
        **found,
    )
