"""What a learner of fronts hands back."""

from dataclasses import dataclass

from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.policies.controller import Controllers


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
