"""Score the stored runs of one case, and sum each algorithm up over its seeds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, NamedTuple

from momdp_dsl.comparison.plan import Case, Run
from momdp_dsl.comparison.scores import FRONT_SCORES, UTILITY_SCORES, Scores, Yardstick, yardstick_of
from momdp_dsl.comparison.store import Finished, Store
from momdp_dsl.comparison.sweeps import shown

CONFIDENCE = 0.95
COSTS = ("steps", "episodes", "seconds")
TO_TARGET = ("steps_to_target", "seconds_to_target")


class Estimate(NamedTuple):
    """A mean over the `n` runs that have a value, with Student's confidence interval where there are two or more."""

    n: int
    mean: float | None
    low: float | None
    high: float | None


def estimate(values: Sequence[float | None]) -> Estimate:
    known = [value for value in values if value is not None]
    if len(known) < 2:
        return Estimate(len(known), known[0] if known else None, None, None)
    if min(known) == max(known):
        return Estimate(len(known), known[0], known[0], known[0])
    from scipy.special import stdtrit

    mean = fmean(known)
    half = float(stdtrit(len(known) - 1, (1 + CONFIDENCE) / 2)) * stdev(known) / math.sqrt(len(known))
    return Estimate(len(known), mean, mean - half, mean + half)


@dataclass(frozen=True, eq=False)
class ScoredRun:
    run: Run
    curve: list[Scores]  # costs and scores at each checkpoint; empty if the run failed
    final: Scores
    evaluation: str | None
    stopped: str | None
    error: str | None


@dataclass(frozen=True, eq=False)
class Tally:
    case: Case
    truth: str  # "exact", "bounded", "declared" by an environment, or "best found"
    truth_fields: Mapping[str, Any]  # of the solver's result, or just its refusal as `error`
    yardstick: Yardstick
    runs: list[ScoredRun]

    @property
    def score_names(self) -> tuple[str, ...]:
        return UTILITY_SCORES if self.case.learns_utility else FRONT_SCORES

    @property
    def constants(self) -> dict[str, str]:
        return {name: shown(value) for name, value in self.case.problem.constants.items()}

    def by_label(self) -> dict[str, list[ScoredRun]]:
        groups: dict[str, list[ScoredRun]] = {}
        for each in self.runs:
            groups.setdefault(each.run.label, []).append(each)
        return groups

    def estimates(self, runs: Sequence[ScoredRun]) -> dict[str, Estimate]:
        names = *self.score_names, *TO_TARGET, *COSTS
        return {name: estimate([each.final.get(name) for each in runs]) for name in names}


def tally(case: Case, store: Store, target: float) -> Tally:
    jobs = [case.truth, *(run.job for run in case.runs)]
    finished = {job.file_name: store.read(job) for job in jobs if job.file_name not in store.failures}
    truth = finished.get(case.truth.file_name)
    yardstick = yardstick_of(case, truth, list(finished.values()))
    # Without a ground truth there is no target: whichever run did best would reach it.
    runs = [
        _scored(run, finished[run.job.file_name], yardstick, target if truth else -math.inf)
        if run.job.file_name in finished
        else ScoredRun(run, [], {}, None, None, store.failures[run.job.file_name])
        for run in case.runs
    ]
    if truth is None:
        return Tally(case, "best found", {"error": store.failures[case.truth.file_name]}, yardstick, runs)
    kind = "declared" if case.problem.env else "exact" if truth.fields["exact"] else "bounded"
    return Tally(case, kind, truth.fields, yardstick, runs)


def _scored(run: Run, finished: Finished, yardstick: Yardstick, target: float) -> ScoredRun:
    curve = [{name: each[name] for name in COSTS} | yardstick.scores(each) for each in finished.checkpoints]
    reached = next((point for point in curve if point["gap"] is not None and point["gap"] <= target), {})
    final = curve[-1] | {"steps_to_target": reached.get("steps"), "seconds_to_target": reached.get("seconds")}
    evaluation = finished.checkpoints[-1]["evaluation"] or "exact"
    return ScoredRun(run, curve, final, evaluation, finished.fields["stopped"], None)
