"""Every run of a comparison, grouped by the question that it answers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import Field

from momdp_dsl.algorithms import ALGORITHMS, LEARNERS, options_for
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.options import Share, UtilityOptions
from momdp_dsl.comparison.contenders import Contender
from momdp_dsl.comparison.jobs import MOST_CHECKPOINTS, Job, this_code
from momdp_dsl.comparison.sweeps import RUNS, Values, size, variants
from momdp_dsl.compiler.utility import compile_utility
from momdp_dsl.language.spec import Spec
from momdp_dsl.model.compiled import compiled_spec
from momdp_dsl.solvers.fronts import FrontOptions
from momdp_dsl.verification.settings import DEFAULT_TOLERANCE, Seeds
from momdp_dsl.verification.truth import taken_by

DEFAULT_SEEDS = 5


class Settings(Seeds):
    every: int | None = Field(None, ge=1, description="the steps between checkpoints")
    target: Share = DEFAULT_TOLERANCE
    cores: int | None = Field(None, ge=1, le=4096, description="how many runs to make at once")


class Run(NamedTuple):
    label: str
    seed: int | None  # a solver runs once
    job: Job


@dataclass(eq=False)
class Case:
    """A spec under some constants, and either its front or one utility."""

    name: str
    spec: Spec
    learns_utility: bool
    utility: str | None  # None too where the spec has none, so that the runs say so
    truth: Job
    runs: list[Run] = field(default_factory=list)


def plan(
    specs: Sequence[Spec], swept: Values, contenders: Sequence[Contender], shared: Mapping[str, Any], settings: Settings
) -> list[Case]:
    """Refuses a bad option or constant before anything runs."""
    per_spec = sum(settings.seeds if contender.algo in LEARNERS else 1 for contender in contenders)
    if (count := len(specs) * size(swept) * per_spec) > RUNS.value:
        raise RUNS.error(f"a comparison of {count:,} runs")
    cases: list[Case] = []
    for name, spec in variants(specs, swept):
        by_question: dict[tuple[bool, str | None], Case] = {}
        for label, algo, options in contenders:
            learns_utility = issubclass(ALGORITHMS[algo].options, UtilityOptions)
            for utility in _utilities(spec, options) if learns_utility else [None]:
                if (learns_utility, utility) not in by_question:
                    truth = _truth_job(spec, "esr" if learns_utility else "exact", {**shared, "utility": utility})
                    by_question[learns_utility, utility] = Case(name, spec, learns_utility, utility, truth)
                seeds = settings.each_seed if algo in LEARNERS else [None]
                by_question[learns_utility, utility].runs += [
                    Run(label, seed, _job(spec, algo, options | {"utility": utility, "seed": seed}, settings.every))
                    for seed in seeds
                ]
        cases += by_question.values()
    return cases


def _truth_job(spec: Spec, solver: str, shared: Mapping[str, Any]) -> Job:
    """A time limit that is meant for the contenders must not coarsen what they are scored against."""
    options = taken_by(solver, shared)
    given, usual = (options_for(solver, each).model_dump()["time_limit"] for each in (options, {}))
    return _job(spec, solver, options | {"time_limit": usual and max(given, usual)}, None)


def _utilities(spec: Spec, options: Mapping[str, Any]) -> list[Any]:
    if options.get("utility") is not None:
        return [compile_utility(compiled_spec(spec).program, options["utility"]).name]
    return [str(utility.name) for utility in spec.utilities] or [None]


def _job(spec: Spec, algo: str, options: Mapping[str, Any], every: int | None) -> Job:
    checked = options_for(algo, options)
    if isinstance(checked, FrontOptions):
        checked.goal(tuple(objective.name for objective in spec.objectives), "0")  # refuses a bad epsilon
    record = checked.model_dump(mode="json")
    if algo not in LEARNERS:
        every = None
    elif every is not None and (record["steps"] or 0) > every * MOST_CHECKPOINTS:
        least = math.ceil(record["steps"] / MOST_CHECKPOINTS)
        raise MomdpError(f"a run may have {MOST_CHECKPOINTS:,} checkpoints", f"raise --every to {least} or more")
    return Job(spec.name, spec.source, spec.overrides, algo, record, every, this_code())
