"""The options of MO-CDQN."""

from typing import Literal

from pydantic import Field

from momdp_dsl.base.options import UtilityOptions
from momdp_dsl.learners.learner import LARGEST, LearnerOptions

SEEN_ATOMS, GRID_ATOMS = 64, 11
COMPILED_STEPS, OUTSIDE_STEPS = 5_000_000, 100_000
_STEPS_HELP = f"Steps to take. By default up to {COMPILED_STEPS:,} in a spec, and {OUTSIDE_STEPS:,} in an environment."


class CdqnOptions(LearnerOptions, UtilityOptions):
    steps: int | None = Field(None, ge=1, le=LARGEST, description=_STEPS_HELP)
    support: Literal["seen", "grid"] = Field(
        "seen", description="The atoms: chosen from the returns seen, or the paper's regular grid."
    )
    atoms: int | None = Field(
        None,
        ge=2,
        le=10**6,
        description=f"Seen: the most atoms in all ({SEEN_ATOMS}). Grid: atoms per objective ({GRID_ATOMS}).",
    )
    device: Literal["cpu", "cuda"] = Field("cpu", description="Where to train the network.")
    width: int = Field(64, ge=1, le=4096, description="Units in each of the network's two hidden layers.")
    learning_rate: float = Field(4e-3, gt=0, le=1, description="Adam's first step size. It falls to 0 over the run.")
    batch_size: int = Field(256, ge=1, le=8192, description="Replayed steps in each update.")
    updates: int | None = Field(
        None, ge=1, le=LARGEST, description="Updates of the network over the run. By default it grows with the steps."
    )
