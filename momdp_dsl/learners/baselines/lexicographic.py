"""Thresholded lexicographic Q-learning (Gábor, Kalmár and Szepesvári; Vamplew et al.).

Objectives count in their order, each only up to its threshold; the last has none. A threshold is compared with the
return still to come, so it means what it says only for an objective that is paid at the end, undiscounted.
"""

import math
from typing import Any

import numpy as np
from pydantic import Field, field_validator, model_validator

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.text import counted
from momdp_dsl.envs.world import World
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.rows import float_keys
from momdp_dsl.learners.baselines.ranking import LEXICOGRAPHIC, ranking_by_settings
from momdp_dsl.learners.baselines.sweep import SweepLearner, SweepOptions
from momdp_dsl.learners.baselines.table import latest_returns
from momdp_dsl.learners.experience import choice_count
from momdp_dsl.learners.weights import spread

_SLACK = 1e-9  # a Q-value meets a threshold if it falls short by no more than this share


class LexicographicOptions(SweepOptions):
    thresholds: str | None = Field(
        None,
        description="What is good enough in each objective but the last, such as 5,0.9. Separate several tries with "
        "semicolons. By default they are swept over the returns seen.",
    )

    @field_validator("thresholds", mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> str | None:
        """Python may give a number, a row of them, or several rows."""
        return None if given is None else _text(_rows(given))

    @model_validator(mode="after")
    def _one_or_the_other(self) -> "LexicographicOptions":
        if self.thresholds is not None and self.policies is not None:
            raise ValueError("give thresholds, or how many policies to sweep them for, not both")
        return self

    def maximised(self, signs: Floats) -> "LexicographicOptions":
        if self.thresholds is None:
            return self
        rows, needed = _rows(self.thresholds), len(signs) - 1
        if rows.shape[1] != needed:
            raise MomdpError(
                f"option `thresholds` needs {counted(needed, 'number')}, one for each objective but the last, "
                f"not {rows.shape[1]}",
                "put commas between objectives, and semicolons between tries",
            )
        return self.model_copy(update={"thresholds": _text(rows * signs[:-1])})


def _rows(given: Any) -> Floats:
    try:
        cells = [row.split(",") for row in given.split(";")] if isinstance(given, str) else given
        rows = np.array(cells, np.float64, ndmin=2)
    except (TypeError, ValueError):
        rows = np.zeros(0)
    if rows.ndim != 2 or rows.size == 0 or not np.isfinite(rows).all():
        raise ValueError("expected rows of equally many numbers, such as 5,0.9 or 5,0.9;8,0.9")
    return rows


def _text(rows: Floats) -> str:
    return ";".join(",".join(map(repr, row)) for row in rows.tolist())


class LexicographicLearner(SweepLearner):
    update = "thresholded lexicographic"

    def __init__(self, world: World, options: LexicographicOptions) -> None:
        self._sweeps = options.thresholds is None
        if self._sweeps:
            # The first settings pursue one objective each, which gives the front's range. A review sets the others.
            corners = np.where(np.eye(world.objectives), math.inf, -math.inf)[:, :-1]
            thresholds = corners[np.arange(options.sweep_size(world.objectives)) % world.objectives]
        else:
            thresholds = _eased(_rows(options.thresholds))
        settings = np.column_stack([thresholds, np.full(len(thresholds), math.inf)])
        super().__init__(world, ranking_by_settings(LEXICOGRAPHIC, settings), options)

    def _refit(self, estimates: Floats) -> None:
        """Aim at each return seen, if they are few enough, and spread the other thresholds over the front's range."""
        corners = self.world.objectives
        thresholds, believed = self.ranking.settings[corners:, :-1], estimates[:, :-1]
        if not self._sweeps or thresholds.size == 0:
            return
        returns = latest_returns(self.table)[:, :-1]
        seen = returns[np.unique(float_keys(returns), axis=0, return_index=True)[1]]
        seen = seen if len(seen) <= len(thresholds) else seen[:0]
        low, ranges = believed.min(axis=0), np.ptp(believed, axis=0)
        wanted = _eased(np.vstack([seen, low + ranges * spread(len(thresholds) - len(seen), corners - 1)]))

        # A setting starts from the Q-vectors of the one whose thresholds were nearest.
        old, units = self.ranking.settings[:, :-1].clip(low, low + ranges), np.where(ranges > 0, ranges, 1.0)
        old[corners:] = np.where(np.isinf(thresholds), old[corners:], thresholds)
        sources = [(np.abs(old - row) / units).sum(axis=1).argmin() for row in wanted]
        values = self.table.values[: choice_count(self.experience)]
        values[:, corners:], thresholds[:] = values[:, sources], wanted


def _eased(thresholds: Floats) -> Floats:
    return thresholds - _SLACK * np.abs(thresholds)
