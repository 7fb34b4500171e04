"""A large component that lingers round one state for longer than doubles can count, and is too dense to eliminate.

Cut at that state, its *home*, the chain ends quickly. With r the reward until it is home or leaves the component, and p
the chance of leaving first, the value is r + (1 - p) * value(home). At home that is a round trip's r over its p: one
step of elimination without subtraction.
"""

import numpy as np

from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.pareto.workspace import ROUNDING
from momdp_dsl.planning.arithmetic import TINY
from momdp_dsl.planning.budget import Budget
from momdp_dsl.planning.iterative import Block
from momdp_dsl.planning.krylov import Vectors
from momdp_dsl.planning.rows import Rows, relax

# A chain lingers if a trial walk's mean chance of leaving is below this.
RAREST_EXIT = 1e-8
TRIAL_STEPS = 100_000
# Each round settles the rows of some ten orders of magnitude.
MOST_ROUNDS = 32


class Regeneration:
    def __init__(self, block: Block, home: int, exits: Floats, vectors: Vectors, budget: Budget) -> None:
        self._block, self._home = block, home
        lower, upper = (side._replace(weight=side.weight[: side.start[-1]].copy()) for side in block.rows[:2])
        for side in (lower, upper):
            side.weight[side.start[home] : side.start[home + 1]] = 0.0
        self._cut = Block(Rows(lower, upper, block.rows.stop), block.first, block.last, block.slides)
        self._leaves_first, self._per_trip = self._until_home(exits, vectors, budget)

    def solve(self, inflow: Floats, vectors: Vectors, budget: Budget) -> Floats:
        earned, per_trip = self._until_home(inflow, vectors, budget)
        at_home = per_trip / self._per_trip
        return at_home + (earned - self._leaves_first * at_home)

    def _until_home(self, reward: Floats, vectors: Vectors, budget: Budget) -> tuple[Floats, float]:
        """The sum of the reward from each row, and from home until it is there again."""
        own, home = self._block.own, self._home
        b, x = np.zeros((2, len(vectors.image)))
        b[own], b[home] = reward, 0.0
        for _ in range(MOST_ROUNDS):
            size = self._cut.backed_up(np.abs(b), np.abs(x), vectors.image)
            if not self._cut.improve(b, x, 32 * ROUNDING * size + TINY, 0.0, vectors, lambda _: False, budget):
                break
        b[own] = reward
        relax(self._block.rows, home, home + 1, b, x, b, 1, 1)
        return x[own], b[home]


def regeneration(block: Block, vectors: Vectors, budget: Budget) -> Regeneration | None:
    """None unless the chain lingers."""
    exits = block.inflow(block.rows.stop, np.ones(len(vectors.image)), vectors.image)
    visits = np.zeros(len(exits), np.int64)
    _walk(block.rows, block.first, np.random.default_rng(0).random(TRIAL_STEPS), visits)
    if visits @ exits > RAREST_EXIT * TRIAL_STEPS:
        return None
    return Regeneration(block, block.first + int(visits.argmax()), exits, vectors, budget)


@kernel
def _walk(rows: Rows, first: int, draws: Floats, visits: Ints) -> None:
    """Count the visits of a walk's second half. A step that would leave the component stays where it is."""
    row = first + len(visits) - 1
    for step in range(len(draws)):
        left, following = draws[step], row
        for side in (rows.lower, rows.upper):
            for entry in range(side.start[row], side.start[row + 1]):
                if 0 <= left < side.weight[entry] and side.column[entry] >= first:
                    following = side.column[entry]
                left -= side.weight[entry]
        row = following
        visits[row - first] += 2 * step >= len(draws)
