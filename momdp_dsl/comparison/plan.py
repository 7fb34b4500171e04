"""Every run of a comparison, grouped by the question that it answers."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from momdp_dsl.algorithms import options_for
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.options import Share
from momdp_dsl.base.text import counted, printable
from momdp_dsl.comparison.contenders import Contender
from momdp_dsl.comparison.jobs import Job, this_code
from momdp_dsl.comparison.problems import Problem
from momdp_dsl.comparison.sweeps import RUNS
from momdp_dsl.compiler.utility import compile_utility
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.model.compiled import compiled_spec
from momdp_dsl.solvers.fronts import FrontOptions
from momdp_dsl.solving.solve import needs_model
from momdp_dsl.verification.agents import MOST_CHECKPOINTS
from momdp_dsl.verification.settings import DEFAULT_TOLERANCE, Seeds
from momdp_dsl.verification.truth import taken_by
from momdp_dsl.views.show import PICTURE_FORMATS

DEFAULT_SEEDS = 5


def _numbers_in(given: Any) -> Any:
    return given.strip("() ").split(",") if isinstance(given, str) else given


class Settings(Seeds):
    every: int | None = Field(None, ge=1, description="the steps between checkpoints")
    target: Share = DEFAULT_TOLERANCE
    cores: int | None = Field(None, ge=1, le=4096, description="how many runs to make at once")
    reference: Annotated[tuple[float, ...] | None, BeforeValidator(_numbers_in)] = Field(
        None, description="a number for each objective, such as 0,-25"
    )
    figures: str | None = Field(None, pattern=f"^({'|'.join(PICTURE_FORMATS)})$", description="pdf, svg or png")


class Run(NamedTuple):
    label: str
    seed: int | None  # a solver runs once
    job: Job


@dataclass(eq=False)
class Case:
    """A problem, and either its front or one utility."""

    problem: Problem
    learns_utility: bool
    utility: str | None  # None too where the spec has none, so that the runs say so
    truth: Job
    reference: Floats | None  # in place of the spec's
    runs: list[Run] = field(default_factory=list)


def check_size(problems: int, contenders: Sequence[Contender], settings: Settings) -> None:
    if (count := problems * sum(settings.seeds if each.is_learner else 1 for each in contenders)) > RUNS.value:
        raise RUNS.error(f"a comparison of {count:,} runs")


def plan(
    problems: Iterable[Problem], contenders: Sequence[Contender], shared: Mapping[str, Any], settings: Settings
) -> list[Case]:
    """Refuses a bad option or constant before anything runs."""
    cases: list[Case] = []
    for problem in problems:
        by_question: dict[tuple[bool, str | None], Case] = {}
        for contender in contenders:
            learns_utility = contender.learns_utility
            for utility in _utilities(problem, contender) if learns_utility else [None]:
                if (learns_utility, utility) not in by_question:
                    truth = _truth_job(problem, "esr" if learns_utility else "exact", {**shared, "utility": utility})
                    reference = _reference(problem, settings)
                    by_question[learns_utility, utility] = Case(problem, learns_utility, utility, truth, reference)
                by_question[learns_utility, utility].runs += _runs(problem, contender, utility, settings)
        cases += by_question.values()
    return cases


def _runs(problem: Problem, contender: Contender, utility: str | None, settings: Settings) -> Iterator[Run]:
    if problem.env is not None and not contender.is_learner:
        raise needs_model(contender.algo)
    for seed in settings.each_seed if contender.is_learner else [None]:
        options = contender.options | {"utility": utility, "seed": seed}
        yield Run(contender.label, seed, _job(problem, contender._replace(options=options), settings.every))


def _reference(problem: Problem, settings: Settings) -> Floats | None:
    if settings.reference is None:
        return None
    if len(settings.reference) != len(problem.spec.objectives):
        given, wanted = counted(len(settings.reference), "number"), counted(len(problem.spec.objectives), "objective")
        raise MomdpError(printable(f"--reference has {given}, and {problem.name} has {wanted}"))
    return np.array(settings.reference)


def _truth_job(problem: Problem, solver: str, shared: Mapping[str, Any]) -> Job:
    """A time limit that is meant for the contenders must not coarsen what they are scored against."""
    options = taken_by(solver, shared)
    given, usual = (options_for(solver, each).model_dump()["time_limit"] for each in (options, {}))
    return _job(problem, Contender(solver, solver, options | {"time_limit": usual and max(given, usual)}), None)


def _utilities(problem: Problem, contender: Contender) -> list[Any]:
    named = contender.options.get("utility")
    if named is not None:
        return [compile_utility(compiled_spec(problem.spec).program, named).name]
    declared = [str(utility.name) for utility in problem.spec.utilities]
    if not declared and (problem.env or contender.agent):
        example = f"min({', '.join(objective.name for objective in problem.spec.objectives)})"
        cause = f"`{contender.label}` learns for a utility, and {problem.name} declares none"
        raise MomdpError(printable(cause), f'pass one, such as --utility "{example}"')
    return declared or [None]


def _job(problem: Problem, contender: Contender, every: int | None) -> Job:
    spec, checked = problem.spec, contender.checked(contender.options)
    if isinstance(checked, FrontOptions):
        checked.goal(tuple(objective.name for objective in spec.objectives), "0")  # refuses a bad epsilon
    record = checked.model_dump(mode="json")
    if not (record["rerun"] if contender.agent else contender.is_learner):
        every = None
    elif every is not None and (record["steps"] or 0) > every * MOST_CHECKPOINTS:
        least = math.ceil(record["steps"] / MOST_CHECKPOINTS)
        raise MomdpError(f"a run may have {MOST_CHECKPOINTS:,} checkpoints", f"raise --every to {least} or more")
    name = spec.name if problem.env is None else problem.name
    return Job(
        name, spec.source, spec.overrides, contender.algo, record, every, this_code(), contender.parcel, problem.env
    )
