"""The yardstick of one case, and what it makes of a checkpoint. A utility counts as a front of one point."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from momdp_dsl.comparison.plan import Case
from momdp_dsl.comparison.store import Finished
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.pareto import indicators
from momdp_dsl.pareto.dominance import nondominated
from momdp_dsl.planning.goal import rounding_of
from momdp_dsl.verification.expectations import uncovered, unmatched
from momdp_dsl.verification.truth import is_flat

Checkpoint = Mapping[str, Any]
Scores = dict[str, float | None]

FRONT_SCORES = ("hypervolume", "additive_epsilon", "igd", "utility_loss", "cardinality", "gap")
UTILITY_SCORES = ("expected_utility", "regret", "gap")
REFERENCE_MARGIN = 0.1  # of each range, below the worst value on the front
SINGLE_PRECISION = 1e-6  # of a value's size: most environments give their rewards as float32


@dataclass(frozen=True, eq=False)
class Yardstick:
    """Every objective is maximised."""

    best: Floats  # may be empty
    ranges: Floats
    signs: Floats | None  # None for a utility
    given_reference: Floats | None
    rounding: Floats  # of each entry of `best`
    epsilon: Floats | None  # how far the optimum may lie above `best`; None if nothing is known of it
    keeps_volumes: bool  # the runs' own hypervolumes are from `reference`

    @cached_property
    def reference(self) -> Floats | None:
        if self.given_reference is not None or len(self.best) == 0:
            return self.given_reference
        return self.best.min(axis=0) - REFERENCE_MARGIN * self.ranges

    @cached_property
    def best_hypervolume(self) -> float | None:
        return None if self.signs is None else self.hypervolume(self.best)

    @cached_property
    def ceilings(self) -> Scores:
        """What no policy passes, for the scores that should be high."""
        if self.epsilon is None:
            return {}
        if self.signs is None:
            return {"expected_utility": self.best.item()}
        return {
            "hypervolume": self.hypervolume(self.best + self.epsilon) if self.epsilon.any() else self.best_hypervolume
        }

    def scores(self, checkpoint: Checkpoint) -> Scores:
        """A score is None where there is nothing to measure, as for a learner with no policy that ends."""
        points = _points(checkpoint, self.signs)
        if self.signs is None:
            scores: Scores = dict.fromkeys(UTILITY_SCORES) | {"expected_utility": checkpoint["utility"]}
        else:
            volume = checkpoint["hypervolume"] if self.keeps_volumes else None
            volume = self.hypervolume(points) if volume is None else volume
            scores = dict.fromkeys(FRONT_SCORES) | {"hypervolume": volume, "cardinality": len(points)}
        if len(points) and len(self.best):
            scores |= self._distances(points)
        return scores

    def hypervolume(self, points: Floats) -> float | None:
        return None if self.reference is None else indicators.hypervolume_if_quick(points, self.reference)

    def _distances(self, points: Floats) -> dict[str, float]:
        """A distance is 0 where each best point's own rounding explains it."""
        falls_short = uncovered(points, self.best - self.rounding).any()
        differs = unmatched(self.best, self.rounding, points)[0].any()
        gap = indicators.additive_epsilon(points, self.best, self.ranges) if falls_short else 0.0
        if self.signs is None:
            return {"gap": gap, "regret": self.best.item() - points.item() if differs else 0.0}
        utilities, units = indicators.best_weighted_sums(points, self._weights), np.ones(len(self.signs))
        best, lowered = self._best_utilities
        return {
            "gap": gap,
            "additive_epsilon": indicators.additive_epsilon(points, self.best, units) if falls_short else 0.0,
            "igd": indicators.inverted_generational_distance(points, self.best) if differs else 0.0,
            "utility_loss": float(np.where(utilities < lowered, best - utilities, 0).mean()),
        }

    @cached_property
    def _weights(self) -> Floats:
        return indicators.uniform_weights(indicators.WEIGHTS, len(self.ranges))

    @cached_property
    def _best_utilities(self) -> list[Floats]:
        """Of the best points, and of those less their rounding."""
        both = self.best, self.best - self.rounding
        return [indicators.best_weighted_sums(points, self._weights) for points in both]


def yardstick_of(case: Case, truth: Finished | None, runs: Sequence[Finished]) -> Yardstick:
    """The ground truth or, failing that, the best that any run had at any checkpoint."""
    signs = reference = epsilon = None
    if not case.learns_utility:
        signs = np.array([1.0 if each.sense == "maximize" else -1.0 for each in case.problem.spec.objectives])
        own = next((run.fields["reference"] for run in (truth, *runs) if run), None)
        given = own if case.reference is None else case.reference
        reference = None if given is None else given * signs
    if truth is None:
        none = np.zeros((0, 1 if signs is None else len(signs)))
        checked = (each for run in runs for each in run.checkpoints if each["evaluation"] != "unchecked")
        found = np.vstack([none, *(_points(checkpoint, signs) for checkpoint in checked)])
        best = found[nondominated(found)]
        ranges = _ranges_of(found if signs is None else best)
    else:
        best, epsilon = _points(truth.checkpoints[-1], signs), truth.fields.get("epsilon")
        epsilon = np.zeros(best.shape[1]) if epsilon is None else epsilon
        ranges = _ranges_of(best) if truth.ranges is None else truth.ranges
        if epsilon.any():  # a run may have beaten a bounded front, and must not be marked down for it
            ends = (run.checkpoints[-1] for run in runs)
            best = np.vstack([best, *(_points(end, signs) for end in ends if end["evaluation"] in (None, "exact"))])
            best = best[nondominated(best)]
    rounding = rounding_of(best) if case.problem.env is None else SINGLE_PRECISION * np.abs(best)
    return Yardstick(best, ranges, signs, reference, rounding, epsilon, case.reference is None)


def _ranges_of(points: Floats) -> Floats:
    high, low = points.max(axis=0, initial=-math.inf), points.min(axis=0, initial=math.inf)
    return np.where(is_flat(points, rounding_of(points)), np.abs(high) + (high == 0), high - low)


def _points(checkpoint: Checkpoint, signs: Floats | None) -> Floats:
    if signs is not None:
        return checkpoint["front"] * signs
    return np.zeros((0, 1)) if checkpoint["utility"] is None else np.array([[checkpoint["utility"]]])
