"""What a learner hands back: a front, or one policy for a utility."""

from dataclasses import dataclass

from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.policies.accruing import AccruingPolicy
from momdp_dsl.policies.controller import Controllers
from momdp_dsl.results.distribution import Distribution

UNSETTLED = "The budget ended before the estimates settled"  # how such a doubt begins


@dataclass(frozen=True, eq=False)
class LearnedFront:
    """Policies and what the learner believes them to be worth. Their true worth takes an evaluator."""

    controllers: Controllers
    estimates: Floats  # one row per root of `controllers`, every objective maximised; no rows if nothing was learned
    steps: int
    episodes: int
    seed: int
    update: str
    stopped: str | None  # why learning ended before its budget did
    doubts: tuple[str, ...] = ()  # sentences: the learner's own reasons to distrust this


@dataclass(frozen=True, eq=False)
class LearnedPolicy:
    """A policy and what the learner believes of it, every objective maximised. Its true worth takes an evaluator."""

    policy: AccruingPolicy
    estimate: float  # of its expected utility; NaN if the learner has none
    distribution: Distribution | None  # of its return from the start, if the learner keeps one
    curve: Floats  # rows of: steps so far, mean utility of recent episodes, estimate
    steps: int
    episodes: int
    seed: int
    method: str  # for the output, such as "seen returns as atoms"
    device: str
    stopped: str | None  # why learning ended before its budget did
    doubts: tuple[str, ...] = ()  # sentences: the learner's own reasons to distrust this
