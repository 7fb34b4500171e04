"""The learner's own reasons to distrust its policy."""

import numpy as np

from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.learners.cdqn.replay import Replay
from momdp_dsl.learners.cdqn.scouting import Scout, is_retired, untried_share
from momdp_dsl.results.learned import UNSETTLED

_LEAST_POINTS = 20  # of the curve
_LAST_SHARE = 0.15  # of the curve, over which the estimate should have been steady
_MOVING, _SHORT = 0.1, 0.05  # as shares of the estimate, or of its gain over the first episodes if that is more
_UNTRIED = 0.01  # chance always leaves some states that were met only once or twice


def doubts_of(curve: Floats, done: float, replay: Replay, scout: Scout) -> tuple[str, ...]:
    """`curve` has rows of steps, recent utility and estimate, the last the policy's. `done` is a share of the run."""
    if len(curve) < _LEAST_POINTS:
        return (f"{UNSETTLED}: the network had hardly been trained.",)
    if done < 1 - _LAST_SHARE:
        return (f"{UNSETTLED}: after {done:.0%} of the rounds, exploration and the learning rate had yet to fade.",)
    doubts, estimate, played = [], curve[-1, 2], curve[~np.isnan(curve[:, 1]), 1]
    scale = max(abs(estimate), abs(estimate - played[0]) if len(played) else 0.0)
    parts = np.array_split(curve[-round(_LAST_SHARE * len(curve)) - 1 : -1, 2], 3)
    earlier, later = np.median(parts[0]), np.median(parts[-1])
    if abs(later - earlier) > _MOVING * scale:
        doubts.append(f"{UNSETTLED}: the expected utility went from {earlier:.4g} to {later:.4g} near the end.")
    if not is_retired(scout) and (untried := untried_share(scout)) > (_UNTRIED if replay.has_seen_chance else 0):
        doubts.append(f"{UNSETTLED}: {100 * untried:.2g}% of the actions in the states seen were never tried.")
    if not replay.has_seen_chance and replay.best.utility - estimate > _SHORT * scale:
        doubts.append(
            f"{UNSETTLED}: one episode had utility {replay.best.utility:.4g}, and nothing seems left to chance."
        )
    return tuple(doubts)
