"""What each atom is worth in a situation: u(accrued + discount^t * atom)."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from momdp_dsl.compiler.instructions import FIRST_ENTRY, Code
from momdp_dsl.compiler.utility import Utility, utility_in
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.jit import inline, kernel
from momdp_dsl.learners.memo import RowMemo

UNBOUNDED = (-np.inf, np.inf)
RECENT_EPISODES = 200  # over which a learning curve takes its mean


class Scoring(NamedTuple):
    """A `Scorer`, for kernels."""

    code: Code
    memory: Floats
    signs: Floats
    atoms: Floats
    low: float
    high: float


class Scorer:
    """Most sums of an accrued reward and an atom cannot occur, and the network never gives them quite no probability.

    So scores are held within `bounds`, and where the utility is undefined the atom scores as the situation's worst.
    """

    def __init__(self, utility: Utility, atoms: Floats, bounds: tuple[float, float] = UNBOUNDED) -> None:
        self.utility, self.bounds = utility, bounds
        atoms, machine = np.array(atoms, np.float64, order="C"), utility.machine
        self.scoring = Scoring(machine.code, machine.memory, utility.signs, atoms, *map(float, bounds))
        self._memo = RowMemo(partial(_score, self.scoring), 1 + atoms.shape[1], len(atoms), np.float64)

    def __call__(self, accrued: Floats, weights: Floats) -> Floats:
        """Situations x atoms. A weight is discount^t, or 0 once the episode has ended."""
        return self._memo(np.concatenate([weights[:, None], accrued], axis=1))


def with_own_memory(scoring: Scoring) -> Scoring:
    """Scoring writes in the utility's memory."""
    return scoring._replace(memory=scoring.memory.copy())


def _score(scoring: Scoring, keys: Floats) -> Floats:
    scores = np.empty((len(keys), len(scoring.atoms)))
    _score_all(with_own_memory(scoring), keys, scores)
    return scores


@kernel
def _score_all(scoring: Scoring, keys: Floats, scores: Floats) -> None:
    for row in range(len(keys)):
        score_atoms(scoring, keys[row, 1:], keys[row, 0], scores[row])


@inline
def score_atoms(scoring: Scoring, accrued: Floats, weight: float, scores: Floats) -> None:
    atoms, worst = scoring.atoms, math.inf
    for atom in range(len(atoms)):
        for objective in range(len(accrued)):
            amount = accrued[objective] + weight * atoms[atom, objective]
            scoring.memory[np.uint32(FIRST_ENTRY + objective)] = amount * scoring.signs[objective]
        scores[atom] = utility_in(scoring.code, scoring.memory, len(accrued))
        if math.isfinite(scores[atom]):
            worst = min(worst, scores[atom])
    if worst == math.inf:
        worst = scoring.low if scoring.low > -math.inf else 0.0
    for atom in range(len(atoms)):
        scores[atom] = min(max(scores[atom] if math.isfinite(scores[atom]) else worst, scoring.low), scoring.high)


def bounds_around(utilities: Floats) -> tuple[float, float]:
    """The range of the utilities seen, with as much again on each side for episodes better or worse than any so far."""
    defined = utilities[~np.isnan(utilities)]
    spread = float(np.ptp(defined)) if len(defined) else 0.0
    if spread <= 1e-9 * np.abs(defined).max(initial=0.0):
        return UNBOUNDED
    return float(defined.min()) - spread, float(defined.max()) + spread


def where_defined(utility: Utility, returns: Floats) -> Floats:
    """The utility of each row, or NaN where it has none."""
    utilities = utility.where_defined(returns)
    return np.where(np.isfinite(utilities), utilities, np.nan)


def mean_utility(utility: Utility, returns: Floats) -> float:
    """Over the rows that have one; NaN if none has."""
    utilities = where_defined(utility, returns) if len(returns) else np.zeros(0)
    defined = utilities[~np.isnan(utilities)]
    return float(defined.mean()) if len(defined) else np.nan
