"""What `md.solve` returns. Vectors are in the spec's own order, units and signs."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.language.spec import Spec
from momdp_dsl.options import Options
from momdp_dsl.policies.policy import Policies, Policy
from momdp_dsl.results.distribution import Distribution

NOT_IN_JSON = {"json": False}


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Result:
    algo: str
    objectives: list[str]
    senses: list[str]  # per objective, "maximize" or "minimize"
    seconds: float  # building and solving; not imports, compiling kernels, or scoring a learner
    states: int | None  # None where the model is too large to enumerate
    transitions: int | None
    stopped: str | None  # what ended the run before it was done
    policies: Policies = field(metadata=NOT_IN_JSON)
    spec: Spec = field(metadata=NOT_IN_JSON)
    options: Options = field(metadata=NOT_IN_JSON)

    def to_json(self) -> dict[str, Any]:
        """What `momdp solve --json` prints."""
        return {item.name: _plain(getattr(self, item.name)) for item in fields(self) if item.metadata.get("json", True)}

    def __repr__(self) -> str:
        from momdp_dsl.results.text import describe

        return describe(self)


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
class Learned:
    steps: int
    episodes: int
    seed: int
    evaluation: str  # how the true worth was found: "exact" or "monte carlo"
    unending: int  # how many learned policies may never end, and so have no worth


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
    estimates: float  # what the learner believes of `utility`
    estimated_distribution: Distribution
    curve: Floats  # rows of: steps so far, mean utility of recent episodes, estimate


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist()) if np.isnan(value).any() else value.tolist()
    if isinstance(value, Distribution):
        return _plain(vars(value))
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
