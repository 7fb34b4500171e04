"""What the solvers of fronts share: their options, their result, and the refusal of questions that have no answer."""

import math
import re
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.options import Options
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import clock
from momdp_dsl.model.model import Model
from momdp_dsl.planning.budget import Budget
from momdp_dsl.planning.ending import NoEnding, Problem, ending_problem
from momdp_dsl.planning.goal import Goal
from momdp_dsl.planning.graph import Outcomes, rooted_graph
from momdp_dsl.planning.scalar import Extremes, UnlimitedGain, extremes, nothing_proved
from momdp_dsl.policies.policy import Policies

SHOWN_STATES = 8
# The bound that a front settles for, as a share of each range, if it is too large to be exact and none was asked.
DEFAULT_SHARE = 0.001


class FrontOptions(Options):
    epsilon: float | str | tuple[float | str, ...] | None = Field(
        None,
        description="The final bound: one number, one per objective (0.1,2), or a share of each range (1%). "
        "0 insists on the exact front.",
    )
    time_limit: float = Field(60, gt=0, description="Seconds after which to settle for the bound reached.")
    memory_limit: float = Field(2, ge=0.05, le=4096, description="Gigabytes that the sets and policies may take.")

    def budget(self) -> Budget:
        return Budget(int(self.memory_limit * 2**30), clock() + self.time_limit)

    def goal(self, objectives: tuple[str, ...], default: str) -> Goal:
        given = default if self.epsilon is None else self.epsilon
        text = ",".join(map(str, given)) if isinstance(given, tuple) else str(given)
        parts = [part.strip() for part in text.strip("()[] ").split(",")]
        if len(parts) not in (1, len(objectives)):
            raise MomdpError(f"epsilon has {len(parts)} numbers; give one, or one for each of {', '.join(objectives)}")
        if re.fullmatch(r"0,\d+ ?%?|\d+,\d+ ?%", text):
            raise MomdpError(
                f"epsilon {text} could have a decimal comma: write {text.replace(',', '.')} for one number, "
                f"or '{text.replace(',', ', ')}' for two"
            )
        try:
            amounts = np.array([float(part.removesuffix("%")) for part in parts])
        except ValueError:
            raise MomdpError(f"epsilon {text!r} is not a number or a percentage, such as 0.01 or 1%") from None
        if not all(0 <= amount < math.inf for amount in amounts):
            raise MomdpError(f"epsilon {text} must be finite and not negative")
        relative = np.resize([part.endswith("%") for part in parts], len(objectives))
        return Goal(np.resize(amounts, len(objectives)) / np.where(relative, 100, 1), relative)


@dataclass(frozen=True, eq=False)
class SolvedFront:
    """In maximised signs, in any order."""

    points: Floats
    sizes: Floats
    policies: Policies
    epsilon: Floats
    stopped: str | None
    weights: list[Floats] | None = None


def posed(model: Model, budget: Budget, weightings: Floats | None = None) -> tuple[Problem, Extremes]:
    """The model's problem and its best policy for each objective or weighting, or a refusal that shows why not."""
    discount = model.program.discount
    steps = Outcomes(
        model.outcome_start, model.target, model.probability, model.reward_start, model.reward_rows, discount
    )
    graph = rooted_graph(model.choice_start, model.action, steps, model.start_target, model.start_probability)
    try:
        problem = ending_problem(graph, is_connected=True)
        found = extremes(problem, budget, weightings)
    except NoEnding as trap:
        raise MomdpError(
            f"{model.program.name}: no policy is sure to end, and with discount 1 only policies that end count.\n"
            "Every policy risks one of these states, from which the episode cannot end:\n"
            f"{_listed(model, trap.states, None)}\n"
            "Give them a way to end, or try --set discount=0.95 or --set horizon=100."
        ) from None
    except UnlimitedGain as gain:
        objective = model.program.objectives[gain.objective]
        raise MomdpError(
            f"{model.program.name}: `{objective}` can be improved without limit, so there is no front.\n"
            "This cycle gains on average, and a policy may repeat it as long as it likes before it ends:\n"
            f"{_listed(model, gain.states, gain.actions)}\n"
            "Make the cycle cost something, or try --set discount=0.95 or --set horizon=100."
        ) from None
    if weightings is None and not np.isfinite(found.ideal[-1]).all():
        raise nothing_proved("bound on the optimum", found.stopped)
    return problem, found


def _listed(model: Model, states: Ints, actions: Ints | None) -> str:
    lines = [f"  {model.program.describe(model.observations[state])}" for state in states[:SHOWN_STATES]]
    if actions is not None:
        lines = [
            f"{line}: take `{model.program.actions[action]}`" for line, action in zip(lines, actions, strict=False)
        ]
    if len(states) > SHOWN_STATES:
        lines.append(f"  and {len(states) - SHOWN_STATES:,} more")
    return "\n".join(lines)
