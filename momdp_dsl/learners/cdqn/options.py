"""The options of MO-CDQN."""

import math
from typing import Literal

from pydantic import Field

from momdp_dsl.base.options import UtilityOptions
from momdp_dsl.learners.learner import LARGEST, LearnerOptions

SEEN_ATOMS, GRID_ATOMS = 128, 11


class CdqnOptions(LearnerOptions, UtilityOptions):
    steps: int = Field(100_000, ge=1, le=LARGEST, description="Steps to take.")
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
    learning_rate: float = Field(5e-3, gt=0, le=1, description="Adam's first step size. It falls to 0 over the run.")
    batch_size: int = Field(128, ge=1, le=8192, description="Replayed steps in each update.")
    updates: int | None = Field(
        None, ge=1, le=LARGEST, description="Updates of the network over the run. By default it grows with the steps."
    )

    @property
    def total_updates(self) -> int:
        """A short run must get the most from each step; in a long one, fresh steps are cheaper than updates."""
        return self.updates or math.ceil(min(self.steps / 4, max(25 * self.steps**0.5, self.steps / 16)))
