"""What `md.solve` returns. Vectors are in the spec's own order, units and signs.

A result's methods are shorthands for public functions, and call those as a user would.
"""

import math
import os
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

import numpy as np

import momdp_dsl as md
from momdp_dsl.base.options import Options
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.language.spec import Spec
from momdp_dsl.policies.policy import Policies, Policy
from momdp_dsl.results.distribution import Distribution

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NOT_IN_JSON = {"json": False}


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Result:
    algo: str
    objectives: list[str]
    senses: list[str]  # per objective, "maximize" or "minimize"
    seconds: float  # building and solving; not imports, compiling kernels, or scoring a learner
    build_seconds: float | None = None  # the part of `seconds` that built the model; None from a version 1 file
    states: int | None  # None where the model is too large to enumerate
    transitions: int | None
    stopped: str | None  # what ended the run before it was done
    policies: Policies = field(metadata=NOT_IN_JSON)
    spec: Spec | None = field(metadata=NOT_IN_JSON)  # None where a learner ran on someone else's environment
    options: Options = field(metadata=NOT_IN_JSON)

    def __post_init__(self) -> None:
        object.__setattr__(self, "policies", self.policies.made_for(self.spec))

    def to_json(self) -> dict[str, Any]:
        """What `momdp solve --json` prints."""
        return as_json(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all of the result for `md.load_result` or, to a name that ends in `.csv`, just its points."""
        md.save_result(self, path)

    def pick(self, **criteria: Any) -> "md.Choice":
        return md.pick(self, **criteria)

    def simulate(self, point: Any = None, **options: Any) -> "md.Simulation":
        return md.simulate(self, point, **options)

    def plot(self, path: str | os.PathLike[str] | None = None, **options: Any) -> "Figure":
        return md.plot(self, path, **options)

    def _repr_html_(self) -> str:
        return md.as_html(self)

    def __repr__(self) -> str:
        return md.as_text(self)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class FrontResult(Result):
    front: Floats  # points x objectives, ascending; point k is the value of `policies[k]`
    exact: bool
    epsilon: Floats | None  # no achievable return beats every point by more than this; None for a learner
    hypervolume: float | None
    reference: Floats | None


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class ConvexResult(FrontResult):
    weights: list[Floats]  # per vertex, the corners of the region of weights in which it is the best vertex


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class OptimumResult(FrontResult):
    """The answer to one question. `front` has its one point, and says nothing about other questions.

    So `exact` and `epsilon` are about the question too: no policy scores more than the point would, were it better by
    `epsilon` in each objective.
    """

    question: str
    weights: Floats  # of the score, per objective; a minimised one counts against
    value: float  # the point's score
    bound: float | None  # no policy, randomised or not, scores more; None if the run was stopped before it proved one
    optimal: bool  # `value` is within 1e-7 of its size from `bound`
    prices: list[float]  # per constraint, how much the optimum improves for each unit by which it is relaxed

    @property
    def policy(self) -> Policy:
        return self.policies[0]


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Learned:
    steps: int
    episodes: int
    seed: int
    evaluation: str  # how the true worth was found: "exact" or "monte carlo"
    unending: int  # how many learned policies may never end, and so have no worth
    doubts: list[str] | None = None  # reasons to distrust the result, as sentences; None from a version 1 file


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class LearnedFrontResult(Learned, FrontResult):
    update: str
    estimates: Floats  # what the learner believes of each point of `front`
    other_estimates: Floats  # what it believes of the policies that proved dominated or unending
    standard_error: Floats | None  # of each point, for Monte Carlo


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class UtilityResult(Result):
    utility_name: str
    utility: float | None  # the true expected utility of the policy's return; None if the policy may never end
    exact: bool  # no policy does better
    mean: Floats | None  # the expected return
    distribution: Distribution | None

    @property
    def policy(self) -> Policy:
        return self.policies[0]


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class LearnedUtilityResult(Learned, UtilityResult):
    epsilon: None
    standard_error: float | None  # of `utility`, for Monte Carlo
    method: str
    device: str
    estimates: float  # what the learner believes of `utility`; NaN, and null in JSON, if it has no belief
    estimated_distribution: Distribution | None
    curve: Floats  # rows of: steps so far, mean utility of recent episodes, estimate


def reported_fields(record: Any) -> dict[str, Any]:
    """The annotations of a record's fields, but for those that are NOT_IN_JSON."""
    return {item.name: item.type for item in fields(record) if item.metadata.get("json", True)}


def reported_values(record: Any) -> dict[str, Any]:
    return {name: getattr(record, name) for name in reported_fields(record)}


def as_json(record: Any) -> dict[str, Any]:
    return _plain(reported_values(record))


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist()) if np.isnan(value).any() else value.tolist()
    if isinstance(value, Distribution):
        return as_json(value)
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
