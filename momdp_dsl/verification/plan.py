"""The checks that a spec and the settings call for, each ready to run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from momdp_dsl.base import progress
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.foreign import AgentFailure
from momdp_dsl.kernels.jit import clock
from momdp_dsl.language.spec import Spec
from momdp_dsl.model.compiled import CompiledSpec
from momdp_dsl.results.records import LearnedFrontResult, LearnedUtilityResult
from momdp_dsl.solving.runs import Run
from momdp_dsl.solving.solve import result_of
from momdp_dsl.verification.agents import run_agent
from momdp_dsl.verification.expectations import check_expectation
from momdp_dsl.verification.grading import Answer, grade
from momdp_dsl.verification.report import Check
from momdp_dsl.verification.settings import Settings
from momdp_dsl.verification.truth import Truth, stop_if_interrupted, taken_by
from momdp_dsl.verification.user_code import Agent, learns_utility


@dataclass(frozen=True)
class Planned:
    spec: str
    name: str
    decide: Callable[[], Check]
    repeat: str | None = None
    seed: int | None = None

    def run(self) -> Check:
        progress.report(f"{self.spec}: {self.name}")
        began = clock()
        try:
            check = self.decide()
        except AgentFailure as failure:
            check = Check(verdict="fail", summary=str(failure))
        except MomdpError as refusal:
            check = Check(verdict="error", summary=str(refusal))
        return replace(
            check, spec=self.spec, name=self.name, repeat=self.repeat, seed=self.seed, seconds=clock() - began
        )


def plan(compiled: CompiledSpec, settings: Settings, *, expectations: bool = True) -> Iterator[Planned]:
    """Nothing is solved until a check runs, and then once for all of them."""
    spec, truth = compiled.spec, Truth(compiled, settings.options)
    for line in compiled.program.expectations if expectations else ():
        name = " ".join(filter(None, ("expect", line.kind, line.utility, f"(line {line.line})")))
        yield Planned(spec.name, name, partial(check_expectation, line, truth), settings.command(spec))
    for learner in settings.learners:
        for utility in _questions(learner, compiled, settings):
            for seed in settings.seeds:
                name = learner if isinstance(learner, str) else learner.name
                name += f", seed {seed}" if utility is None else f", utility {utility}, seed {seed}"
                repeat = settings.command(spec, learner, utility=utility, seed=seed)
                yield Planned(spec.name, name, partial(_graded, learner, truth, utility, seed, settings), repeat, seed)


def why_nothing(spec: Spec, settings: Settings) -> str:
    """For a spec whose plan is empty."""
    lines = "--set drops its `expect` lines" if spec.overrides else "it has no `expect` line"
    return f"{lines}, and it has no utility to learn" if settings.learners else lines


def _questions(learner: str | Agent, compiled: CompiledSpec, settings: Settings) -> list[str | None]:
    """The utilities to grade the learner on; None stands for the front."""
    named = settings.options.get("utility")
    if not (taken_by(learner, {"utility": named}) if isinstance(learner, str) else learns_utility(learner, named)):
        return [None]
    return list(compiled.program.utility_names) if named is None else [named]


def _graded(learner: str | Agent, truth: Truth, utility: str | None, seed: int, settings: Settings) -> Check:
    # The truth comes first, so that a question without an answer does not cost a long run.
    optimum, ranges = (
        (truth.front, truth.ranges) if utility is None else (truth.best(utility), truth.utility_range(utility))
    )
    if isinstance(learner, Agent):
        answer = run_agent(learner, truth.compiled, utility, seed, settings.grading.steps)
    else:
        options = settings.options_of(learner, seed=seed, utility=utility)
        result = result_of(Run(learner, truth.compiled, options))
        assert isinstance(result, LearnedFrontResult | LearnedUtilityResult)
        stop_if_interrupted(result.stopped)
        answer = _answer_in(result, truth.compiled)
    return grade(answer, optimum, ranges, settings.grading.tolerance, settings.grading.within)


def _answer_in(result: LearnedFrontResult | LearnedUtilityResult, compiled: CompiledSpec) -> Answer:
    if isinstance(result, LearnedFrontResult):
        signs = compiled.program.signs
        worths, estimates = result.front * signs, np.vstack([result.estimates, result.other_estimates]) * signs
    else:
        worths = np.zeros((0, 1)) if result.utility is None else np.array([[result.utility]])
        estimates = np.array([[result.estimates]])
    errors = None if result.standard_error is None else np.reshape(result.standard_error, worths.shape)
    notes = (f"it stopped early: {result.stopped}",) if result.stopped else ()
    return Answer(worths, estimates[np.isfinite(estimates).all(axis=1)], errors, result.unending, notes)
